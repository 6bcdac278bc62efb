"""Takes back a promotion whose buffer the vector ops would read only once."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.analysis.alias import accesses, all_users, box, is_local, may_overlap, same_view
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import defining_op, erase, operations
from tilewright.ir.structured import Structured
from tilewright.ir.tags import tag_of
from tilewright.ir.traits import BOOKKEEPING
from tilewright.ir.types import is_memref


@dataclass(frozen=True)
class Promotion:
    original: ir.Value
    # The fill of the padding, the copy in and the copy out, where they exist.
    helpers: list[ir.Operation]


def forward_copies(view: Structured) -> list[int]:
    """Points the op at the original operands, and returns their numbers."""
    bounds = Bounds()
    found = {
        number: promotion
        for number, operand in enumerate(view.operands)
        if is_memref(operand) and (promotion := _promotion(view.op, operand, bounds))
    }
    helpers = [helper for promotion in found.values() for helper in promotion.helpers]
    operands = [found[n].original if n in found else old for n, old in enumerate(view.operands)]
    if not found or not _sizes_agree(view, operands, bounds):
        return []
    if _overlaps_output(view, operands, bounds) or _is_disturbed(view.op, found, helpers, bounds):
        return []
    for number, operand in enumerate(operands):
        view.op.operands[number] = operand
    for helper in helpers:
        erase(helper)
    return list(found)


def _promotion(op: ir.Operation, operand: ir.Value, bounds: Bounds) -> Promotion | None:
    """A marked copy stays, since a later step is going to ask for it."""
    buffer = root(operand)
    if not is_local(buffer):
        return None
    helpers = [user for user in all_users(buffer) if user.name not in BOOKKEEPING and user != op]
    tags = [tag_of(helper) for helper in helpers]
    if not all(tag.promotes and tag.marker is None for tag in tags):
        return None
    if any(helper.block != op.block for helper in helpers):
        return None
    copies = [helper for helper in helpers if helper.name != "linalg.fill"]
    if not copies or any(copy.name != "linalg.copy" for copy in copies):
        return None
    originals = [value for copy in copies for value in copy.operands if root(value) != buffer]
    if not all(same_view(original, originals[0], bounds) for original in originals):
        return None
    maker = defining_op(originals[0])
    is_visible = maker is None or maker.block != op.block or maker.is_before_in_block(op)
    is_whole = all(offset == 0 for offset in box(operand, bounds).offsets)
    return Promotion(originals[0], helpers) if is_visible and is_whole else None


def _sizes_agree(view: Structured, operands: list[ir.Value], bounds: Bounds) -> bool:
    """An op on padded tiles can go back to the real ones only for all its operands at once."""
    if not all(result.is_linear for results in view.maps for result in results):
        return False
    return all(
        len({bounds.size(operands[n], dimension) for n, dimension in view.dimensions_of(loop)}) == 1
        for loop in view.loops
    )


def _overlaps_output(view: Structured, operands: list[ir.Value], bounds: Bounds) -> bool:
    return any(
        is_memref(other) and may_overlap(other, operands[output], bounds)
        for output in range(len(view.inputs), len(operands))
        for other in operands[:output]
    )


def _is_disturbed(
    op: ir.Operation, found: dict[int, Promotion], helpers: list[ir.Operation], bounds: Bounds
) -> bool:
    """Whether another op touches an original between the first copy and the last."""
    ops = operations(op.block)
    places = [ops.index(member) for member in (op, *helpers)]
    between = [other for other in ops[min(places) : max(places)] if other not in (op, *helpers)]
    return any(
        may_overlap(access.buffer, promotion.original, bounds)
        for other in between
        for access in accesses(other)
        for promotion in found.values()
    )
