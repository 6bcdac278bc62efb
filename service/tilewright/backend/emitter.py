"""The state of emitting one LLVM function, and the tables that map op names to their emitters."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backend import elements
from tilewright.backend.buffers import Buffer
from tilewright.backend.indices import Condition, Index, IndexMath, emitted, known
from tilewright.backend.instructions import I8, I32, PTR, LLValue, slot

if TYPE_CHECKING:
    from tilewright.backend.unit import Unit
    from tilewright.ir.bounds import Bounds

# What an MLIR value is while emitting: an LLVM scalar, a Buffer, or a value of `backend.vector`.
Emitted: TypeAlias = Any
Handler: TypeAlias = Callable[["Emitter", ir.Operation], Emitted]
Function = TypeVar("Function", bound=Callable[..., Any])

HANDLERS: dict[str, Handler] = {}
ELEMENTWISE: dict[str, Callable[..., LLValue]] = {}


def emits(*names: str) -> Callable[[Function], Function]:
    """Registers `handler(emitter, op)`, which returns None, the result, or a list of results."""
    return _registering(HANDLERS, names)


def elementwise(*names: str) -> Callable[[Function], Function]:
    """Registers `function(emitter, op, *operands)` on LLVM scalars or 1-D vectors."""
    return _registering(ELEMENTWISE, names)


def _registering(table: dict[str, Any], names: Sequence[str]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register


class Emitter:
    """Emits into a function whose first parameter is the call's state and that returns a status."""

    op: ir.Operation  # the op being emitted, which faults are blamed on

    def __init__(self, unit: "Unit", function: LLValue, bounds: "Bounds") -> None:
        self.unit = unit
        self.function = function
        self.bounds = bounds
        self.values: dict[ir.Value, Emitted] = {}
        self._prologue = ll.IRBuilder(function.append_basic_block("prologue"))
        self.builder = ll.IRBuilder(function.append_basic_block("start"))
        self._prologue.position_before(self._prologue.branch(self.builder.block))
        self.math = IndexMath(self.builder)

    def value(self, value: ir.Value) -> Emitted:
        return self.values[value]

    def index(self, value: ir.Value) -> Index:
        """An index as a Python int, or an i1 as a bool, if it is known; else the LLVM value."""
        return known(self.values[value])

    def indices(self, values: Sequence[ir.Value]) -> list[Index]:
        return [self.index(value) for value in values]

    def buffer(self, value: ir.Value) -> Buffer:
        buffer: Buffer = self.values[value]
        return buffer

    def bind(self, values: Sequence[ir.Value], results: Sequence[Emitted]) -> None:
        for value, result in zip(values, results, strict=True):
            self.values[value] = emitted(result)

    def apply(self, op: ir.Operation, operands: Sequence[LLValue]) -> list[LLValue]:
        """The results of an op in ELEMENTWISE on these operands, rounded to their types."""
        results = ELEMENTWISE[op.name](self, op, *operands)
        results = results if isinstance(results, list) else [results]
        return [
            elements.rounded(self.builder, result, elements.element_of(value.type))
            for result, value in zip(results, op.results, strict=True)
        ]

    def scratch(self, byte_size: int) -> LLValue:
        """Stack memory, aligned to 64 bytes and zeroed when the function starts."""
        memory = self._prologue.alloca(ll.ArrayType(I8, byte_size))
        memory.align, memory.type = 64, PTR
        self.unit.zero(self._prologue, memory, byte_size)
        return memory

    def check(self, holds: Condition, message: str, *shown: Index) -> None:
        """Faults unless `holds`. The `{}` in the message are filled with `shown` at run time."""
        holds = known(holds)
        if holds is True:
            return
        builder = self.builder
        fault, onward = builder.append_basic_block("fault"), builder.append_basic_block("checked")
        builder.cbranch(emitted(holds), onward, fault).set_weights([1 << 20, 1])
        builder.position_at_end(fault)
        for position, number in enumerate(shown):
            builder.store(emitted(number), slot(builder, self.unit.fault_details, position))
        builder.ret(I32(self.unit.add_fault(self.op, message, len(shown))))
        builder.position_at_end(onward)
