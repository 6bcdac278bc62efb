"""The `generalize` step: a named op becomes a `linalg.generic`."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir.edit import before, copy_attributes, replace
from tilewright.ir.printing import MEMOIZED_MAPS
from tilewright.ir.structured import Structured, generic_like, require_structured
from tilewright.ir.tags import retag
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Generalize

# What a generic says by its maps and body. Any other attribute is the user's own.
INHERENT_ATTRIBUTES = frozenset(
    {
        *("operandSegmentSizes", "indexing_maps", "iterator_types", MEMOIZED_MAPS),
        *("cast", "kind", "strides", "dilations", "dimensions", "permutation"),
    }
)


def generalize(op: ir.Operation, step: Generalize, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    if op.name == "linalg.generic":
        context.remark("it is a linalg.generic already")
        retag(op, written_name=None)
        return [op]
    return [replace_by_generic(view, view.loops)]


def replace_by_generic(view: Structured, order: Sequence[int]) -> ir.Operation:
    """The generic's loop n is loop `order[n]` of the op."""
    with before(view.op):
        generic = generic_like(view, view.operands, view.maps, order)
    copy_attributes(view.op, generic, skip=INHERENT_ATTRIBUTES)
    replace(view.op, list(generic.results))
    return generic
