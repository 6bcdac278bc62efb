"""All that one run of a program leaves behind, whether a kernel or the reference ran it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from iree.compiler import ir

from tilewright.backend import Kernel
from tilewright.ir.edit import body
from tilewright.ir.types import dtype_of, is_memref
from tilewright.measure import reference
from tilewright.measure.buffers import Buffer, call_arguments
from tilewright.measure.reference import Array
from tilewright.measure.timing import thread_pools

PRINTED = "the printed output"
MEMREF_HEADER = re.compile(r"(Unranked )?Memref base@.*?data =", re.DOTALL)
NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[+-]?\d+)?|\binf\b|\bnan\b)")


@dataclass(frozen=True)
class Observation:
    # Results, memref arguments and printed numbers, by what messages call them.
    values: dict[str, Array]
    stdout: str = ""
    # What the run did that no program may do.
    violations: list[str] = field(default_factory=list)
    work: reference.Work | None = None


def observe_kernel(
    kernel: Kernel, function: ir.Operation, arguments: Sequence[Array]
) -> Observation:
    parameters: list[ir.Value] = list(body(function).arguments)
    buffers = [Buffer(a, value.type) for a, value in zip(arguments, parameters, strict=True)]
    try:
        returned = kernel(*call_arguments(buffers, parameters))
    finally:
        stdout = kernel.take_output()
    types = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).results
    returned = [returned] if len(types) == 1 else returned or ()
    results = [np.asarray(r).astype(dtype_of(t)) for r, t in zip(returned, types, strict=True)]
    violations = []
    for n, (buffer, parameter) in enumerate(zip(buffers, parameters, strict=True)):
        if not buffer.guards_are_intact():
            violations.append(f"it wrote outside argument {n}")
        if not is_memref(parameter) and buffer.array.tobytes() != arguments[n].tobytes():
            violations.append(f"it changed argument {n}, which is a tensor")
    values = _named(results, buffers, parameters, [MEMREF_HEADER.sub("", stdout)])
    return Observation(values, stdout, violations)


def observe_reference(
    module: ir.Module,
    function: ir.Operation,
    arguments: Sequence[Array],
    noise: np.random.Generator | None = None,
) -> Observation:
    parameters: list[ir.Value] = list(body(function).arguments)
    buffers = [Buffer(a, value.type, 0) for a, value in zip(arguments, parameters, strict=True)]
    # More BLAS threads would go on spinning while the kernel is timed.
    with thread_pools().limit(limits=1, user_api="blas"):
        run = reference.evaluate(module, function, [buffer.array for buffer in buffers], noise)
    return Observation(_named(run.results, buffers, parameters, run.printed), work=run.work)


def _named(
    results: Sequence[Array],
    buffers: Sequence[Buffer],
    parameters: Sequence[ir.Value],
    printed: Sequence[Array | str],
) -> dict[str, Array]:
    values = {f"result {n}": result for n, result in enumerate(results)}
    values |= {f"argument {n}": b.array for n, b in enumerate(buffers) if is_memref(parameters[n])}
    numbers = (NUMBER.findall(item) if isinstance(item, str) else item for item in printed)
    parts = [np.array(part, np.float64).ravel() for part in numbers]
    return values | {PRINTED: np.concatenate([np.empty(0), *parts])}
