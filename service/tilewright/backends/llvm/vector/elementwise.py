"""`arith` and `math` ops on n-D vectors, emitted register by register when a consumer asks."""

from collections.abc import Sequence
from functools import partial

from iree.compiler import ir

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.emitter import Emitted, Emitter
from tilewright.backends.llvm.instructions import LLValue, shaped_like
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.laziness import finished, is_used_late, operand
from tilewright.backends.llvm.vector.shuffles import Place, Register
from tilewright.backends.llvm.vector.values import Source, Vector, places
from tilewright.ir.traits import EXTENSIONS, INTERLEAVED_MATH
from tilewright.ir.types import element_type

# The temporaries of more formulas than this would not fit the registers.
MOST_INTERLEAVED = 4


def apply(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    shape = layout.shape_of(op.results[0].type)
    operands = [operand(emitter, value).broadcast(shape) for value in op.operands]
    if op.name in EXTENSIONS:
        narrow = operands[0]
        if narrow.depth and is_used_late(emitter, op, op.result):
            narrow = narrow.settled()
        return [Extended(emitter, op, narrow).vector()]
    return [
        finished(emitter, op, result, Computed(emitter, op, number, operands).vector())
        for number, result in enumerate(op.results)
    ]


class Computed(Source):
    def __init__(
        self, emitter: Emitter, op: ir.Operation, result: int, operands: list[Vector]
    ) -> None:
        element = element_type(op.results[result].type)
        super().__init__(emitter.builder, element, operands[0].shape)
        self.depend_on(operands)
        self._emitter, self._op, self._result, self._operands = emitter, op, result, operands
        self._made: dict[tuple[Group, ...], Register] = {}
        self._follows: dict[tuple[int, int], bool] = {}

    def take(self, groups: Sequence[Group]) -> list[Register]:
        # A broadcast or a scalar is cut out of a whole register, not computed on its own.
        cut_out = [group for group in groups if len(set(group)) < max(len(group), 2)]
        made = dict(zip(cut_out, self.shuffled(cut_out), strict=True))
        whole = [group for group in groups if group not in made]
        made.update(zip(whole, self._computed(whole), strict=True))
        return [made[group] for group in groups]

    @property
    def homes(self) -> dict[int, Place]:
        groups = layout.natural_groups(layout.positions(self.shape), self.element, self.target)
        return places(groups, self._computed(groups))

    def follows(self, first: int, second: int) -> bool:
        if (first, second) not in self._follows:
            answers = (vector.follows(first, second) for vector in self._operands)
            self._follows[first, second] = all(answers)
        return self._follows[first, second]

    def _computed(self, groups: Sequence[Group]) -> list[Register]:
        """Groups with equal operands, such as those of a broadcast, are computed once."""
        keys = [tuple(vector.ids_at(group) for vector in self._operands) for group in groups]
        if new := [key for key in keys if key not in self._made]:
            inputs = [
                vector.take([key[number] for key in new])
                for number, vector in enumerate(self._operands)
            ]
            for key, *operands in zip(new, *inputs, strict=True):
                self._made[key] = Register(partial(self._emit, operands))
            if self._op.name in INTERLEAVED_MATH:
                self._interleave(dict(zip(new, inputs[0], strict=True)))
        return [self._made[key] for key in keys]

    def _interleave(self, operands: dict[tuple[Group, ...], Register]) -> None:
        """A formula is one long chain. Several at a time, step by step, keep the core busy."""
        lanes = layout.lanes_of(self.element, self.target)
        whole = [key for key in operands if len(key[0]) == lanes > 1]
        while len(whole) > 1:
            count = min(1 << len(whole).bit_length() - 1, MOST_INTERLEAVED)
            bundle, whole = whole[:count], whole[count:]
            wide = Register(partial(self._emit_joined, [operands[key] for key in bundle]))
            for number, key in enumerate(bundle):
                self._made[key] = Register(partial(self._part_of, wide, number, lanes))

    def _emit_joined(self, operands: list[Register]) -> LLValue:
        joined = registers.join(self.builder, [register.get() for register in operands])
        return self._emitter.apply(self._op, [joined])[0]

    def _part_of(self, wide: Register, number: int, lanes: int) -> LLValue:
        return registers.part(self.builder, wide.get(), number, lanes)

    def _emit(self, operands: list[Register]) -> LLValue:
        if self._op.name == "arith.select":
            known = set(registers.constants(operands[0].get()) or ())
            if len(known) == 1:
                return operands[1 if known.pop() else 2].get()
        values = [register.get() for register in operands]
        return self._emitter.apply(self._op, values)[self._result]


class Extended(Source):
    """A widened vector, which keeps the narrow one for dot-product instructions."""

    def __init__(self, emitter: Emitter, op: ir.Operation, narrow: Vector) -> None:
        super().__init__(emitter.builder, element_type(op.result.type), narrow.shape)
        self.depth, self.memrefs = narrow.depth, narrow.memrefs
        self.narrow, self.signed = narrow, op.name != "arith.extui"
        self._emitter, self._op = emitter, op

    def take(self, groups: Sequence[Group]) -> list[Register]:
        return [Register(partial(self._emit, narrow)) for narrow in self.narrow.at(groups)]

    def follows(self, first: int, second: int) -> bool:
        return self.narrow.follows(first, second)

    def _emit(self, narrow: Register) -> LLValue:
        value = narrow.get()
        if isinstance(value, registers.Unspecified):
            wide = elements.register_type(self.element)
            return registers.Unspecified(shaped_like(wide, value.type))
        return self._emitter.apply(self._op, [value])[0]
