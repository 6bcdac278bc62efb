"""Picks some of a handle's ops."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import has_own_loops
from tilewright.ir.structured import structured
from tilewright.schedule.scripts.extensions.call import Call, Found


def by_name(call: Call) -> Found:
    lists = [list(it) for it in call.params if isinstance(it, ir.ArrayAttr)]
    if len(lists) != 1 or not all(isinstance(it, ir.StringAttr) for it in lists[0]):
        raise Refusal("its parameter is not a list of names", 'give one like ["linalg.fill"]')
    names = {ir.StringAttr(it).value for it in lists[0]}
    return [op for op in call.targets if op.name in names]


def by_loop_count(call: Call) -> Found:
    least = call.number()
    return [op for op in call.targets if (view := structured(op)) and view.loop_count >= least]


def nth(call: Call) -> Found:
    """A negative number counts from the end."""
    number, count = call.number(), len(call.targets)
    if not -count <= number < count:
        raise Refusal(f"there is no op {number} among {count}", "count from 0")
    return [call.targets[number]]


def is_elementwise(op: ir.Operation) -> bool:
    if (view := structured(op)) is None or view.reduction_loops:
        return False
    is_plain = all(map(has_own_loops, view.maps))
    return is_plain and all(len(it) == view.loop_count for it in view.output_maps)


def is_reduction(op: ir.Operation) -> bool:
    view = structured(op)
    return bool(view and view.reduction_loops)
