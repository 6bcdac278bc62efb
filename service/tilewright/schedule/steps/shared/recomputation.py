"""What it costs to compute an op again, and the note for the advice where that is much."""

from iree.compiler import ir

from tilewright.ir.edit import enclosing_function, operations
from tilewright.ir.structured import Structured
from tilewright.ir.tags import position, retag, tag_of, with_name
from tilewright.ir.traits import is_long

# To store an element and load it again costs about as much as this many additions.
STORING_COST = 8
LONG_OP_COST = 8


def cost_of(view: Structured) -> int:
    """Of one iteration, in additions."""
    names = [op.name for op in operations(view.body)[:-1]]
    return sum(LONG_OP_COST if is_long(it) or it == "arith.divf" else 1 for it in names)


def note_recomputation(op: ir.Operation, times: float, hint: str) -> None:
    """On the function, since later steps replace the op."""
    function = enclosing_function(op)
    note = f"{with_name(op)} is computed {times:.3g} times over; {hint}", position(op)[0]
    retag(function, recomputations=(*tag_of(function).recomputations, note))
