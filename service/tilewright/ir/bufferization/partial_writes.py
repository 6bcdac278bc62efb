"""Ops that update part of a tensor, and that MLIR's bufferization takes to replace all of it.

It would give them a buffer without the other elements, so they get a copy to write to.
"""

from iree.compiler import ir

from tilewright.ir.edit import before, create, is_zero, made_by, operand_groups, segments, walk
from tilewright.ir.structured import Structured, structured
from tilewright.ir.traits import WRITE
from tilewright.ir.types import is_tensor, shape_of


def keep_unwritten_elements(function: ir.Operation) -> None:
    for op in [op for op in walk(function) if any(map(is_tensor, op.results))]:
        for number in _misjudged_outputs(op):
            target = op.operands[number]
            if not made_by(target, "tensor.empty"):
                with before(op):
                    op.operands[number] = copy_of(target).result


def copy_of(tensor: ir.Value) -> ir.Operation:
    counts = segments(0, 1, 0)
    return create("bufferization.alloc_tensor", [tensor], [tensor.type], operandSegmentSizes=counts)


def reaches_every_element(view: Structured, output: int) -> bool:
    sizes = zip(view.maps[output], shape_of(view.operands[output].type), strict=True)
    loops = [result.loop for result, size in sizes if size != 1]
    if None in loops or len(set(loops)) < len(loops):
        return False
    # If another loop has no trips, nothing is written.
    return all(size or loop in loops for loop, size in enumerate(view.static_sizes()))


def _misjudged_outputs(op: ir.Operation) -> list[int]:
    if op.name == WRITE:
        return [1] if _seems_whole(op) and not _is_whole(op) else []
    if (view := structured(op)) is None:
        return []
    return [number for number in view.unread_outputs() if not reaches_every_element(view, number)]


def _seems_whole(write: ir.Operation) -> bool:
    """MLIR pairs the sizes from the left, whatever the ranks, the map and the mask are."""
    (vector,), (target,), indices, _ = operand_groups(write)
    sizes = zip(shape_of(target.type), shape_of(vector.type), strict=False)
    is_long_enough = all(size is not None and size <= (lanes or 0) for size, lanes in sizes)
    return is_long_enough and all(map(is_zero, indices))


def _is_whole(write: ir.Operation) -> bool:
    _, _, indices, mask = operand_groups(write)
    order = ir.AffineMapAttr(write.attributes["permutation_map"]).value
    return not mask and order == ir.AffineMap.get_identity(len(indices), write.context)
