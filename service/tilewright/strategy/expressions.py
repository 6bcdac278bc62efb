"""Arithmetic and comparisons in a strategy. Python parses them, and executes nothing."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from tilewright.strategy.values import LARGEST_PARAMETER, quote

Value = bool | int | float | str
# Gives the size of the matched op's loop with that number.
Sizes = Callable[[int], float]

MOST_CHARACTERS = 500
MOST_NODES = 200
SIZE = "size"
ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
COMPARISONS: dict[type[ast.AST], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
ROUNDINGS = {"ceil": math.ceil, "floor": math.floor}
EXTREMES = {"min": min, "max": max}
TRUTHS = {"true": True, "false": False}
GRAMMAR = (
    "use numbers, `$name`, `size(N)`, `+ - * / // %`, comparisons, `and`, `or`, `not`, "
    "`A if C else B`, `min`, `max`, `ceil` and `floor`"
)
_OTHER_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or, ast.Compare),
    *(ast.IfExp, ast.Name, ast.Load),
)


class ExpressionError(ValueError):
    """Its first line is the cause, and a second one the way out."""


class UnboundedError(ExpressionError):
    def __init__(self) -> None:
        super().__init__(
            "it depends on a size that only the run knows\n"
            "`specialize` picks at run time, and `min(size(0), 64)` bounds a number"
        )


def literal(value: Value) -> str:
    """A parameter's value as it stands in an expression."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return repr(value)
    return f"({value})" if value < 0 else str(value)


def parse(text: str) -> ast.expr:
    """Its parameters have been put in."""
    if len(text) > MOST_CHARACTERS:
        raise ExpressionError(f"it has more than {MOST_CHARACTERS} characters\nshorten it")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError):
        is_cut = text.count("(") != text.count(")")
        hint = "close its brackets; inside `[]` or `{}`, one with a comma needs quotes"
        raise ExpressionError(f"it is no expression\n{hint if is_cut else GRAMMAR}") from None
    nodes = list(ast.walk(tree))
    if len(nodes) > MOST_NODES:
        raise ExpressionError(f"it has more than {MOST_NODES} parts\nshorten it")
    if not all(map(_is_allowed, nodes)):
        raise ExpressionError(f"it has something that a strategy cannot compute\n{GRAMMAR}")
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, Value) and node.value != math.inf
    if isinstance(node, ast.Call):
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name in EXTREMES:
            return len(node.args) > 1
        return name in (SIZE, *ROUNDINGS) and len(node.args) == 1
    return isinstance(node, (*_OTHER_NODES, *ARITHMETIC, *COMPARISONS))


def function_of(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def uses_sizes(tree: ast.AST) -> bool:
    return any(function_of(node) == SIZE for node in ast.walk(tree))


def is_condition(tree: ast.expr) -> bool:
    if isinstance(tree, ast.UnaryOp):
        return isinstance(tree.op, ast.Not)
    return isinstance(tree, ast.Compare | ast.BoolOp)


def evaluate(tree: ast.expr, sizes: Sizes | None = None) -> Value:
    """A size without a bound may be infinite, which only `min` makes finite again."""
    try:
        value = _Evaluator(sizes).value(tree)
    except ZeroDivisionError:
        raise ExpressionError("it divides by zero\nguard it, as in `A if C else B`") from None
    if isinstance(value, float) and not math.isfinite(value):
        raise UnboundedError
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Evaluator:
    def __init__(self, sizes: Sizes | None) -> None:
        self.sizes = sizes

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value if isinstance(value, str) else _in_range(value)
            case ast.Name(word):
                return TRUTHS.get(word, word)
            case ast.BinOp(left, op, right):
                return _in_range(ARITHMETIC[type(op)](self.number(left), self.number(right)))
            case ast.UnaryOp(ast.USub(), operand):
                return -self.number(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return not self.truth(operand)
            case ast.BoolOp(op, values):
                return (all if isinstance(op, ast.And) else any)(map(self.truth, values))
            case ast.Compare(left, ops, rights):
                return all(map(self._compare, [left, *rights], ops, rights))
            case ast.IfExp(test, body, otherwise):
                return self.value(body if self.truth(test) else otherwise)
        assert isinstance(node, ast.Call)
        return self._call(function_of(node) or "", [self.number(it) for it in node.args])

    def number(self, node: ast.expr) -> Any:
        if isinstance(value := self.value(node), bool | str):
            is_name = isinstance(node, ast.Name) and isinstance(value, str)
            hint = f"write a parameter as `${value}`" if is_name else GRAMMAR
            raise ExpressionError(f"{quote(value)} is no number\n{hint}")
        return value

    def truth(self, node: ast.expr) -> bool:
        if not isinstance(value := self.value(node), bool):
            raise ExpressionError(
                f"{quote(value)} is neither true nor false\ncompare it, as `$M > 0`"
            )
        return value

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> bool:
        first, second = self.value(left), self.value(right)
        is_alike = isinstance(first, bool | str) and type(first) is type(second)
        if not (is_alike and isinstance(op, ast.Eq | ast.NotEq)):
            first, second = self.number(left), self.number(right)
            if not math.isfinite(first + second):
                raise UnboundedError
        return COMPARISONS[type(op)](first, second)

    def _call(self, name: str, arguments: list[Any]) -> Any:
        if name in EXTREMES:
            return math.nan if any(map(math.isnan, arguments)) else EXTREMES[name](arguments)
        [argument] = arguments
        if name in ROUNDINGS:
            return ROUNDINGS[name](argument) if math.isfinite(argument) else argument
        if self.sizes is None or not isinstance(argument, int):
            raise ExpressionError("`size` takes the number of a loop\nwrite for example `size(0)`")
        return self.sizes(argument)


def _in_range(value: Any) -> Any:
    if abs(value) > LARGEST_PARAMETER and abs(value) != math.inf:
        raise ExpressionError("a number in it needs more than 64 bits\nuse smaller ones")
    return value
