"""Loads by index in a body, as one vector access where the indices allow that."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.bufferization.boundary import to_buffer
from tilewright.ir.edit import create, defining_op
from tilewright.ir.maps import read_map
from tilewright.ir.traits import SIZE_QUERIES
from tilewright.ir.types import element_type, is_tensor, layout_of, shape_of
from tilewright.schedule.steps.vectorize.space import Lanes, Space

# Of elements that one instruction can pick from a register.
GATHERED_TYPES = ("f32", "i32")


def counting_of(op: ir.Operation, operands: Sequence[Lanes]) -> tuple[ir.Value | None, int]:
    """The first lane of the op's result and its step, if each further lane is one more or less."""
    varying = [number for number, operand in enumerate(operands) if operand.loops]
    if len(varying) != 1 or operands[varying[0]].start is None:
        return None, 1
    (number,), firsts = varying, [operand.start or operand.value for operand in operands]
    step = operands[number].step
    if op.name == "affine.apply":
        (result,) = read_map(op.attributes["map"])
        for sign in (1, -1):
            if number not in (result - loop_index(number) * sign).loops:
                return build.index(result.at([*map(Affine.of, firsts)])), step * sign
    is_wide_cast = op.name == "arith.index_cast" and str(op.result.type) in ("index", "i64")
    if op.name in ("arith.addi", "arith.subi") or is_wide_cast:
        is_subtracted = op.name == "arith.subi" and number == 1
        return create(op.name, firsts, [op.result.type]).result, -step if is_subtracted else step
    return None, 1


def load_together(space: Space, op: ir.Operation, operands: Sequence[Lanes]) -> ir.Value | None:
    """None unless a single index differs from lane to lane."""
    source, *indices = operands
    varying = [number for number, index in enumerate(indices) if index.loops]
    if op.name in SIZE_QUERIES or len(varying) != 1:
        return None
    buffer = to_buffer(source.value) if is_tensor(source.value) else source.value
    (dimension,), moving = varying, indices[varying[0]]
    if moving.start is not None:
        places = [Affine.of(index.start or index.value) for index in indices]
        places[dimension] += loop_index(moving.loops[0]) * moving.step
        return space.read(buffer, tuple(places)).value
    is_dense = dimension == len(indices) - 1 and layout_of(buffer.type)[0][-1] == 1
    is_fit = str(element_type(buffer.type)) in GATHERED_TYPES
    if is_dense and is_fit and shape_of(buffer.type)[-1]:
        return _gather(space, buffer, [index.value for index in indices[:-1]], moving)
    return None


def _gather(space: Space, buffer: ir.Value, row: list[ir.Value], moving: Lanes) -> ir.Value:
    """From a view of the row, so that an index past its end is still a fault."""
    sizes: list[build.Index] = [*[1] * len(row), Bounds().size(buffer, len(row))]
    view = build.subview(buffer, [*row, 0], sizes, dropped=range(len(row)))
    indices, maker = moving.value, defining_op(moving.value)
    if maker and maker.name == "arith.index_cast" and str(maker.operands[0].type).endswith("i32>"):
        indices = maker.operands[0]
    type_ = space.type_of(moving.loops, element_type(buffer.type))
    operands = [view, build.index(0), indices, space.mask(moving.loops), build.constant(0, type_)]
    return create("vector.gather", operands, [type_]).result
