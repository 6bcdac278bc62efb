"""The passes write `maximum`, `minimum`, `clamp` and `argmax` as choices that lose a NaN."""

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.edit import (
    before,
    body,
    defining_op,
    erase,
    operations,
    predicate_of,
    replace,
    users,
    walk,
)

# By the predicate, and by whether its first operand is chosen when it holds.
EXTREMES = {
    ("ogt", True): "arith.maximumf",
    ("olt", True): "arith.minimumf",
    ("ult", False): "arith.maximumf",
    ("ugt", False): "arith.minimumf",
}


def keep_nan(module: ir.Module) -> None:
    """A model's own comparison and choice are two ops, and so not in one body yet."""
    with module.context:
        for choice in [op for op in walk(module.operation) if op.name == "arith.select"]:
            condition, *values = choice.operands
            test, holder = defining_op(condition), choice.parent
            is_in_body = holder is not None and holder.name == "linalg.generic"
            if test is None or test.name != "arith.cmpf" or test.parent != holder or not is_in_body:
                continue
            predicate = build.FLOAT_COMPARISONS[predicate_of(test)]
            name = EXTREMES.get((predicate, values[0] == test.operands[0]))
            if name and set(values) == set(test.operands) and len(users(condition)) == 1:
                with before(choice):
                    replace(choice, [build.binary(name, *test.operands)])
                erase(test)


def find_nan(module: ir.Module) -> None:
    """In PyTorch, the place of a maximum or a minimum is that of the first NaN."""
    with module.context:
        for op in [op for op in walk(module.operation) if op.name == "linalg.generic"]:
            if len(op.results) != 2:
                continue
            extreme, choice = map(defining_op, operations(body(op))[-1].operands)
            if extreme is None or extreme.name not in EXTREMES.values():
                continue
            if choice is None or choice.name != "arith.select":
                continue
            new, best = body(op).arguments[0], body(op).arguments[1]
            with before(choice):
                is_nan = build.compare_floats("uno", new, new)
                is_first = build.binary(
                    "arith.andi", is_nan, build.compare_floats("ord", best, best)
                )
                choice.operands[0] = build.binary("arith.ori", choice.operands[0], is_first)
