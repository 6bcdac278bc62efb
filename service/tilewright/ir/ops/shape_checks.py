"""Run-time checks that a structured op's operands fit together.

Slices hide a mismatch of dynamic sizes, so the checks go in before the op is transformed.
"""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, create
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import written_name


def assert_sizes_agree(op: ir.Operation) -> None:
    """Puts a `cf.assert` before the op for each dimension that is not proved to fit.

    Indices with `floordiv` or `mod` are not covered: check each access through them.
    """
    view, bounds = require_structured(op), Bounds()
    sizes = view.sizes(bounds)
    with before(op):
        for operand, results in enumerate(view.maps):
            for dimension, result in enumerate(results):
                extent = bounds.size(view.operands[operand], dimension)
                if condition := _fits(result, extent, sizes, bounds):
                    message = _complaint(view, operand, dimension)
                    create("cf.assert", [condition], msg=ir.StringAttr.get(message))


def _fits(result: Affine, extent: Affine, sizes: list[Affine], bounds: Bounds) -> ir.Value | None:
    """The condition to check; None if it is proved."""
    if result.loop is not None:
        size = sizes[result.loop]
        return None if bounds.equal(size, extent) else build.compare("eq", size, extent)
    if not result.is_linear:
        return None
    slopes = [(size, result.factor(Loop(loop))) for loop, size in enumerate(sizes)]
    first = result.at([size - 1 if slope < 0 else 0 for size, slope in slopes])
    last = result.at([size - 1 if slope > 0 else 0 for size, slope in slopes])
    if bounds.proves(first >= 0) and bounds.proves(last < extent):
        return None
    inside = build.compare("sge", first, 0), build.compare("slt", last, extent)
    condition = build.binary("arith.andi", *inside)
    for size in sizes:
        if not bounds.proves(size > 0):
            condition = build.binary("arith.ori", condition, build.compare("eq", size, 0))
    return condition


def _complaint(view: Structured, operand: int, dimension: int) -> str:
    name = written_name(view.op)
    return f"{name}: dimension {dimension} of operand {operand} does not fit the other sizes"
