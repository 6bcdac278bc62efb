"""Whether the iterations of a structured op may run in another order."""

import itertools
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.alias import accesses, box, may_overlap, same_view
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_reorderable
from tilewright.ir.edit import made_by, operations, walk
from tilewright.ir.structured import Structured
from tilewright.ir.types import is_memref, layout_of, shape_of

KEEP_ORDER = "`lower: {to: loops}` keeps the order of its iterations"


def require_independent(view: Structured, bounds: Bounds) -> None:
    """Refuses an op whose iterations depend on each other by more than updating an output."""
    _require_pure_body(view, bounds)
    if view.on_tensors:
        return
    first_output = len(view.inputs)
    for output in range(first_output, len(view.operands)):
        if _may_overlap_itself(view.operands[output], bounds):
            raise Refusal(
                f"the strides of operand {output} may give two of its elements one address",
                f"write to a dense buffer; {KEEP_ORDER}",
            )
        for other in range(output):
            if _interferes(view, other, output, bounds):
                raise Refusal(
                    f"operand {other} may overlap operand {output}, which the op writes",
                    f"write to a buffer of its own; {KEEP_ORDER}",
                )


def require_update_order(view: Structured, bounds: Bounds, order: Sequence[int]) -> None:
    """Refuses a nest, outermost loop first, that reorders updates which must stay in order.

    A loop that is split into tiles is listed twice.
    """
    if is_reorderable(view):
        return
    sizes = view.sizes(bounds)
    carried = [
        loop for loop in order if loop in view.carried_loops and not bounds.proves(sizes[loop] <= 1)
    ]
    for outer, inner in itertools.pairwise(carried):
        if outer > inner:
            raise Refusal(
                f"its result depends on the order of its updates, and loop {outer} "
                f"would run outside loop {inner}",
                f"keep loop {inner} wholly outside loop {outer}, for example by a tile size of 1",
            )


def _require_pure_body(view: Structured, bounds: Bounds) -> None:
    outputs = [output for output in view.outputs if is_memref(output)]
    for op in operations(view.body):
        for access in accesses(op):
            if access.writes or any(may_overlap(access.buffer, out, bounds) for out in outputs):
                raise Refusal(
                    f"its body has a {access.op.name}, which may touch what other iterations write",
                    KEEP_ORDER,
                )
        if any(nested.name == "vector.print" for nested in walk(op)):
            raise Refusal("its body prints", KEEP_ORDER)


def _interferes(view: Structured, other: int, output: int, bounds: Bounds) -> bool:
    left, right = view.operands[other], view.operands[output]
    is_input = other < len(view.inputs)
    if not is_memref(left) or (is_input and not view.is_read(other)):
        return False
    in_place = is_input and not view.carried_loops and view.maps[other] == view.maps[output]
    return may_overlap(left, right, bounds) and not (in_place and same_view(left, right, bounds))


def _may_overlap_itself(buffer: ir.Value, bounds: Bounds) -> bool:
    base = box(buffer, bounds).base
    strides, _ = layout_of(base.type)
    shape = shape_of(base.type)
    if None in strides or None in shape[1:]:
        return 0 in strides or made_by(base, "memref.reinterpret_cast") is not None
    reach = 0
    for stride, size in sorted(
        (abs(stride or 0), size or 2) for stride, size in zip(strides, shape, strict=True)
    ):
        if size > 1 and stride <= reach and 0 not in shape:
            return True
        reach += stride * (size - 1)
    return False
