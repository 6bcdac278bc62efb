"""All that one run of a program leaves behind, whether a kernel or the reference ran it."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from iree.compiler import ir

from tilewright.errors import InputError, LimitError
from tilewright.ir.edit import body
from tilewright.ir.entry import function_type
from tilewright.ir.tags import error_at
from tilewright.ir.types import dtype_of, is_memref
from tilewright.verify import reference
from tilewright.verify.blas_threads import thread_pools
from tilewright.verify.buffers import Buffer, call_arguments
from tilewright.verify.reference import Array, Cause, Work

PRINTED = "the printed output"
MOST_SHOWN_OUTPUT = 2000
MEMREF_HEADER = re.compile(r"(Unranked )?Memref base@.*?data =", re.DOTALL)
NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[+-]?\d+)?|\binf\b|\bnan\b)")


class Runnable(Protocol):
    """A kernel in this process, or an exported one."""

    def __call__(self, *arguments: Any) -> Any: ...

    def take_output(self) -> str: ...

    def on_trial(self) -> AbstractContextManager[object]:
        """Inside, the clock counts its readings. Afterwards, globals are as if it had never run."""


@dataclass(frozen=True)
class Observation:
    # Results, memref arguments and printed numbers, by what messages call them.
    values: dict[str, Array]
    stdout: str = ""
    # What the run did that no program may do.
    violations: list[str] = field(default_factory=list)
    work: Work = field(default_factory=Work)
    # For arrays with elements that mean nothing: 0, or the number of the cause, for each element.
    unknown: dict[str, Array] = field(default_factory=dict)
    causes: dict[int, Cause] = field(default_factory=dict)


@contextlib.contextmanager
def output_in_faults(kernel: Runnable) -> Iterator[None]:
    """What a program printed last is often what explains its fault."""
    try:
        yield
    except InputError as fault:
        printed = kernel.take_output()[-MOST_SHOWN_OUTPUT:].strip()
        if not printed or isinstance(fault, LimitError):
            raise
        *others, last = fault.diagnostics
        message = f"{last.message}\nbefore that, the program printed:\n{printed}"
        raise type(fault)([*others, replace(last, message=message)]) from None


def observe_kernel(
    kernel: Runnable, function: ir.Operation, arguments: Sequence[Array]
) -> Observation:
    parameters: list[ir.Value] = list(body(function).arguments)
    buffers = [Buffer(a, value.type) for a, value in zip(arguments, parameters, strict=True)]
    with output_in_faults(kernel), kernel.on_trial():
        returned = kernel(*call_arguments(buffers, parameters))
    stdout = kernel.take_output()
    types = function_type(function).results
    returned = [returned] if len(types) == 1 else returned or ()
    results = [np.asarray(r).astype(dtype_of(t)) for r, t in zip(returned, types, strict=True)]
    violations = []
    for n, (buffer, parameter) in enumerate(zip(buffers, parameters, strict=True)):
        if not is_memref(parameter) and not _same_bits(buffer.array, arguments[n]):
            violations.append(f"it changed argument {n}, which is a tensor")
        if not buffer.guards_are_intact():
            violations.append(f"it wrote outside argument {n}")
    values = _named(results, buffers, parameters)
    for name, array in values.items():
        if array.dtype == np.bool_ and array.view(np.uint8).max(initial=0) > 1:
            violations.append(f"{name} holds a byte that is neither true nor false")
    values[PRINTED] = _numbers([MEMREF_HEADER.sub("", stdout)])
    return Observation(values, stdout, violations)


def observe_reference(
    evaluate: Callable[[Sequence[Array]], reference.Evaluation],
    function: ir.Operation,
    arguments: Sequence[Array],
) -> Observation:
    parameters: list[ir.Value] = list(body(function).arguments)
    pairs = list(zip(arguments, parameters, strict=True))
    buffers = [Buffer(a, value.type, 0) if is_memref(value) else None for a, value in pairs]
    arrays = [buffer.array if buffer else a for buffer, a in zip(buffers, arguments, strict=True)]
    try:
        # More BLAS threads would go on spinning while the kernel is timed.
        with thread_pools().limit(limits=1, user_api="blas"):
            run = evaluate(arrays)
    except reference.ProgramError as fault:
        raise error_at(fault.op, str(fault)) from None
    values = _named(run.results, buffers, parameters)
    marks = {name: run.unknowns.of(array) for name, array in values.items()}
    values[PRINTED], marks[PRINTED] = _numbers(run.printed), _printed_marks(run)
    unknown = {name: each for name, each in marks.items() if each is not None and each.any()}
    return Observation(values, work=run.work, unknown=unknown, causes=run.unknowns.causes)


def _named(
    results: Sequence[Array], buffers: Sequence[Buffer | None], parameters: Sequence[ir.Value]
) -> dict[str, Array]:
    values = {f"result {n}": result for n, result in enumerate(results)}
    for n, buffer in enumerate(buffers):
        if buffer and is_memref(parameters[n]):
            values[f"argument {n}"] = buffer.array
    return values


def _numbers(printed: Sequence[Array | str]) -> Array:
    numbers = (NUMBER.findall(item) if isinstance(item, str) else item for item in printed)
    return np.concatenate([np.empty(0), *(np.array(part, np.float64).ravel() for part in numbers)])


def _printed_marks(run: reference.Evaluation) -> Array:
    parts = [np.empty(0, np.uint8)]
    for item in run.printed:
        marks = None if isinstance(item, str) else run.unknowns.of(item)
        parts.append(np.zeros(_numbers([item]).size, np.uint8) if marks is None else marks.ravel())
    return np.concatenate(parts)


def _same_bits(array: Array, other: Array) -> bool:
    bits = f"u{array.itemsize}"
    return np.array_equal(array.view(bits), other.view(bits))
