"""Carries the values that an op uses into another LLVM function. What is known stays known."""

from collections.abc import Callable, Sequence
from typing import Any

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import vector
from tilewright.backends.llvm.emitter import HANDLERS, Emitter
from tilewright.backends.llvm.flattening import Unranked
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.memory.buffers import Allocation, Buffer
from tilewright.ir.analysis.alias import may_share_root
from tilewright.ir.edit import free_values, made_by

# Emitted again on the other side, because their results are worth more than their registers.
REPEATED = frozenset(
    {
        "arith.constant",
        "ub.poison",
        "vector.create_mask",
        "vector.constant_mask",
        "vector.broadcast",
    }
)


class Closure:
    def __init__(self, outer: Emitter, op: ir.Operation, numbers: Sequence[Index] = ()) -> None:
        self._outer = outer
        self._numbers = list(numbers)
        self._repeated: dict[ir.Operation, None] = {}
        self._values: dict[ir.Value, Any] = {}
        for value in free_values(op):
            self._capture(value)
        self._passed: dict[int, LLValue] = {}
        for item in (self._numbers, *self._values.values()):
            _mapped(item, lambda part: self._passed.setdefault(id(part), part))
        self.parts = list(self._passed.values())

    def _capture(self, value: ir.Value) -> None:
        if source := made_by(value, *REPEATED):
            for operand in source.operands:
                self._capture(operand)
            self._repeated[source] = None
        elif isinstance(value.type, ir.VectorType):
            self._values[value] = self._outer.value(value).parts()
        else:
            self._values[value] = self._outer.value(value)

    def sole_pointers(self) -> set[int]:
        """The positions of the parts that are the only way to some memory."""
        buffers = {v: item for v, item in self._values.items() if isinstance(v.type, ir.ShapedType)}
        memrefs = [value for value in buffers if not isinstance(value.type, ir.VectorType)]
        sole = {
            id(buffers[value].pointer)
            for value in memrefs
            if isinstance(buffers[value], Buffer)
            and not any(other != value and may_share_root(value, other) for other in memrefs)
        }
        return {position for position, key in enumerate(self._passed) if key in sole}

    def open(self, inner: Emitter, parts: Sequence[LLValue]) -> list[Index]:
        """Binds the values in the inner function, and returns the numbers."""
        loaded = dict(zip(self._passed, parts, strict=True))
        for value, item in self._values.items():
            own = _mapped(item, lambda part: loaded[id(part)])
            is_vector = isinstance(value.type, ir.VectorType)
            inner.bind([value], [vector.from_parts(inner, value.type, own) if is_vector else own])
        for op in self._repeated:
            inner.record(op, HANDLERS[op.name](inner, op))
        return list(_mapped(self._numbers, lambda part: loaded[id(part)]))


def _mapped(item: Any, change: Callable[[LLValue], LLValue]) -> Any:
    """A value, a buffer or a sequence with each LLVM value changed that is no constant."""
    if isinstance(item, ll.NamedValue):
        return change(item)
    if isinstance(item, list | tuple):
        return type(item)(_mapped(part, change) for part in item)
    if isinstance(item, Buffer | Allocation | Unranked):
        return type(item)(**{name: _mapped(part, change) for name, part in vars(item).items()})
    return item
