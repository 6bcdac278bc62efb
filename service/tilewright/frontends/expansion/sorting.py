"""A stable sort of tensors along one dimension, as a bitonic network.

Each pass is one parallel op, in which every element looks at one partner.
"""

from collections.abc import Callable

from iree.compiler import ir

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.scalars import Values, apply, compare, extract, select
from tilewright.ir import build
from tilewright.ir.storage import cast, sizes_of
from tilewright.ir.types import element_type, is_float

# Whether the elements at one place come before those at another. For equal ones, either answer.
Order = Callable[[Values, Values], ir.Value]


def sort(tensors: Values, dimension: int, order: Order) -> Values:
    """After the sorted tensors comes, in i64, the place that each element had."""
    sizes, wide = sizes_of(tensors[0]), scalars.integer(64)
    length = build.index(sizes[dimension])
    places = scalars.generated(sizes, [wide], lambda at: [scalars.resize(at[dimension], wide)])
    elements = [element_type(tensor.type) for tensor in (*tensors, *places)]

    def exchange(carried: Values, flipped: ir.Value, at: Values) -> Values:
        own, partner = at[dimension], apply("xori", at[dimension], flipped)
        # A partner past the end counts as the largest, and so leaves this element alone.
        partner = select(compare("ult", partner, length), partner, own)
        there = [partner if n == dimension else index for n, index in enumerate(at)]
        mine, theirs = ([extract(tensor, place) for tensor in carried] for place in (at, there))
        ahead, behind = order(mine[:-1], theirs[:-1]), order(theirs[:-1], mine[:-1])
        is_first = select(compare("eq", ahead, behind), compare("slt", mine[-1], theirs[-1]), ahead)
        stays = compare("eq", is_first, compare("ult", own, partner))
        return [select(stays, *pair) for pair in zip(mine, theirs, strict=True)]

    def merge(stage: ir.Value, runs: Values) -> Values:
        def one_pass(number: ir.Value, carried: Values) -> Values:
            mirror = apply("subi", apply("shli", 2, stage), 1)
            distance = apply("shli", 1, apply("subi", stage, number))
            flipped = select(compare("eq", number, 0), mirror, distance)
            made = scalars.generated(sizes, elements, lambda at: exchange(carried, flipped, at))
            return [cast(new, old.type) for new, old in zip(made, carried, strict=True)]

        return scalars.loop(apply("addi", stage, 1), runs, one_pass)

    return scalars.loop(scalars.bit_length(sizes[dimension] - 1), [*tensors, *places], merge)


def by_first(*, descending: bool, signed: bool = True) -> Order:
    """NaN is larger than any number."""

    def order(left: Values, right: Values) -> ir.Value:
        low, high = (right[0], left[0]) if descending else (left[0], right[0])
        if is_float(low.type):
            return apply("ori", compare("ole", low, high), compare("uno", high, high))
        return compare("sle" if signed and str(low.type) != "i1" else "ule", low, high)

    return order
