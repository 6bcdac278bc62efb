"""An exported object file, loaded into this process and called as a C program would call it."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np

from tilewright.backends.cpu import blas, codegen
from tilewright.backends.cpu.module_builder import Fault
from tilewright.backends.cpu.signature import Slot
from tilewright.runtime.clock import Clock
from tilewright.runtime.export.interface import Interface, Item
from tilewright.targets import Target, require_runnable

PARALLEL = CFUNCTYPE(None, CFUNCTYPE(None, c_void_p), c_void_p, c_int32, c_int32)


def _parallel(worker: Any, job: int, threads: int, _flags: int) -> None:
    """In place of OpenMP's library, which this machine need not have."""
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(worker, [job] * threads))


def _gemm(routine: str) -> Any:
    """CBLAS with 32-bit integers, by way of NumPy's, which has 64-bit ones."""

    def prototype(count: Any) -> Any:
        factor = ctypes.c_float if routine == "cblas_sgemm" else ctypes.c_double
        matrix = c_void_p, count
        return CFUNCTYPE(None, *[c_int32] * 3, *[count] * 3, factor, *matrix * 2, factor, *matrix)

    wide = prototype(c_int64)(blas.address_in_numpy(routine))
    return prototype(c_int32)(lambda *arguments: wide(*arguments))


class LoadedObject:
    def __init__(
        self,
        object_file: bytes,
        interface: Interface,
        faults: Sequence[Fault],
        needed: set[str],
        target: Target,
    ) -> None:
        self._object_file = object_file
        self._interface = interface
        self._faults = faults
        self._target = target
        self._clock = Clock()
        self._callbacks = {
            "GOMP_parallel": PARALLEL(_parallel),
            "clock_gettime": self._clock.callback,
        }
        self._callbacks |= {name: _gemm(name) for name in blas.ROUTINES.values() if name in needed}

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """Loads the object anew, and so its globals."""
        require_runnable(self._target)
        imports = {name: ctypes.cast(f, c_void_p).value or 0 for name, f in self._callbacks.items()}
        self._library = codegen.load_object(self._object_file, imports, self._interface.symbols)
        self._clock.readings = 0
        yield

    def take_output(self) -> str:
        return ""

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(self._interface.arguments, arguments, strict=True)
        given = [value for item, argument in pairs for value in _c_arguments(item, argument)]
        outputs = [_c_outputs(item) for item in self._interface.results]
        given += [ctypes.pointer(value) for values in outputs for value in values]
        kernel, _, free = (self._library[symbol] for symbol in self._interface.symbols)
        if status := CFUNCTYPE(c_int32, *map(type, given))(kernel)(*given):
            fault = self._faults[status - 1]
            raise fault.error(["?"] * fault.shown)
        results = []
        for item, (first, *sizes) in zip(self._interface.results, outputs, strict=True):
            results.append(first.value if item.slot.rank is None else _array(item, first, sizes))
            if item.slot.rank is not None:
                CFUNCTYPE(None, c_void_p)(free)(first)
        return results[0] if len(results) == 1 else results


def _c_scalar(slot: Slot) -> Any:
    if slot.is_float:
        return ctypes.c_double if slot.element == "f64" else ctypes.c_float
    return np.ctypeslib.as_ctypes_type(slot.dtype)


def _c_arguments(item: Item, value: Any) -> list[Any]:
    if item.slot.rank is None:
        return [_c_scalar(item.slot)(value)]
    strides = [stride // value.itemsize for stride in value.strides]
    pairs = [
        *zip(item.sizes, value.shape, strict=True),
        *zip(item.strides or [], strides, strict=False),
    ]
    return [c_void_p(value.ctypes.data), *(c_int64(n) for static, n in pairs if static is None)]


def _c_outputs(item: Item) -> list[Any]:
    if item.slot.rank is None:
        return [_c_scalar(item.slot)()]
    return [c_void_p(), *(c_int64() for size in item.sizes if size is None)]


def _array(item: Item, pointer: c_void_p, dynamic: list[c_int64]) -> Any:
    remaining = iter(dynamic)
    shape = [next(remaining).value if size is None else size for size in item.sizes]
    array = np.empty(shape, item.slot.dtype)
    ctypes.memmove(array.ctypes.data, pointer, array.nbytes)
    return array
