"""Replaces a product of bytes or of bf16 by a call that runs on AMX's tile registers."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import sum_of_products
from tilewright.ir.edit import before, create, enclosing_function, erase, operations
from tilewright.ir.ops.amx import ROUTINES, SIDE, Routine
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured
from tilewright.ir.tags import retag, tag_of
from tilewright.ir.types import element_type, is_memref, layout_of, shape_of
from tilewright.schedule.steps.lower.library import as_argument, declare
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.targets import Target

BY_EXTENSIONS = {
    ("arith.extsi", "arith.extsi"): "tilewright_amx_s8s8",
    ("arith.extsi", "arith.extui"): "tilewright_amx_s8u8",
    ("arith.extui", "arith.extsi"): "tilewright_amx_u8s8",
    ("arith.extui", "arith.extui"): "tilewright_amx_u8u8",
    ("arith.extf", "arith.extf"): "tilewright_amx_bf16",
}
# Two extensions, the product, the sum and the yield.
BODY_OPS = 5
OTHERWISE = "use `tile` and `vectorize`"


def lower_to_amx(view: Structured, target: Target) -> ir.Operation:
    if not target.has_amx:
        raise Refusal(f"{target.name} has no AMX", "`when: $host_amx` asks for it only where it is")
    name, bounds = _routine_for(view), Bounds()
    routine = ROUTINES[name]
    _require_layouts(view, routine)
    (k,) = view.carried_loops
    if bounds.multiple_of(view.sizes(bounds)[k]) % routine.group:
        multiples = [routine.group if loop == k else 0 for loop in view.loops]
        raise Refusal(
            f"AMX adds {routine.group} terms at once, and its sums may have some left over",
            f"start with `pad: {{multiples: {multiples}}}`",
        )
    require_independent(view, bounds)
    types = [ir.Type.parse(text) for text in routine.parameters]
    callee = declare(enclosing_function(view.op), name, types)
    assert_sizes_agree(view.op)
    with before(view.op):
        call = create("func.call", list(map(as_argument, view.operands, types)), callee=callee)
    retag(call, loops=tag_of(view.op).loops)
    erase(view.op)
    return call


def _routine_for(view: Structured) -> str:
    found = sum_of_products(view)
    types = [str(element_type(value.type)) for value in view.operands]
    if found and len(operations(view.body)) == BODY_OPS:
        left, right = map("".join, found.cast_names)
        name = BY_EXTENSIONS.get((left, right))
        if name and types == [ROUTINES[name].factor] * 2 + [ROUTINES[name].sum]:
            return name
    raise Refusal("AMX sums products of i8 extended to i32, or of bf16 extended to f32", OTHERWISE)


def _require_layouts(view: Structured, routine: Routine) -> None:
    a, b, c = view.maps
    loops = [result.loop for result in (*a, *c)]
    is_matmul = view.loop_count == 3 and len(a) == len(c) == 2 and a[0] == c[0]
    if not is_matmul or set(loops) != set(view.loops) or not all(map(is_memref, view.operands)):
        raise Refusal("it is no product of an m x k matrix into an m x n matrix", OTHERWISE)
    for number in (0, 2):
        if layout_of(view.operands[number].type)[0][1] != 1:
            hint = f"copy it first: `promote: {{operands: [{number}]}}`"
            raise Refusal(f"the rows of operand {number} are not known to be dense", hint)
    k, n, group = loop_index(a[1].loop or 0), loop_index(c[1].loop or 0), routine.group
    panels = view.operands[1].type
    if (
        b != (n // SIDE, k // group, n % SIDE, k % group)
        or list(shape_of(panels)[2:]) != [SIDE, group]
        or list(layout_of(panels)[0][1:]) != [SIDE * group, group, 1]
    ):
        raise Refusal(
            f"operand 1 is not in panels of {SIDE} columns, with {group} terms side by side",
            "`promote` it as the library's `amx-gemm` does",
        )
