"""Scatters and scans on tensors, for every dialect that has such ops."""

import functools
from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.scalars import Values, apply, compare, extract, select
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, loop_index, projection
from tilewright.ir.storage import sizes_of
from tilewright.ir.structured import make_generic

# Takes the new or earlier element first.
Combiner = Callable[[ir.Value, ir.Value], ir.Value]
# The op of `arith`, by NumPy's kind of the elements: floats, signed, unsigned and flags.
IN_ARITH = {
    "add": {"f": "addf", "i": "addi", "u": "addi", "b": "ori"},
    "sub": {"f": "subf", "i": "subi", "u": "subi"},
    "mul": {"f": "mulf", "i": "muli", "u": "muli", "b": "andi"},
    "max": {"f": "maximumf", "i": "maxsi", "u": "maxui", "b": "ori"},
    "min": {"f": "minimumf", "i": "minsi", "u": "minui", "b": "andi"},
    **{name: dict.fromkeys("iub", f"{name}i") for name in ("and", "or", "xor")},
}


def scatter(
    updates: ir.Value,
    original: ir.Value,
    window: Sequence[int],
    start_of: Callable[[Values], Values],
    combine: Combiner,
    *,
    drops_outside: bool = False,
) -> ir.Value:
    """Slice by slice and in order, since places may repeat.

    The last dimensions of `updates` run along the `window` dimensions of `original`. For an index
    into the others, `start_of` gives the place of that slice.
    """
    sizes, whole = sizes_of(updates), sizes_of(original)
    depth, rank = len(sizes) - len(window), len(whole)
    along = dict(zip(window, sizes[depth:], strict=True))
    part = [along.get(dimension, Affine.of(1)) for dimension in range(rank)]
    maps = [(*[Affine.of(0)] * depth, *map(loop_index, window)), projection(range(rank))]

    def update(point: Values, tensor: ir.Value) -> ir.Value:
        start, fits = start_of(point), []
        if drops_outside:
            lasts = [build.index(size - own) for size, own in zip(whole, part, strict=True)]
            fits = [compare("ule", *pair) for pair in zip(start, lasts, strict=True)]
            start = [select(fit, first, 0) for fit, first in zip(fits, start, strict=True)]

        def element(both: Values) -> Values:
            new = combine(*both)
            return [functools.reduce(lambda it, fit: select(fit, it, both[1]), fits, new)]

        new = storage.part(updates, [*point, *[0] * len(window)], [*[1] * depth, *sizes[depth:]])
        old = storage.part(tensor, start, part)
        return storage.insert(
            make_generic([new], [old], maps, rank, [], element).result, tensor, start
        )

    def nest(point: Values, tensor: ir.Value) -> ir.Value:
        if len(point) == depth:
            return update(point, tensor)
        if sizes[len(point)] == 1:
            return nest([*point, build.index(0)], tensor)
        trips = build.index(sizes[len(point)])
        return scalars.loop(trips, [tensor], lambda n, it: [nest([*point, n], it[0])])[0]

    return nest([], original)


def scan(values: ir.Value, dimension: int, combine: Combiner) -> ir.Value:
    """Inclusive. Each pass combines elements that are twice as far apart, and carries no loop."""
    sizes = sizes_of(values)
    rank, element = len(sizes), ir.ShapedType(values.type).element_type

    def one_pass(tensor: ir.Value, distance: ir.Value) -> ir.Value:
        def combined(elements: Values) -> Values:
            at = scalars.indices(rank)
            has_partner = compare("sge", at[dimension], distance)
            at[dimension] = apply("maxsi", apply("subi", at[dimension], distance), 0)
            return [select(has_partner, combine(extract(tensor, at), elements[0]), elements[0])]

        output, maps = storage.empty(sizes, element), [projection(range(rank))] * 2
        made = make_generic([tensor], [output], maps, rank, [], combined)
        return storage.cast(made.result, values.type)

    if (size := sizes[dimension].constant) is None:
        passes = scalars.bit_length(sizes[dimension] - 1)
        return scalars.loop(passes, [values], lambda n, it: [one_pass(it[0], apply("shli", 1, n))])[
            0
        ]
    for power in range(max(size - 1, 0).bit_length()):
        values = one_pass(values, build.index(2**power))
    return values
