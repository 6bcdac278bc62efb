"""Decides which loop runs across the lanes, and which loops cannot be vector dimensions."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from tilewright.errors import LimitRefusal, Refusal
from tilewright.ir.affine import Map, Quotient, Remainder
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import contraction, is_reorderable
from tilewright.ir.edit import walk
from tilewright.ir.maps import is_affine
from tilewright.ir.structured import Structured
from tilewright.ir.traits import DIVISIONS, LOOKUPS, is_arithmetic
from tilewright.ir.types import element_bytes, is_memref
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.tile import plan_tiling
from tilewright.schedule.steps.vectorize.branches import unsafe_load
from tilewright.settings import limits
from tilewright.strategy.steps import Tile
from tilewright.targets import Target

OTHER_BODY_OPS = LOOKUPS | {"linalg.index", "linalg.yield", "affine.apply", "cf.assert"}
OTHER_BODY_OPS |= {"scf.if", "scf.yield"}
# A tile of the largest size may have a body this long; a longer body needs a smaller tile.
OPS_PER_ELEMENT = 4
# What a division or a `math` op expands to, in ordinary ops.
LONG_OP = 32
MATMUL_LOOPS = "mnk"
# What it costs to add up one vector's lanes, in elementwise operations.
HORIZONTAL_COST = 8


@dataclass
class Plan:
    # The loop across the lanes. None if the op has no loop that can be.
    along: int | None
    # For each loop, the step of a real loop that stays around the vector ops; 0 for none.
    wrapped: list[int]
    # For each loop, the most iterations that the vector ops cover. None if it has no bound.
    widths: list[int | None]
    remarks: list[str] = field(default_factory=list)
    # Why a loop stays one.
    reasons: dict[int, str] = field(default_factory=dict)

    def wrap(self, loops: list[int], reason: str, step: int = 1) -> None:
        wide = [loop for loop in loops if (self.widths[loop] or math.inf) > step]
        for loop in wide:
            self.wrapped[loop] = self.widths[loop] = step
        if wide and reason:
            self.reasons.update(dict.fromkeys(wide, reason))
            self.remarks.append(f"loops {wide} stay loops around the vector ops, since {reason}")

    def is_wide(self, loop: int) -> bool:
        width = self.widths[loop]
        return width is None or width > 1

    def elements(self, loops: Iterable[int]) -> int:
        return math.prod(self.widths[loop] or 1 for loop in loops)


def plan_vectors(view: Structured, along: int | None, bounds: Bounds, target: Target) -> Plan:
    """Makes every check, and changes nothing."""
    _require_vector_body(view)
    require_independent(view, bounds)
    plan = Plan(None, [0] * view.loop_count, view.most_sizes(bounds))
    if not is_reorderable(view):
        plan.wrap(view.carried_loops, "the result depends on the order of the updates")
    _wrap_panels(view, plan)
    for results in view.maps:
        _wrap_irregular(plan, results)
    plan.along = _lane_loop(view, plan, along, target)
    for results in view.maps:
        _wrap_windows(plan, results)
    others = [loop for loop in view.loops if loop != plan.along]
    if any(op.name in LOOKUPS for op in walk(view.op)):
        plan.wrap(others, "the body loads by index, one lane at a time")
    _require_bounds(view, plan, target)
    _fit_limit(view, plan, target)
    plan_tiling(view, Tile(sizes=plan.wrapped), bounds)
    return plan


def _require_vector_body(view: Structured) -> None:
    if not view.outputs:
        raise Refusal("it has no output to write vectors to", "use `lower`")
    if load := unsafe_load(view):
        raise Refusal(
            f"under an scf.if, its body has a {load.name} from a buffer that may be empty",
            "give that buffer static sizes, or use `lower`",
        )
    for op in walk(view.op)[1:]:
        if not is_arithmetic(op.name) and op.name not in OTHER_BODY_OPS:
            raise Refusal(
                f"its body has a {op.name}, which has no vector form",
                "keep to `arith` and `math` ops and `scf.if`, or use `lower`",
            )
        if op.name == "affine.apply" and not is_affine(op.attributes["map"]):
            raise Refusal(
                "its body has an affine.apply that multiplies or divides by a symbol",
                "write that with `arith` ops, or use `lower`",
            )
        if any(str(value.type).startswith("vector") for value in (*op.operands, *op.results)):
            raise Refusal("its body works on vectors already", "use `lower`")


def _wrap_panels(view: Structured, plan: Plan) -> None:
    """A vector stays within one panel of each operand, or repeats an input's elements."""
    sizes = view.static_sizes()
    for loop in view.loops:
        indices = [
            result
            for number, results in enumerate(view.maps)
            for result in results
            if loop in result.loops
            if number >= len(view.inputs) or not _may_stretch(results, loop, sizes[loop])
        ]
        widths = [index.panel_width for index in indices if index.panel_width]
        if widths and (plan.widths[loop] or math.inf) > min(widths):
            all_widths = [it.panel_width for row in view.maps for it in row if loop in it.loops]
            plan.wrap([loop], "", step=_aligned(math.gcd(*widths), list(filter(None, all_widths))))


def _aligned(step: int, widths: list[int]) -> int:
    """A divisor of `step` whose tiles hold whole panels of each width, or lie within one."""
    while straddled := [width for width in widths if step % width and width % step]:
        step = math.gcd(step, *straddled)
    return step


def _may_stretch(results: Map, loop: int, size: int | None) -> bool:
    """Whether the loop only has a quotient, as for a scale that a run of elements shares."""
    (index, *others) = (result for result in results if loop in result.loops)
    width = index.panel_width if isinstance(index.atom, Quotient) and not others else None
    return width is not None and size is not None and size % width == 0


def _wrap_irregular(plan: Plan, results: Map) -> None:
    """A transfer moves along each dimension by one fixed step."""
    for result in results:
        if not result.panel_width and not result.is_linear:
            plan.wrap(sorted(result.loops), "an index along them does not move by a fixed step")
    linear = [loop for result in results if result.is_linear for loop in result.loops]
    plan.wrap(sorted({n for n in linear if linear.count(n) > 1}), "they walk along a diagonal")
    panelled = {loop for result in results if result.panel_width for loop in result.loops}
    remainders = [result for result in results if isinstance(result.atom, Remainder)]
    repeated = [n for n in panelled if linear.count(n) + sum(n in r.loops for r in remainders) > 1]
    plan.wrap(sorted(repeated), "they walk along a diagonal")


def _wrap_windows(plan: Plan, results: Map) -> None:
    """Of the loops that add up to one index, a single one can be a vector dimension."""
    for result in results:
        wide = sorted(filter(plan.is_wide, result.loops))
        if len(wide) > 1:
            kept = plan.along if plan.along in wide else wide[0]
            plan.wrap(
                [loop for loop in wide if loop != kept], "they slide a window over an operand"
            )


def _lane_loop(view: Structured, plan: Plan, along: int | None, target: Target) -> int | None:
    choices = [loop for loop in view.loops if plan.is_wide(loop)]
    if along is None:
        fallback = view.parallel_loops[-1] if view.parallel_loops else None
        return min(reversed(choices), key=lambda n: _cost(view, plan, n, target), default=fallback)
    if along >= view.loop_count:
        raise Refusal(
            f"`along` names loop {along}, but it has {view.loop_count} loops, numbered from 0",
            f"choose from {choices}, or leave `along` out",
        )
    if plan.wrapped[along] == 1:
        reason = f": {plan.reasons[along]}" if along in plan.reasons else ""
        raise Refusal(
            f"loop {along} cannot run across the lanes{reason}",
            f"choose from {choices}, or leave `along` out" if choices else "leave `along` out",
        )
    return along


def _cost(view: Structured, plan: Plan, lane: int, target: Target) -> float:
    """Roughly the instructions with this loop across the lanes."""
    lanes = target.vector_bytes // max(element_bytes(value.type) for value in view.outputs)
    cost = plan.elements(view.loops) / min(max(plan.widths[lane] or 1, 1), lanes)
    for number, operand in enumerate(view.operands):
        loops, is_output = view.loops_of(number), number >= len(view.inputs)
        if lane not in loops:
            cost += plan.elements(loops) * HORIZONTAL_COST * is_output
        elif is_memref(operand) and stride_along(view, number, lane) != 1:
            cost += plan.elements(loops) * (1 + is_output)
    is_bytes = contraction(view) is not None and element_bytes(view.inputs[0].type) == 1
    # Dot-product instructions need the lanes on a parallel loop.
    return cost * (HORIZONTAL_COST if is_bytes and lane in view.carried_loops else 1)


def _require_bounds(view: Structured, plan: Plan, target: Target) -> None:
    for loop, width in enumerate(plan.widths):
        if width is None:
            name = f" ({MATMUL_LOOPS[loop]})" if view.op.name == "linalg.matmul" else ""
            raise Refusal(
                f"loop {loop}{name} has no constant bound, so the vector's size is unknown",
                _tile_hint(view, target),
            )


def _fit_limit(view: Structured, plan: Plan, target: Target) -> None:
    """The code grows with the iteration space, which a reduction loop can stay outside of."""
    limit = limits().max_vector_elements
    largest = max(plan.elements(view.loops_of(number)) for number in range(len(view.maps)))
    for loop in view.carried_loops:
        if largest <= limit < plan.elements(view.loops) and loop != plan.along:
            plan.wrap([loop], "the whole tile would be too much code")
    if (size := max(largest, plan.elements(view.loops))) > limit:
        raise LimitRefusal(
            f"it needs vectors of {size} elements, past {limits().describe('max_vector_elements')}",
            _tile_hint(view, target),
        )
    names = [op.name for op in walk(view.op)[1:-1]]
    work = sum(LONG_OP if name in DIVISIONS or name.startswith("math.") else 1 for name in names)
    for loop in view.loops:
        if loop != plan.along and plan.elements(view.loops) * work > OPS_PER_ELEMENT * limit:
            plan.wrap([loop], "the whole tile would be too much code")


def _tile_hint(view: Structured, target: Target) -> str:
    rows, columns = target.register_tile
    sizes = [1] * view.loop_count
    for loop, size in zip(
        reversed(view.parallel_loops or view.loops), (columns, rows), strict=False
    ):
        sizes[loop] = size
    return f"tile it first, for example `tile: {{sizes: {sizes}}}`"
