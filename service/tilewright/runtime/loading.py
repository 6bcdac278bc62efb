"""Object code in this process, with the data and the functions that it refers to."""

import contextlib
import ctypes
import importlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tilewright.backends.cpu import ObjectCode, blas
from tilewright.backends.cpu.emulation import emulated
from tilewright.backends.cpu.entry import ENTRY, POOL
from tilewright.backends.cpu.printing import PRINT
from tilewright.backends.llvm import codegen, state
from tilewright.errors import InputError
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.runtime import arguments, memory, native
from tilewright.runtime.clock import Clock
from tilewright.runtime.memory import POINTER, Pool
from tilewright.runtime.output import Output
from tilewright.targets import host, require_timeable, runs_here

ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int32, POINTER, POINTER, POINTER)


class LoadedCode:
    """Called through ctypes, which compiles nothing. The code is unloaded when this is dropped."""

    def __init__(
        self,
        code: ObjectCode,
        weights: Weights = NO_WEIGHTS,
        *,
        pool: Pool | None = None,
        symbols: Mapping[str, int] | None = None,
    ) -> None:
        """`symbols` are further addresses, such as other kernels'. The caller keeps them valid."""
        self.code = code
        self.pool = pool or Pool()
        self.output, self.clock = Output(code.printouts), Clock()
        self._data, self._initial = {}, {}
        for symbol, datum in code.data.items():
            initial = memory.initial_bytes(datum, weights)
            self._data[symbol] = memory.place(datum, initial)
            if datum.is_variable:
                self._initial[symbol] = initial
        imports = {
            POOL: self.pool.address,
            PRINT: address_of(self.output.callback),
            "clock_gettime": address_of(self.clock.callback),
            **{symbol: array.ctypes.data for symbol, array in self._data.items()},
            **{name: native.address(name) for name in code.imports if name in native.PARTS},
            **blas_routines(code),
            **(symbols or {}),
        }
        self._library = codegen.load(runnable(code).object_file, imports, [ENTRY])
        self.address: int = self._library[ENTRY]

    def __call__(self, *values: Any) -> Any:
        """Returns None, the one result, or a tuple."""
        signature = self.code.signature
        words = arguments.to_words(signature, values)
        results = np.zeros(signature.result_words, np.int64)
        details = np.zeros(state.MAX_DETAILS, np.int64)
        if status := ENTRY_TYPE(self.address)(
            *(it.ctypes.data for it in (words, results, details))
        ):
            self.fail(status, *details.tolist())
        return arguments.from_words(signature, results)

    def timer(self, *values: Any) -> Callable[[int], float]:
        """`timer(calls)` returns the seconds that so many calls take, made from compiled code.

        Their results and what they print are dropped. Emulated code is never timed.
        """
        require_timeable(self.code.target)
        words = arguments.to_words(self.code.signature, values)
        details = np.zeros(state.MAX_DETAILS, np.int64)
        repeat = native.function(
            "tilewright_repeat", ctypes.c_int32, *[POINTER] * 3, ctypes.c_int64
        )
        addresses = self.address, words.ctypes.data, details.ctypes.data

        def timer(calls: int, _kept_alive: object = (words, values)) -> float:
            self.output.is_muted = True
            start = time.perf_counter()
            status = repeat(*addresses, calls)
            seconds = time.perf_counter() - start
            self.output.is_muted = False
            if status:
                self.fail(status, *details.tolist())
            return seconds

        return timer

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """For verification: the clock counts its readings, and globals start and end as new."""
        self._reset_globals()
        self.clock.readings = 0
        try:
            yield
        finally:
            self.clock.readings = None
            self._reset_globals()

    def take_output(self) -> str:
        """What the kernel has printed since the last time."""
        return self.output.take()

    def fail(self, status: int, *details: int) -> None:
        raise self.code.faults[status - 1].error(details)

    def _reset_globals(self) -> None:
        for symbol, initial in self._initial.items():
            self._data[symbol][...] = initial


def runnable(code: ObjectCode) -> ObjectCode:
    """Itself, or else its emulation."""
    return code if runs_here(code.target) else emulated(code, host())


def address_of(function: Any) -> int:
    return ctypes.cast(function, POINTER).value or 0


def blas_routines(code: ObjectCode) -> dict[str, int]:
    """Those that it calls. NumPy's wheels hold an OpenBLAS, under names of its own."""
    found = {}
    for routine in set(code.imports).intersection(blas.ROUTINES.values()):
        numpy = ctypes.CDLL(importlib.import_module("numpy._core._multiarray_umath").__file__)
        if not hasattr(numpy, name := f"scipy_{routine}64_"):
            raise InputError.at("strategy", "`library_call` needs the OpenBLAS of NumPy's wheels")
        found[routine] = address_of(numpy[name])
    return found
