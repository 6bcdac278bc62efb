"""An exported object file, loaded into this process and called as a C program would call it."""

import contextlib
import ctypes
from collections.abc import Iterator, Mapping, Sequence
from ctypes import CFUNCTYPE, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.cpu.signature import Slot
from tilewright.backends.llvm import codegen
from tilewright.runtime.clock import Clock
from tilewright.runtime.export.interface import Interface, Item
from tilewright.runtime.export.statuses import Statuses
from tilewright.runtime.loading import address_of, blas_routines

AT_EXIT = CFUNCTYPE(c_int32, CFUNCTYPE(None), c_void_p, c_void_p)
OPEN = CFUNCTYPE(c_void_p, c_void_p, c_void_p)


class LoadedObject:
    def __init__(
        self,
        files: Mapping[str, bytes],
        interface: Interface,
        symbols: Sequence[str],
        statuses: Statuses,
        codes: Sequence[ObjectCode],
    ) -> None:
        self._files = files
        self._interface = interface
        self._symbols = symbols
        self._faults = statuses.faults
        self._codes = codes
        self._clock = Clock()

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """Loads the object anew, and so its globals, and unloads it as `dlclose` would."""
        at_exit: list[Any] = []

        def register(function: Any, *_: object) -> int:
            at_exit.append(function)
            return 0

        callbacks = {"clock_gettime": self._clock.callback, "__cxa_atexit": AT_EXIT(register)}
        callbacks["fopen"] = OPEN(self._open_weights)
        imports = {name: address_of(callback) for name, callback in callbacks.items()}
        imports |= {name: it for code in self._codes for name, it in blas_routines(code).items()}
        self._clock.readings = 0
        self._library = codegen.load(self._files[".o"], imports, self._symbols)
        if ".weights" in self._files:
            self._call("_load", ctypes.c_char_p(b""))
        try:
            yield
        finally:
            for function in at_exit:
                function()
            del self._library

    def take_output(self) -> str:
        return ""

    def __call__(self, *arguments: Any) -> Any:
        pairs = zip(self._interface.arguments, arguments, strict=True)
        given = [value for item, argument in pairs for value in _c_arguments(item, argument)]
        items = self._interface.results
        # Where it can be, the outermost function is the one that is tried.
        has_into = f"{self._interface.name}_into" in self._symbols
        is_static = all(None not in item.sizes for item in items)
        results = self._into(given) if has_into and is_static else self._returned(given)
        return results[0] if len(results) == 1 else results

    def _into(self, given: list[Any]) -> list[Any]:
        outputs = [
            _c_scalar(item.slot)() if item.slot.rank is None else _blank(item, [])
            for item in self._interface.results
        ]
        places = (it.ctypes.data if _is_array(it) else ctypes.addressof(it) for it in outputs)
        self._call("_into", *given, *map(c_void_p, places))
        return [it if _is_array(it) else it.value for it in outputs]

    def _returned(self, given: list[Any]) -> list[Any]:
        outputs = [_c_outputs(item) for item in self._interface.results]
        self._call("", *given, *(ctypes.pointer(value) for values in outputs for value in values))
        free = CFUNCTYPE(None, c_void_p)(self._library[f"{self._interface.name}_free"])
        results = []
        for item, (first, *sizes) in zip(self._interface.results, outputs, strict=True):
            results.append(first.value if item.slot.rank is None else _blank(item, sizes))
            if item.slot.rank is not None:
                ctypes.memmove(results[-1].ctypes.data, first, results[-1].nbytes)
                free(first)
        return results

    def _call(self, ending: str, *values: Any) -> None:
        function = self._library[self._interface.name + ending]
        if status := CFUNCTYPE(c_int32, *map(type, values))(function)(*values):
            raise self._faults[status - 1].error()

    def _open_weights(self, *_: object) -> Any:
        """From memory, since a confined process can write no file."""
        content, open_ = self._files[".weights"], ctypes.CDLL(None).fmemopen
        open_.restype = c_void_p
        return open_(content, ctypes.c_size_t(len(content)), b"r")


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)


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


def _blank(item: Item, dynamic: list[c_int64]) -> Any:
    remaining = iter(dynamic)
    shape = [next(remaining).value if size is None else size for size in item.sizes]
    return np.zeros(shape, item.slot.dtype)
