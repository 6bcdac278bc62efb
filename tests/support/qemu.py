"""Runs a kernel's very machine code under qemu, on a CPU that has only what its target has."""

import contextlib
import io
import math
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

from tilewright.backends.cpu.arguments import first_words
from tilewright.backends.cpu.entry import ENTRY, POOL
from tilewright.backends.llvm import elf
from tilewright.runtime import arguments, native
from tilewright.runtime.export import POOL_BYTES
from tilewright.runtime.memory import initial_bytes

# qemu has no AVX-512 and no AVX-VNNI.
MODELS = {
    "x86-64": "qemu64,-sse3",
    "x86-64-v2": "Nehalem",
    "x86-64-v3": "Haswell",
    "cortex-a72": "cortex-a72",
    "neoverse-n1": "neoverse-n1",
    "neoverse-v2": "max",
}


def require(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return program


def _standalone(code, weights):
    parts = native.parts_for([*code.imports, native.GIVE_BACK])
    runtime = [native.object_file(part, code.target) for part in parts]
    data = {symbol: initial_bytes(datum, weights) for symbol, datum in code.data.items()}
    data[POOL] = np.zeros(POOL_BYTES, np.uint8)
    return elf.link([code.object_file, *runtime], data, [ENTRY])


class UnderQemu:
    """What the verifier takes for a kernel."""

    on_trial = contextlib.nullcontext

    def __init__(self, code, folder, weights=None):
        self.code, architecture = code, code.target.architecture
        (folder / "kernel.o").write_bytes(_standalone(code, weights or {}))
        sources = [Path(__file__).with_name("qemu_runner.c"), folder / "kernel.o"]
        compiler = require(f"{architecture}-linux-gnu-gcc")
        subprocess.run([compiler, "-static", *sources, "-lm", "-o", folder / "run"], check=True)
        model = MODELS[code.target.cpu]
        self._command = [require(f"qemu-{architecture}"), "-cpu", model, folder / "run"]

    def take_output(self):
        return ""

    def __call__(self, *values):
        signature = self.code.signature
        words, memory, places = arguments.to_words(signature, values), bytearray(), {}
        for position, value in zip(first_words(signature.parameters), values, strict=True):
            if isinstance(value, np.ndarray):
                owner = _owner(value)
                words[position] += len(memory) - byte_bounds(owner)[0]
                places[position] = owner, len(memory)
                memory += owner.tobytes() + bytes(-owner.nbytes % 64)
        sizes = [(s.rank or 0, s.dtype.itemsize * (s.rank is not None)) for s in signature.results]
        rest = [len(words), *words, len(places), *places, signature.result_words, len(sizes)]
        numbers = np.array([*rest, *sum(sizes, ())], np.int64)
        given = np.int64(len(memory)).tobytes() + memory + numbers.tobytes()
        run = subprocess.run(self._command, input=given, capture_output=True)
        assert run.returncode == 0, run.stderr
        answer = io.BytesIO(run.stdout)
        status, *details = _read(answer, np.int64, 5).tolist()
        after = _read(answer, np.uint8, len(memory))
        for owner, start in places.values():
            if owner.flags.writeable:
                owner[...] = after[start : start + owner.nbytes]
        if status:
            raise self.code.faults[status - 1].error(details)
        results = [_result(answer, slot) for slot in signature.results]
        return results[0] if len(results) == 1 else results


def _owner(array):
    """All the bytes of the array that this one is a view of, guards included."""
    while isinstance(getattr(array, "base", None), np.ndarray):
        array = array.base
    return array.reshape(-1).view(np.uint8)


def _read(file, dtype, count):
    return np.frombuffer(file.read(count * np.dtype(dtype).itemsize), dtype, count)


def _result(file, slot):
    first, *shape = _read(file, np.int64, 1 + (slot.rank or 0))
    if slot.rank is None:
        return first.view(np.float64) if slot.is_float else first
    return _read(file, slot.dtype, math.prod(shape)).reshape(shape)
