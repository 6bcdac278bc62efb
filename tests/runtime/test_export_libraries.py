"""Shared libraries, weights in a file, several targets, and the caller's own buffers."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright
from tests.support import commands
from tests.support.examples import EXAMPLES, example
from tests.support.qemu import require
from tilewright import pipeline
from tilewright.cli import shared_library
from tilewright.errors import InputError, VerificationError
from tilewright.protocol import CompileRequest
from tilewright.runtime.export.weights_file import WeightsFile

MODEL = example("pytorch/mlp_embedded_weights")
FIRST = """
func.func @f(%n: index, %at: index) -> (memref<?x2xi32>, index) {
  %all = memref.alloc(%n) : memref<?x2xi32>
  %seven = arith.constant 7 : i32
  linalg.fill ins(%seven : i32) outs(%all : memref<?x2xi32>)
  memref.store %seven, %all[%at, %at] : memref<?x2xi32>
  return %all, %n : memref<?x2xi32>, index
}"""


def library(folder, text, further=(), weights_apart=False, **fields):
    request = CompileRequest(ir=text, verify=False, **fields)
    made = pipeline.export(request, "f", further, weights_apart=weights_apart)
    content = shared_library.linked(made.files[".o"], "libf.so", made.libraries)
    (folder / "libf.so").write_bytes(content)
    return made.files


def loaded(folder):
    found = ctypes.CDLL(str(folder / "libf.so"))
    found.f_error.restype = ctypes.c_char_p
    return found, lambda status: found.f_error(status).decode()


def test_the_cmake_example_runs_the_newest_code_that_each_cpu_has(tmp_path):
    program = Path(sys.executable).with_name("tilewright")
    configure = [require("cmake"), EXAMPLES / "c", f"-DTILEWRIGHT={program}"]
    for command in (configure, ["cmake", "--build", "."]):
        subprocess.run(command, cwd=tmp_path, check=True)
    wanted = tilewright.compile(MODEL)(np.arange(32, dtype=np.float32).reshape(4, 8) / 8)
    for cpu, target in (("Nehalem", "x86-64"), ("Haswell", "x86-64-v3")):
        command = [require("qemu-x86_64"), "-cpu", cpu, "predict"]
        chosen, *rows = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
        assert chosen == target
        np.testing.assert_allclose(np.loadtxt(rows), wanted, atol=1e-5)


def test_only_the_exports_own_whole_file_of_weights_is_taken(tmp_path):
    weights = library(tmp_path, MODEL, weights_apart=True)[".weights"]
    found, error = loaded(tmp_path)
    given, output = np.ones((4, 8), np.float32), np.zeros((4, 8), np.float32)

    def load(content):
        (tmp_path / "f.weights").write_bytes(content)
        return error(found.f_load(bytes(tmp_path / "f.weights")))

    def run():
        return error(found.f_into(given.ctypes, output.ctypes))

    assert "call f_load first" in run()
    assert "cannot be opened" in error(found.f_load(bytes(tmp_path / "nothing")))
    retrained = re.sub("0x04000000.{4}", "0x040000001111", MODEL, count=1)
    request = CompileRequest(ir=retrained, verify=False)
    other = pipeline.export(request, "f", weights_apart=True).files[".weights"]
    assert other != weights and len(other) == len(weights)
    assert "does not hold the weights of this export" in load(other)
    assert (load(weights), run()) == ("no fault", "no fault")
    np.testing.assert_allclose(output, tilewright.compile(MODEL)(given), atol=1e-6)
    assert "ends too soon" in load(weights[:-1])
    assert "call f_load first" in run()


def test_the_file_of_weights_is_verified(monkeypatch):
    content = WeightsFile.content
    monkeypatch.setattr(WeightsFile, "content", lambda self: content(self)[:-32] + bytes(32))
    with pytest.raises(VerificationError):
        pipeline.export(CompileRequest(ir=MODEL), "f", weights_apart=True)


def test_a_result_of_open_size_goes_only_into_a_buffer_that_holds_it(tmp_path):
    header = library(tmp_path, FIRST, ["x86-64-v2"], target="x86-64")[".h"]
    assert b"int32_t *result0,\n    int64_t result0_capacity,\n    int64_t *result0_size0" in header
    found, error = loaded(tmp_path)
    buffer, sizes = np.zeros(7, np.int32), np.zeros(2, np.int64)

    def run(rows, at):
        rows, at, capacity = map(ctypes.c_int64, (rows, at, buffer.size))
        outputs = buffer.ctypes, capacity, sizes.ctypes, sizes[1:].ctypes
        return error(found.f_into(rows, at, *outputs))

    assert "capacity" in run(4, 0)
    assert (buffer.any(), sizes.tolist()) == (False, [4, 4])
    assert "memref.store is out of bounds" in run(3, 2)
    assert (run(3, 0), buffer.tolist()) == ("no fault", [7] * 6 + [0])


def test_a_library_for_aarch64_links_and_runs_there(tmp_path):
    files = library(tmp_path, example("kernels/softmax", M=8, N=4), target="neoverse-n1", threads=2)
    (tmp_path / "f.h").write_bytes(files[".h"])
    (tmp_path / "main.c").write_text(
        '#include "f.h"\nfloat x[32], y[32];\nint main() { return f_into(x, y) || y[31] != 0.25; }'
    )
    link = [require("aarch64-linux-gnu-gcc"), "main.c", "libf.so", "-Wl,-rpath,$ORIGIN"]
    for command in (link, [require("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu", "a.out"]):
        subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("further", "apart", "message"),
    [
        (["neoverse-n1"], False, "only x86 targets can share a library"),
        (["cuda:sm_90"], False, "only x86 targets can share a library"),
        (["x86-64-v3"], False, "one would never run"),
        (["x86-65"], False, "there is no target `x86-65`"),
        ([], True, "no weights to put in a file"),
    ],
)
def test_what_would_have_no_effect_is_refused(further, apart, message):
    request = CompileRequest(ir=FIRST, target="x86-64-v3")
    with pytest.raises(InputError, match=message):
        pipeline.export(request, "f", further, weights_apart=apart)


def test_the_command_replaces_its_own_library_and_weights_and_no_others(tmp_path):
    program = EXAMPLES / "pytorch/mlp_embedded_weights.mlir"
    command = ["export", program, "-o", tmp_path / "f", "--shared", "--weights-file"]
    assert [commands.tilewright(*command).exit_code for _ in range(2)] == [0, 0]
    for name in ("f.weights", "libf.so"):
        (tmp_path / name).write_text("mine")
        assert f"{name}: it exists" in commands.tilewright(*command).stderr
    assert "one zip file" in commands.tilewright(*command, "--target", "cuda:sm_90").stderr
