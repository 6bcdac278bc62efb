"""Calls a kernel that takes buffers as if it were still the function on tensors that it was."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode
from tilewright.errors import VerificationError
from tilewright.graph.convention import Convention, Parameter
from tilewright.ir.constants import NO_WEIGHTS
from tilewright.ir.entry import function_type
from tilewright.ir.types import DTYPES
from tilewright.runtime import LoadedCode, Pool
from tilewright.runtime.gpu import DeviceCode, alone, in_both_orders
from tilewright.verify.buffers import Buffer


class KernelAlone:
    def __init__(
        self,
        convention: Convention,
        codes: Mapping[str, ObjectCode | DeviceCode],
        function: ir.Operation,
    ) -> None:
        pool = Pool()
        self._calls = [(it, _callable(codes[it.name], pool)) for it in convention.functions]
        type_ = function_type(function)
        self._shapes = [ir.ShapedType(result).shape for result in type_.results]

    def on_trial(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def take_output(self) -> str:
        return ""

    def __call__(self, *inputs: Any) -> Any:
        buffers: dict[tuple[str, int], Buffer] = {}

        def value(parameter: Parameter) -> Any:
            if parameter.kind == "input":
                return inputs[parameter.number]
            key = parameter.kind, parameter.number
            if key not in buffers:
                # As in the arena, it holds what earlier kernels left.
                stale = np.broadcast_to(
                    np.ones((), DTYPES[parameter.element]), parameter.shape or ()
                )
                buffers[key] = Buffer(stale, None)
            return buffers[key].array

        for function, code in self._calls:
            code(*map(value, function.parameters))
        if not all(buffer.guards_are_intact() for buffer in buffers.values()):
            raise VerificationError("it wrote outside one of its buffers")
        results = [buffers["output", n].array.reshape(it) for n, it in enumerate(self._shapes)]
        return results[0] if len(results) == 1 else results


def _callable(code: ObjectCode | DeviceCode, pool: Pool) -> Callable[..., Any]:
    """A GPU's kernel is emulated even beside a GPU: that finds races, and any process can do it."""
    if isinstance(code, DeviceCode):
        return functools.partial(in_both_orders, alone(code, NO_WEIGHTS))
    return LoadedCode(code, pool=pool)
