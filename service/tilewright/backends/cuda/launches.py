"""Cuts a function into launches, and gives a place to all that passes between them."""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.backends.llvm.dialects.constants import datum_of
from tilewright.backends.llvm.memory.layouts import declared_layout, is_row_major
from tilewright.backends.llvm.side_tables import Datum
from tilewright.cuda.plan import Array, Operand, row_major
from tilewright.errors import InputError
from tilewright.ir import gpu
from tilewright.ir.analysis.alias import accesses
from tilewright.ir.analysis.backing import backings
from tilewright.ir.bufferization.boundary import TO_TENSOR, owner_of
from tilewright.ir.edit import body, defining_op, free_values, owner_op, terminator
from tilewright.ir.tags import error_at
from tilewright.ir.traits import ALLOCATIONS
from tilewright.ir.types import dtype_of, element_bytes, is_memref, is_tensor, shape_of

ARENA_ALIGNMENT = 256


@dataclass
class Stage:
    """One launch: a loop of blocks, or a row of other ops that one thread runs."""

    work: list[ir.Operation]
    # The ops that only compute what it uses, and that each launch therefore repeats.
    repeated: set[ir.Operation] = field(default_factory=set)
    # Buffers that it uses, and scalars that it loads. Then the scalars that it leaves behind.
    taken: dict[ir.Value, Operand] = field(default_factory=dict)
    left: list[tuple[ir.Value, Operand]] = field(default_factory=list)

    @property
    def blocks(self) -> ir.Operation | None:
        return self.work[0] if self.work and gpu.level_of(self.work[0]) else None


class Layout:
    def __init__(self, function: ir.Operation, globals_: dict[str, ir.Operation]) -> None:
        self._function, self._globals = function, globals_
        self.data: list[Datum] = []
        self.arena_bytes = 0
        self._places: dict[object, Operand] = {
            value: Operand("argument", n) for n, value in enumerate(body(function).arguments)
        }
        self.stages = _stages(function)
        last = Stage([])
        for number, value in enumerate(terminator(body(function)).operands):
            if isinstance(value.type, ir.ShapedType):
                self._places[owner_of(value)] = Operand("result", number)
            else:
                last.left.append((value, Operand("result", number)))
        self.stages += [last] * bool(last.left)
        for stage in self.stages:
            used = [value for value, _ in stage.left]
            self._gather(stage, used + [it for op in stage.work for it in free_values(op)])

    def arguments(self) -> list[Array]:
        written = written_buffers(self._function)
        return [
            array_of(value.type, is_memref(value) and (written is None or value in written))
            for value in body(self._function).arguments
        ]

    def results(self) -> list[Array]:
        types = terminator(body(self._function)).operands
        return [dataclasses.replace(array_of(it.type), strides=None) for it in types]

    def _gather(self, stage: Stage, pending: list[ir.Value]) -> None:
        while pending:
            maker = defining_op(value := pending.pop())
            is_own = maker is not None and (maker in stage.work or maker in stage.repeated)
            if is_own or value in stage.taken:
                continue
            if maker is None or _is_memory(maker) or _does_work(maker):
                stage.taken[value] = self._place_of(value)
            else:
                stage.repeated.add(maker)
                pending += free_values(maker)

    def _place_of(self, value: ir.Value) -> Operand:
        op = owner_op(value)
        key = op.attributes["name"] if op.name == "memref.get_global" else value
        if key not in self._places:
            self._places[key] = self._new_place(value, op)
        return self._places[key]

    def _new_place(self, value: ir.Value, op: ir.Operation) -> Operand:
        if op.name in ("memref.get_global", "arith.constant"):
            self.data.append(datum_of(op, self._globals))
            return Operand("kept", len(self.data) - 1)
        if op.name in ALLOCATIONS and (op.operands or not is_row_major(value.type)):
            hint = "a GPU's memory is planned ahead, so give it static sizes and no layout"
            raise error_at(op, f"`{op.name}` of {value.type} cannot be compiled\n{hint}")
        place = Operand("arena", self.arena_bytes)
        size = math.prod(size or 0 for size in shape_of(value.type)) * element_bytes(value.type)
        self.arena_bytes += -(-size // ARENA_ALIGNMENT) * ARENA_ALIGNMENT
        if op.name not in ALLOCATIONS:
            if isinstance(value.type, ir.ShapedType):
                reason = f"its result, of {value.type}, cannot pass from one launch to another"
                raise error_at(op, f"`{op.name}` cannot be compiled for a GPU: {reason}")
            next(it for it in self.stages if op in it.work).left.append((value, place))
        return place


def _stages(function: ir.Operation) -> list[Stage]:
    work = filter(_does_work, gpu.statements(function))
    stages: list[Stage] = []
    for is_mapped, group in itertools.groupby(work, lambda op: bool(gpu.level_of(op))):
        ops = list(group)
        stages += [Stage([op]) for op in ops] if is_mapped else [Stage(ops)]
    return stages


def _is_memory(op: ir.Operation) -> bool:
    is_constant = op.name == "arith.constant" and is_tensor(op.result)
    return is_constant or op.name in (*ALLOCATIONS, "memref.get_global")


def _does_work(op: ir.Operation) -> bool:
    if op.name in ("memref.dealloc", TO_TENSOR) or _is_memory(op):
        return False
    return not op.results or len(op.regions) > 0 or bool(accesses(op))


def written_buffers(*ops: ir.Operation) -> set[ir.Value] | None:
    """The allocations, globals and arguments that the ops may write. None if that may be any."""
    written: set[ir.Value] = set()
    for access in (it for op in ops for it in accesses(op)):
        if access.buffer is not None and access.writes and access.op.name != "memref.dealloc":
            written |= {backing.value for backing in backings(access.buffer)}
    makers = map(owner_op, written)
    return written if all(it.name in (*ALLOCATIONS, "func.func") for it in makers) else None


def array_of(type_: ir.Type, is_written: bool = False) -> Array:
    shape = list(type_.shape) if isinstance(type_, ir.ShapedType) else None
    return Array(dtype_of(type_).name, shape, is_written, _strides(type_))


def _strides(type_: ir.Type) -> list[int] | None:
    """Where the type leaves them open, they are those of a row-major array."""
    if is_row_major(type_):
        return None
    dense, declared = row_major(ir.ShapedType(type_).shape), declared_layout(type_)[0]
    if all(stride in (None, it) for stride, it in zip(declared, dense, strict=True)):
        return None
    if not all(stride and stride > 0 for stride in declared):
        hint = "make its strides all positive numbers, or such that a row-major array has them"
        raise InputError.at("ir", f"for a GPU, the entry cannot take {type_}\n{hint}")
    return [stride or 0 for stride in declared]
