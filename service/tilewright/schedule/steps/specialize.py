"""The `specialize` step: two versions of an op, of which its sizes pick one at run time."""

import ast
import functools
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, clone, erase, inside, terminator
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import name_part, retag
from tilewright.schedule.steps.shared.sizes import expression_refusal, loop_size
from tilewright.schedule.steps.shared.slicing import Window, slice_op
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy import expressions
from tilewright.strategy.expressions import SIZE, ExpressionError, function_of, uses_sizes
from tilewright.strategy.steps import Specialize
from tilewright.strategy.values import LARGEST_SIZE

PREDICATES: dict[type[ast.AST], str] = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "slt",
    ast.LtE: "sle",
    ast.Gt: "sgt",
    ast.GtE: "sge",
}
AT_RUN_TIME = "compare sums of sizes, as in `size(0) + size(1) > 64 and size(2) % 16 == 0`"


def specialize(op: ir.Operation, step: Specialize, context: StepContext) -> list[ir.Operation]:
    """Continues on the version for which the condition holds."""
    view, text = require_structured(op), step.formulas.get(("condition",))
    try:
        condition = _Reader(op).condition(expressions.parse(text)) if text else step.condition
    except ExpressionError as error:
        raise expression_refusal(text or "", error) from None
    if condition is True:
        return [op]
    if condition is False:
        retag(name_part(op, "else", of_whole=True), marker=step.else_mark)
        context.remark("the condition does not hold, so only the other version is left")
        return []
    assert_sizes_agree(op)
    with before(op):
        choice = build.if_else(_emit(condition), [], list, list)
    with inside(body(choice, 1)):
        retag(name_part(clone(op, {}), "else", of_whole=True), marker=step.else_mark)
    op.move_before(terminator(body(choice)))
    return [_with_known_sizes(view, condition)]


# A comparison of two sizes, or `and`, `or` or `not` of other conditions.
Condition = tuple[str, "tuple[Affine, Affine] | list[Condition]"]


class _Reader:
    """Decides at once what the types and the loops around the op tell."""

    def __init__(self, op: ir.Operation) -> None:
        self.op, self.bounds = op, Bounds()

    def condition(self, node: ast.expr) -> Condition | bool:
        match node:
            case _ if not uses_sizes(node) and isinstance(it := expressions.evaluate(node), bool):
                return it
            case ast.BoolOp(op, values):
                return _joined(isinstance(op, ast.And), list(map(self.condition, values)))
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.condition(operand)
                return not inner if isinstance(inner, bool) else ("not", [inner])
            case ast.Compare(left, ops, rights):
                return _joined(True, list(map(self._compare, [left, *rights], ops, rights)))
        raise Refusal(f"`{ast.unparse(node)}` is neither true nor false", AT_RUN_TIME)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Condition | bool:
        first, second = self._number(left), self._number(right)
        if not self.bounds.never_wraps(first, second):
            raise Refusal("a side of the comparison may need more than 64 bits", AT_RUN_TIME)
        least, most = self.bounds.range(first - second)
        if least is not None and most is not None:
            ends = {least, most, min(max(0, least), most)}
            answers = {expressions.COMPARISONS[type(op)](it, 0) for it in ends}
            if len(answers) == 1:
                return answers.pop()
        return PREDICATES[type(op)], (first, second)

    def _number(self, node: ast.expr) -> Affine:
        match node:
            case _ if not uses_sizes(node) and type(it := expressions.evaluate(node)) is int:
                return Affine.of(it)
            case ast.Call(args=[loop]) if function_of(node) == SIZE:
                if (number := self._number(loop).constant) is not None:
                    return loop_size(self.op, number, self.bounds)
            case ast.BinOp(left, op, right):
                if (found := _combined(self._number(left), op, self._number(right))) is not None:
                    return found
        raise Refusal(f"`{ast.unparse(node)}` cannot be worked out at run time", AT_RUN_TIME)


def _combined(left: Affine, op: ast.operator, right: Affine) -> Affine | None:
    match op:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if left.constant is not None:
            return right * left.constant
        case ast.Mult() if right.constant is not None:
            return left * right.constant
        case ast.FloorDiv() | ast.Mod() if 0 < (right.constant or 0) <= LARGEST_SIZE:
            return left % right.offset if isinstance(op, ast.Mod) else left // right.offset
    return None


def _joined(needs_all: bool, parts: list[Condition | bool]) -> Condition | bool:
    if any(part is (not needs_all) for part in parts):
        return not needs_all
    open_parts = [part for part in parts if not isinstance(part, bool)]
    return ("andi" if needs_all else "ori", open_parts) if open_parts else needs_all


def _emit(condition: Condition) -> ir.Value:
    kind, parts = condition
    if isinstance(parts, tuple):
        return build.compare(kind, *parts)
    values = list(map(_emit, parts))
    if kind == "not":
        return build.binary("arith.xori", values[0], build.constant(1, values[0].type))
    return functools.reduce(functools.partial(build.binary, f"arith.{kind}"), values)


def _facts(condition: Condition) -> Iterator[tuple[str, Affine, int]]:
    """The comparisons with a number that all hold if the condition does."""
    kind, parts = condition
    if isinstance(parts, list):
        yield from (fact for part in parts if kind == "andi" for fact in _facts(part))
    elif (number := parts[1].constant) is not None:
        yield kind, parts[0], number
    elif (number := parts[0].constant) is not None:
        yield kind.translate(str.maketrans("lg", "gl")), parts[1], number


def _with_known_sizes(view: Structured, condition: Condition) -> ir.Operation:
    """On slices that are the whole operands, but whose sizes show what the condition says."""
    bounds = Bounds()
    own = view.sizes(bounds)
    with before(view.op):
        sizes = [_narrowed(size, list(_facts(condition))) for size in own]
        # A sum of indices has no valid slice if one of its loops is empty.
        if sizes == own or not view.has_plain_indices:
            return view.op
        op = slice_op(view, Window([Affine.of(0)] * len(own), sizes), bounds)
    erase(view.op)
    return op


def _narrowed(size: Affine, facts: list[tuple[str, Affine, int]]) -> Affine:
    narrowed = size
    for kind, subject, number in facts if size.constant is None else ():
        divisor = getattr(subject.atom, "divisor", 0)
        if subject == size and kind == "eq" and number > 0:
            return Affine.of(number)
        if subject == size and kind in ("slt", "sle") and number > 1:
            narrowed = Affine.of(build.minimum(narrowed, number - (kind == "slt")))
        elif divisor and subject == size % divisor and (kind, number) == ("eq", 0):
            narrowed = narrowed // divisor * divisor
    return narrowed
