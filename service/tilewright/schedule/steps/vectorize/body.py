"""A body's scalar ops as vector ops, each only as wide as its operands vary."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Atom, Loop, Quotient, Remainder
from tilewright.ir.edit import attributes_of, clone, create
from tilewright.ir.maps import read_map
from tilewright.ir.structured import index_dimension
from tilewright.ir.tags import source_location
from tilewright.ir.traits import DIVISIONS, LOOKUPS
from tilewright.ir.vectors import extract, reduce
from tilewright.schedule.steps.vectorize.lookups import counting_of, load_together
from tilewright.schedule.steps.vectorize.space import Lanes, Loops, Space


@dataclass
class Body:
    space: Space
    values: dict[ir.Value, Lanes] = field(default_factory=dict)

    def lanes(self, value: ir.Value) -> Lanes:
        """What comes from outside the body is the same in every lane."""
        return self.values.get(value) or Lanes(value)

    def add(self, op: ir.Operation) -> None:
        operands = [self.lanes(value) for value in op.operands]
        loops = self.space.among(loop for operand in operands for loop in operand.loops)
        if op.name == "linalg.index":
            self.values[op.result] = self._index(index_dimension(op))
            return
        results = self._vector_op(op, operands, loops) if loops else _scalar_op(op, operands)
        for old, new in zip(op.results, results, strict=True):
            self.values[old] = Lanes(new, loops, *counting_of(op, operands))

    def _index(self, loop: int) -> Lanes:
        if loop not in self.space.loops:
            return Lanes(build.index(0))
        type_ = self.space.type_of((loop,), ir.IndexType.get())
        return Lanes(create("vector.step", [], [type_]).result, (loop,), build.index(0))

    def _vector_op(self, op: ir.Operation, operands: list[Lanes], loops: Loops) -> list[ir.Value]:
        space = self.space
        if op.name == "cf.assert":
            conditions = space.padded(operands[0], loops, 1)
            true = build.constant(1, op.operands[0].type)
            _scalar_op(op, [Lanes(reduce("and", conditions, true, range(len(loops))))])
            return []
        if op.name in LOOKUPS:
            with source_location(op):  # For the message if it is out of bounds.
                together = load_together(space, op, operands)
            return [together or self._lane_by_lane(op, operands, loops)]
        if op.name in DIVISIONS:
            vectors = [space.padded(operand, loops, 1) for operand in operands]
        else:
            vectors = [space.spread(operand, loops) for operand in operands]
        if op.name == "affine.apply":
            return [_evaluate(read_map(op.attributes["map"])[0], vectors)]
        types = [space.type_of(loops, result.type) for result in op.results]
        return list(create(op.name, vectors, types, regions=0, **attributes_of(op)).results)

    def _lane_by_lane(self, op: ir.Operation, operands: list[Lanes], loops: Loops) -> ir.Value:
        """The lanes past the edge use index 0, which exists if any index does."""
        (loop,) = loops
        indices = [self.space.padded(x, loops, 0) if x.loops else None for x in operands]
        elements = []
        for lane in range(self.space.widths[loop]):
            scalars = [
                operand if vector is None else Lanes(extract(vector, [lane]))
                for operand, vector in zip(operands, indices, strict=True)
            ]
            elements += _scalar_op(op, scalars)
        type_ = self.space.type_of(loops, op.result.type)
        return create("vector.from_elements", elements, [type_]).result


def _scalar_op(op: ir.Operation, operands: Sequence[Lanes]) -> list[ir.Value]:
    mapping = {old: new.value for old, new in zip(op.operands, operands, strict=True)}
    return list(clone(op, mapping).results)


def _evaluate(expression: Affine, inputs: Sequence[ir.Value]) -> ir.Value:
    type_ = inputs[0].type
    total = build.constant(expression.offset, type_)
    for atom, factor in expression.terms.items():
        term = build.binary("arith.muli", _atom(atom, inputs), build.constant(factor, type_))
        total = build.binary("arith.addi", total, term)
    return total


def _atom(atom: Atom, inputs: Sequence[ir.Value]) -> ir.Value:
    if isinstance(atom, Loop):
        return inputs[atom.number]
    assert isinstance(atom, Quotient | Remainder)
    if isinstance(atom, Remainder):
        return _evaluate(atom.dividend - atom.dividend // atom.divisor * atom.divisor, inputs)
    divisor = build.constant(atom.divisor, inputs[0].type)
    return build.binary("arith.floordivsi", _evaluate(atom.dividend, inputs), divisor)
