"""Works out a step's `size(N)` for one op, and checks the sizes of the buffers that it makes."""

import math
from collections.abc import Collection

from iree.compiler import ir

from tilewright.errors import InputError, LimitRefusal, Refusal
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import body
from tilewright.ir.structured import require_structured
from tilewright.ir.traits import SERIAL_LOOPS
from tilewright.settings import passed_limit
from tilewright.strategy import Step
from tilewright.strategy.expressions import ExpressionError, Value, evaluate, parse
from tilewright.strategy.formulas import with_values
from tilewright.strategy.values import quote

WHEN = ("when",)


def loop_size(op: ir.Operation, number: int, bounds: Bounds) -> Affine:
    """A loop op has one size: its trips. Negative numbers count from the last loop."""
    if op.name == "linalg.softmax":
        sizes = bounds.sizes(op.operands[0])
    elif op.name in SERIAL_LOOPS and (span := bounds.progression(body(op).arguments[0])):
        sizes = [(span.stops[0] - span.start).ceildiv(span.step)] if span.step else []
    else:
        sizes = require_structured(op).sizes(bounds)
    if not -len(sizes) <= number < len(sizes):
        raise Refusal(
            f"`size({number})` names none of its {len(sizes)} loops",
            "count its loops from 0, or back from -1",
        )
    return sizes[number]


def value_for(text: str, op: ir.Operation) -> Value:
    """A tile that is smaller at an edge counts with its whole size."""
    bounds = Bounds()

    def most(number: int) -> float:
        size = bounds.most(loop_size(op, number, bounds))
        return math.inf if size is None else size

    try:
        return evaluate(parse(text), most)
    except ExpressionError as error:
        raise expression_refusal(text, error) from None


def expression_refusal(text: str, error: ExpressionError) -> Refusal:
    cause, _, hint = str(error).partition("\n")
    return Refusal(f"in {quote(text)}: {cause}", hint)


def is_on(step: Step, op: ir.Operation) -> bool:
    if WHEN not in step.formulas:
        return step.when
    return step_for(step, op, only=[WHEN]).when


def step_for(step: Step, op: ir.Operation, only: Collection[tuple[str]] | None = None) -> Step:
    """`specialize` works out its own condition, since it may be one for the run."""
    paths = [it for it in step.formulas if it != ("condition",)] if only is None else only
    if not paths:
        return step
    try:
        return with_values(step, {path: value_for(step.formulas[path], op) for path in paths})
    except InputError as error:
        cause = error.diagnostics[0].message.partition("\n")[0]
        raise Refusal(
            f"with its sizes, {cause}", "correct the expression, or add a `when`"
        ) from None


def require_room(what_takes: str, size: int, hint: str) -> None:
    """For a buffer of that many bytes."""
    if limit := passed_limit("max_buffer_bytes", size):
        raise LimitRefusal(f"{what_takes} {size} bytes, past {limit}", hint)
