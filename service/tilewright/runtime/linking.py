"""Loads a program's kernels together, prepares its weights, and joins them by its driver."""

import contextlib
import ctypes
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright import workshop
from tilewright.backends.cpu import ObjectCode, compile_module
from tilewright.backends.cpu.linked_calls import KERNEL_FAULT, STATUS_BITS, STOPWATCH, symbol_of
from tilewright.errors import InputError
from tilewright.graph import Call, Tensor
from tilewright.graph.driver import Driver
from tilewright.ir.constants import Weights, to_numpy
from tilewright.ir.context import new_context
from tilewright.ir.types import dtype_of
from tilewright.runtime.kernel import Kernel
from tilewright.runtime.loading import LoadedCode, address_of
from tilewright.runtime.memory import Pool, aligned_bytes
from tilewright.targets import CACHE_LINE_BYTES, Target

Codes = Mapping[str, ObjectCode]


class LinkedKernel(Kernel):
    """A whole program, which is called as one kernel is."""

    loaded: "_LoadedDriver"

    def __init__(
        self,
        driver: Driver,
        codes: Codes,
        weights: Weights,
        target: Target,
        text: Callable[[], str],
    ) -> None:
        self._codes = codes
        code = _compiled(driver.run_text(), target)
        super().__init__(code, functools.partial(_LoadedDriver, code, driver, codes, weights), text)

    @contextlib.contextmanager
    def timing_calls(self) -> Iterator[dict[str, float]]:
        """Afterwards the mapping has the seconds that each kernel's calls took meanwhile."""
        stopwatch = self.loaded.stopwatch
        spent: dict[str, float] = {}
        stopwatch[:] = 0
        stopwatch[0] = address_of(ctypes.CDLL(None).clock_gettime)
        try:
            yield spent
        finally:
            stopwatch[0] = 0
        spent.update(zip(self.loaded.kernels, (stopwatch[1:] / 1e9).tolist(), strict=True))

    @property
    def parts(self) -> dict[str, ObjectCode]:
        return {**self._codes, "the driver": self.code}


class _LoadedDriver(LoadedCode):
    def __init__(self, code: ObjectCode, driver: Driver, codes: Codes, weights: Weights) -> None:
        kept, pool = prepared_weights(driver, codes, weights), Pool()
        self.kernels = {name: LoadedCode(codes[name], pool=pool) for name in driver.run_functions}
        self.stopwatch = np.zeros(1 + len(self.kernels), np.int64)
        self._calls = [(each.call, codes[each.function.name]) for each in driver.run]
        symbols = {symbol_of(n): it.address for n, it in enumerate(self.kernels.values())}
        symbols[STOPWATCH] = self.stopwatch.ctypes.data
        super().__init__(code, kept, pool=pool, symbols=symbols)

    def fail(self, status: int, *details: int) -> None:
        if not status & KERNEL_FAULT:
            super().fail(status, *details)
        number, own = divmod(status - KERNEL_FAULT, 1 << STATUS_BITS)
        call, code = self._calls[number]
        raise _in_the_program(code.faults[own - 1].error(details), call)


def prepared_weights(driver: Driver, codes: Codes, weights: Weights) -> dict[str, NDArray[Any]]:
    """Does all the work on weights. Returns those that a run reads, by the driver's names."""
    arrays: dict[Tensor, NDArray[Any]] = {}
    last_use = {tensor: each for each in driver.init for tensor in each.tensors}
    kept, pool = set(driver.kept), Pool()
    arrays |= _side_by_side([tensor for tensor in driver.kept if tensor.constant is None])
    load = functools.cache(lambda name: LoadedCode(codes[name], pool=pool))

    def array_of(tensor: Tensor) -> NDArray[Any]:
        if tensor not in arrays and tensor.constant is not None:
            arrays[tensor] = to_numpy(tensor.constant, weights)
        elif tensor not in arrays:
            arrays[tensor] = aligned_bytes(tensor.byte_count).view(dtype_of(tensor.type))
        return arrays[tensor]

    for each in driver.init:
        pairs = zip(each.tensors, each.function.parameters, strict=True)
        try:
            load(each.function.name)(*(array_of(it).reshape(as_.shape or []) for it, as_ in pairs))
        except InputError as error:
            raise _in_the_program(error, each.call) from None
        for tensor in {it for it in each.tensors if last_use[it] is each} - kept:
            del arrays[tensor]
    return {f"kept{number}": array_of(tensor) for number, tensor in enumerate(driver.kept)}


def _side_by_side(tensors: list[Tensor]) -> dict[Tensor, NDArray[Any]]:
    """One block gets large pages, and what is fetched past one weight's end is the next one."""
    sizes = [-(-it.byte_count // CACHE_LINE_BYTES) * CACHE_LINE_BYTES for it in tensors]
    block, starts = aligned_bytes(sum(sizes)), itertools.accumulate(sizes, initial=0)
    return {
        tensor: block[start : start + tensor.byte_count].view(dtype_of(tensor.type))
        for tensor, start in zip(tensors, starts, strict=False)
    }


def _compiled(text: str, target: Target) -> ObjectCode:
    key = f"driver {hashlib.sha256(f'{target}{text}'.encode()).hexdigest()}"
    if known := workshop.current().recall(key):
        return ObjectCode.model_validate_json(known)
    code = compile_module(ir.Module.parse(text, new_context()), None, target, 1)
    workshop.current().remember(key, code.model_dump_json().encode())
    return code


def _in_the_program(error: InputError, call: Call) -> InputError:
    """A fault at a line of a kernel, at the place of the op that this call stands for."""
    (fault,) = error.diagnostics
    line, column = call.position_of(fault.line)
    return type(error)([dataclasses.replace(fault, line=line, column=column)])
