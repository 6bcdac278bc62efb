"""A unit's machine code in this process, with the data and the functions that it refers to."""

import ctypes
import functools
import weakref
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from tilewright.backends.cpu import blas, codegen
from tilewright.backends.cpu.entry import ENTRY, POOL
from tilewright.backends.cpu.module_builder import Unit
from tilewright.backends.cpu.printing import Output
from tilewright.runtime.clock import Clock
from tilewright.targets import CACHE_LINE_BYTES, host, require_runnable

RUNTIME_FUNCTIONS = (
    *("open_heap", "close_heap", "allocate", "release", "hand_over", "give_back"),
    *("open_pool", "close_pool", "repeat", "last_generation", "release_since"),
)
POINTER = ctypes.c_void_p


@functools.cache
def _runtime() -> Any:
    module = codegen.optimize(codegen.parse(codegen.runtime_text(), host()), host())
    return codegen.load(module, host(), {}, [f"tilewright_{name}" for name in RUNTIME_FUNCTIONS])


def runtime_address(name: str) -> int:
    return int(_runtime()[f"tilewright_{name}"])


def runtime_function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)(runtime_address(name))


class Code:
    """Holds nothing of MLIR, and all that must live for as long as the kernel can be called."""

    def __init__(self, unit: Unit) -> None:
        require_runnable(unit.target)
        self.target = unit.target
        self.text = codegen.text_of(unit.module, unit.target)
        self.faults = unit.faults
        self.strided_accesses = unit.strided_accesses
        self.output = Output(unit.formatters)
        self._data = {
            name: array if name in unit.borrowed else _aligned(array)
            for name, array in unit.data.items()
        }
        self._initial = {name: self._data[name].copy() for name in unit.variables}
        self.clock = Clock()
        pool = runtime_function("open_pool", POINTER)()
        finalizer = weakref.finalize(self, runtime_function("close_pool", None, POINTER), pool)
        finalizer.atexit = False
        imports = {
            POOL: pool,
            "tilewright_print": ctypes.cast(self.output.callback, POINTER).value,
            "clock_gettime": ctypes.cast(self.clock.callback, POINTER).value,
            **{name: array.ctypes.data for name, array in self._data.items()},
            **{f"tilewright_{name}": runtime_address(name) for name in RUNTIME_FUNCTIONS},
            **_libraries(unit),
        }
        self._library = codegen.load(self.optimized(), self.target, imports, [ENTRY])
        self.address: int = self._library[ENTRY]

    def optimized(self) -> Any:
        return codegen.optimize(codegen.parse(self.text, self.target), self.target)

    def reset_globals(self) -> None:
        for name, initial in self._initial.items():
            self._data[name][...] = initial

    def fail(self, status: int, *details: int) -> None:
        raise self.faults[status - 1].error(details)


def _libraries(unit: Unit) -> dict[str, int]:
    used = unit.module.globals
    found = {name: blas.address_in_numpy(name) for name in blas.ROUTINES.values() if name in used}
    if "numba_parallel_for" in used:
        # This starts numba's threading layer, after which the process must not fork.
        numba.get_num_threads()
        found["numba_parallel_for"] = binding.address_of_symbol("numba_parallel_for")
    return found


def _aligned(array: NDArray[Any]) -> NDArray[np.uint8]:
    memory = np.empty(array.nbytes + CACHE_LINE_BYTES, np.uint8)
    aligned = memory[-memory.ctypes.data % CACHE_LINE_BYTES :]
    aligned[: array.nbytes] = array.reshape(-1).view(np.uint8)
    return aligned
