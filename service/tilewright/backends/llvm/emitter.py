"""The state of emitting one LLVM function, and the tables that map op names to their emitters."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import elements, state
from tilewright.backends.llvm.indices import Condition, Index, IndexMath, emitted, known
from tilewright.backends.llvm.instructions import I8, I32, PTR, LLValue, slot, zero
from tilewright.backends.llvm.memory import access
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.ir.tags import error_at
from tilewright.ir.types import element_type, shape_of
from tilewright.ir.views import Mixed

if TYPE_CHECKING:
    from tilewright.backends.llvm.module_builder import ModuleBuilder

# What an MLIR value is while emitting: an LLVM scalar, a Buffer, or a value of `llvm.vector`.
Emitted: TypeAlias = Any
Handler: TypeAlias = Callable[["Emitter", ir.Operation], Emitted]
Function = TypeVar("Function", bound=Callable[..., Any])

MAX_FRAME_BYTES = 1 << 20

HANDLERS: dict[str, Handler] = {}
ELEMENTWISE: dict[str, Callable[..., LLValue]] = {}


def emits(*names: str) -> Callable[[Function], Function]:
    """Registers `handler(emitter, op)`, which returns None, the result, or a list of results."""
    return registering(HANDLERS, names)


def elementwise(*names: str) -> Callable[[Function], Function]:
    """Registers `function(emitter, op, *operands)` on LLVM scalars or 1-D vectors."""
    return registering(ELEMENTWISE, names)


def registering(table: dict[str, Any], names: Sequence[str]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        table.update(dict.fromkeys(names, function))
        return function

    return register


class Emitter:
    """Emits into a function whose first parameter is the call's state and that returns a status."""

    handlers: Mapping[str, Handler] = HANDLERS
    op: ir.Operation  # the op being emitted, which faults are blamed on

    def __init__(self, module_builder: "ModuleBuilder", function: LLValue) -> None:
        self.module_builder = module_builder
        self.function = function
        self.state = function.args[0]
        self.target = module_builder.target
        self.bounds = module_builder.bounds
        self.checked = module_builder.checked
        self.threads = module_builder.threads
        self.stack_bytes = 0
        # The loop in whose every iteration the code being emitted runs.
        self.loop: access.Preheader | None = None
        # The values that an `affine.min` can still have in the part of a loop being emitted.
        self.tile_sizes: dict[ir.Value, list[int | None]] = {}
        # The `affine.min`s that dominate the code being emitted.
        self.minima: list[ir.Value] = []
        # For each block being emitted, the heap memory that stands in for its `memref.alloca`s.
        self.scopes: list[list[Buffer]] = []
        self.values: dict[ir.Value, Emitted] = {}
        self._prologue = ll.IRBuilder(function.append_basic_block("prologue"))
        self.builder = ll.IRBuilder(function.append_basic_block("start"))
        self._prologue.position_before(self._prologue.branch(self.builder.block))
        self.math = IndexMath(self.builder)

    @contextmanager
    def blaming(self, op: ir.Operation) -> Iterator[None]:
        """Faults and refusals name this op and its line."""
        outer, self.op = getattr(self, "op", op), op
        try:
            yield
        except elements.Unsupported as reason:
            raise error_at(op, f"{op.name} cannot be compiled: {reason}") from None
        self.op = outer

    def value(self, value: ir.Value) -> Emitted:
        return self.values[value]

    def index(self, value: Mixed) -> Index:
        """An index as a Python int, or an i1 as a bool, if it is known; else the LLVM value."""
        return value if isinstance(value, int) else known(self.values[value])

    def indices(self, values: Iterable[Mixed]) -> list[Index]:
        return [self.index(value) for value in values]

    def sizes(self, type_: ir.Type, dynamic: Iterable[ir.Value]) -> list[Index]:
        """Those of the type, with these values in its dynamic places."""
        remaining = iter(self.indices(dynamic))
        return [next(remaining) if size is None else size for size in shape_of(type_)]

    def buffer(self, value: ir.Value) -> Buffer:
        """An unranked memref has one too."""
        held = self.values[value]
        buffer: Buffer = held if isinstance(held, Buffer) else held.buffer
        return buffer

    def accessed(self, value: ir.Value, *, writes: bool = False) -> Buffer:
        """The buffer, for an op that touches its memory. Faults if that was freed."""
        return access.usable(self, value, writes)

    def bind(self, values: Iterable[ir.Value], results: Sequence[Emitted]) -> None:
        for value, result in zip(values, results, strict=True):
            self.values[value] = emitted(result)

    def record(self, op: ir.Operation, results: Emitted) -> None:
        """Binds what a handler returned."""
        if results is not None:
            self.bind(op.results, results if isinstance(results, list) else [results])

    def apply(self, op: ir.Operation, operands: Sequence[LLValue]) -> list[LLValue]:
        """The results of an op in ELEMENTWISE on these operands, rounded to their types."""
        with self.blaming(op):  # One on vectors is emitted in the middle of a later op.
            results = ELEMENTWISE[op.name](self, op, *operands)
        results = results if isinstance(results, list) else [results]
        return [
            elements.rounded(self.builder, result, element_type(value.type))
            for result, value in zip(results, op.results, strict=True)
        ]

    def scratch(self, byte_size: int) -> LLValue:
        """Stack memory, aligned to 64 bytes and zeroed when the function starts."""
        memory = self._prologue.alloca(ll.ArrayType(I8, byte_size))
        memory.align, memory.type = 64, PTR
        zero(self._prologue, memory, byte_size)
        self.stack_bytes += byte_size
        if self.stack_bytes > MAX_FRAME_BYTES:
            raise elements.Unsupported(
                f"its function needs over {MAX_FRAME_BYTES} bytes of stack\nuse smaller vectors"
            )
        return memory

    def words(self, values: Sequence[Index]) -> LLValue:
        """Stack memory that holds these 64-bit values."""
        memory = self.scratch(8 * len(values))
        for position, value in enumerate(values):
            self.builder.store(emitted(value), slot(self.builder, memory, position))
        return memory

    def pass_on(self, status: LLValue) -> None:
        """Returns a callee's status if that is a fault."""
        with self.builder.if_then(self.builder.icmp_signed("!=", status, I32(0)), likely=False):
            self.builder.ret(status)

    def check(self, holds: Condition, message: str, *shown: Index, is_limit: bool = False) -> None:
        """Faults unless `holds`. The `{}` in the message are filled with `shown` at run time."""
        holds = known(holds)
        if holds is True or not self.checked:
            return
        builder = self.builder
        fault, onward = builder.append_basic_block("fault"), builder.append_basic_block("checked")
        builder.cbranch(emitted(holds), onward, fault).set_weights([1 << 20, 1])
        builder.position_at_end(fault)
        for position, number in enumerate(shown):
            builder.store(emitted(number), slot(builder, self.state, state.DETAILS + position))
        builder.ret(I32(self.module_builder.add_fault(self.op, message, len(shown), is_limit)))
        builder.position_at_end(onward)
