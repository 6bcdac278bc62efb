"""How a structured op's loops move through the memory of its operands."""

from tilewright.ir.affine import Loop, Remainder
from tilewright.ir.structured import Structured
from tilewright.ir.types import is_memref, layout_of


def stride_along(view: Structured, operand: int, loop: int) -> int | None:
    """How many elements lie between neighbouring iterations of a loop; None if unknown."""
    if not is_memref(view.operands[operand]):
        return 0
    total = 0
    strides, _ = layout_of(view.operands[operand].type)
    for result, stride in zip(view.maps[operand], strides, strict=True):
        within_panel = isinstance(result.atom, Remainder) and loop in result.loops
        if factor := result.factor(Loop(loop)) + within_panel:
            if stride is None:
                return None
            total += factor * stride
    return total
