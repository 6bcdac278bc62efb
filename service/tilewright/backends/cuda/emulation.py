"""Runs a GPU's LLVM module on this CPU. Only the instructions that it names are spelt out.

Each thread of a block has a stack of its own, and runs until it has to wait for others.
"""

import ctypes
import functools
import mmap
import re
import threading
import weakref
from collections.abc import Callable, Mapping
from importlib import resources
from typing import Any

import numpy as np

from tilewright.backends.cuda.emitter import SHARED_MEMORY
from tilewright.backends.llvm import codegen
from tilewright.cuda.machine import Memory
from tilewright.cuda.plan import Launch
from tilewright.errors import InternalError, VerificationError
from tilewright.ir.gpu import MOST_THREADS
from tilewright.targets import host

# As in emulation.ll: a thread's state, with its stack below it.
THREAD_BYTES = 256 << 10
GUARD_BYTES = 256
# Memory that nothing has written reads as a NaN in every type of float.
UNWRITTEN = 0xFF
ENTRY = re.compile(r'^define ptx_kernel void @"(\w+)"\((.*?)\) ', re.MULTILINE)
DEFINITION = re.compile(r"^(define .*?) *(\{?)$", re.MULTILINE)
INSTRUCTION = re.compile(r'@"?(emulated\.[\w.]+)')
RUN = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3, *[ctypes.c_int32] * 4)
FAILURES = {1: "some threads of a warp wait for the others in vain", 2: "an access is not aligned"}

# The threads' stacks and the workgroup memory exist once in a process.
_lock = threading.Lock()


class Emulator:
    """A `Machine`. With `backwards`, blocks, warps and threads run from the last to the first."""

    def __init__(self, sources: Mapping[str, str], *, backwards: bool = False) -> None:
        self._sources, self._backwards = sources, backwards
        self._blocks: weakref.WeakKeyDictionary[Memory, np.ndarray] = weakref.WeakKeyDictionary()

    def allocate(self, byte_count: int) -> Memory:
        whole = np.full(byte_count + 3 * GUARD_BYTES, UNWRITTEN, np.uint8)
        block = whole[-whole.ctypes.data % GUARD_BYTES :][: byte_count + 2 * GUARD_BYTES]
        memory = Memory(block.ctypes.data + GUARD_BYTES)
        self._blocks[memory] = block
        return memory

    def upload(self, address: int, array: np.ndarray) -> None:
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: np.ndarray) -> None:
        for block in self._blocks.values():
            if min(block[:GUARD_BYTES].min(), block[-GUARD_BYTES:].min()) != UNWRITTEN:
                raise VerificationError("it wrote outside one of its buffers")
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def launcher(self, launch: Launch, ptx: str) -> Callable[[np.ndarray], None]:
        library, runtime = _loaded(self._sources[launch.module]), _runtime()
        shape = launch.blocks, launch.threads, launch.shared_bytes, self._backwards

        def start(parameters: np.ndarray) -> None:
            entry = library[f"{launch.function}.start"]
            with _lock:
                run = RUN(runtime.library["emulated.run"])
                failure = run(entry, parameters.ctypes.data, runtime.threads.ctypes.data, *shape)
            if failure:
                raise VerificationError(f"on a GPU it would fail: {FAILURES[failure]}")

        return start

    def timer(self, work: Callable[[], None]) -> Callable[[int], float]:
        raise InternalError("emulated code is never timed")


class _Runtime:
    def __init__(self) -> None:
        source = resources.files(__package__).joinpath("emulation.ll").read_text()
        # Pages are taken only as the stacks reach them.
        stacks = mmap.mmap(-1, MOST_THREADS * THREAD_BYTES, flags=mmap.MAP_PRIVATE)
        self.threads = np.frombuffer(stacks, np.uint8)
        names = [
            *re.findall(r"^define [^@]*@(emulated\.[\w.]+)", source, re.MULTILINE),
            SHARED_MEMORY,
        ]
        self.library = codegen.load(codegen.object_file(_for_host(source), host()), {}, names)


_runtime = functools.cache(_Runtime)


def _for_host(source: str) -> str:
    return DEFINITION.sub(rf"\1 {' '.join(codegen.attributes(host()))} \2", source)


@functools.lru_cache(maxsize=256)
def _loaded(source: str) -> Any:
    entries = {name: parameters.count(",") + 1 for name, parameters in ENTRY.findall(source)}
    text = source.replace("llvm.nvvm.", "emulated.").replace(" ptx_kernel ", " internal ")
    text = "\n".join([text, *(_starter(name, count) for name, count in entries.items())])
    library = _runtime().library
    imports = {name: library[name] for name in {*INSTRUCTION.findall(text), SHARED_MEMORY}}
    object_file = codegen.object_file(_for_host(text), host())
    return codegen.load(object_file, imports, [f"{name}.start" for name in entries])


def _starter(name: str, count: int) -> str:
    """Calls a launch's function with its parameters from an array of words."""
    types = ["ptr", "i64", *["ptr"] * (count - 2)]
    lines = [f"define void @{name}.start(ptr %words) {{"]
    for n, type_ in enumerate(types):
        lines.append(f"  %at{n} = getelementptr i64, ptr %words, i64 {n}")
        lines.append(f"  %word{n} = load {type_}, ptr %at{n}")
    arguments = ", ".join(f"{type_} %word{n}" for n, type_ in enumerate(types))
    return "\n".join([*lines, f"  call void @{name}({arguments})", "  ret void", "}"])
