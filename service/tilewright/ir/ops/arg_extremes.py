"""An arg-max or arg-min, whose updates wait for each other, as reductions whose updates do not.

Nothing takes over from a NaN. So they find the first NaN, then the extreme before it, and then the
first place that holds it.
"""

import math
from collections.abc import Callable

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import projection
from tilewright.ir.edit import before, create, defining_op, operations, predicate_of, replace
from tilewright.ir.storage import Scratch, sizes_of, written
from tilewright.ir.structured import Structured, index_dimension, make_fill, make_generic
from tilewright.ir.tags import name_part

# For the op that keeps the extreme: when a term takes over, and the term that never does.
EXTREMES = {"arith.maximumf": ("ogt", -math.inf), "arith.minimumf": ("olt", math.inf)}
NOWHERE = 2**31 - 1


def extreme_of(view: Structured) -> str | None:
    """The op that keeps the extreme, if the outputs are it and its place along one loop."""
    if (len(view.inputs), len(view.outputs), len(view.carried_loops)) != (1, 2, 1):
        return None
    (loop,), (term, extreme, place) = view.carried_loops, view.arguments
    keeper, choice = map(defining_op, view.yielded)
    if not keeper or keeper.name not in EXTREMES or not choice or choice.name != "arith.select":
        return None
    test, cast = map(defining_op, list(choice.operands)[:2])
    if not test or test.name != "arith.cmpf" or not cast or cast.name != "arith.index_cast":
        return None
    index = defining_op(cast.operands[0])
    predicate = build.FLOAT_COMPARISONS[predicate_of(test)]
    is_plain = (
        set(operations(view.body)[:-1]) == {keeper, choice, test, cast, index}
        and set(keeper.operands) == {term, extreme}
        and (predicate, *test.operands) == (EXTREMES[keeper.name][0], term, extreme)
        and choice.operands[2] == place
        and view.maps[1] == view.maps[2]
        and all(result.loop is not None for result in view.maps[1])
        and 0 < (view.static_sizes()[loop] or 0) < NOWHERE
    )
    is_index = index is not None and index.name == "linalg.index" and index_dimension(index) == loop
    return keeper.name if is_plain and is_index else None


def decompose_arg_extreme(view: Structured, keeper: str) -> list[ir.Operation]:
    """Replaces the op, and returns its parts."""
    (takes_over, loser), (loop,) = EXTREMES[keeper], view.carried_loops
    number, integer = view.arguments[0].type, ir.IntegerType.get_signless(32)
    scratch, parts = Scratch(view.on_tensors), list[ir.Operation]()

    def reduce(
        name: str,
        combiner: str,
        start: ir.Value,
        known: list[ir.Value],
        term: Callable[..., ir.Value],
    ) -> ir.Value:
        def combine(values: list[ir.Value]) -> list[ir.Value]:
            place = create("arith.index_cast", [build.linalg_index(loop)], [integer]).result
            return [build.binary(combiner, term(place, *values[:-1]), values[-1])]

        fill = make_fill(start, scratch.new(sizes_of(view.outputs[0]), start.type))
        maps = [view.maps[0], *[view.maps[1]] * (len(known) + 1)]
        inputs = [*view.inputs, *known]
        op = make_generic(inputs, [written(fill)], maps, view.loop_count, [loop], combine)
        parts.extend([name_part(fill, f"{name}_fill"), name_part(op, name)])
        return written(op)

    def place_of_nan(place: ir.Value, term: ir.Value) -> ir.Value:
        return build.select(build.compare_floats("uno", term, term), place, nowhere)

    def term_before(place: ir.Value, term: ir.Value, end: ir.Value) -> ir.Value:
        return build.select(build.compare_integers("slt", place, end), term, worst)

    def place_of(place: ir.Value, term: ir.Value, best: ir.Value) -> ir.Value:
        return build.select(build.compare_floats("oeq", term, best), place, nowhere)

    def update(values: list[ir.Value]) -> list[ir.Value]:
        end, best, place, old_best, old_place = values
        is_whole = build.compare_integers("eq", end, nowhere)
        extreme = build.select(is_whole, best, build.constant(math.nan, number))
        index = create("arith.index_cast", [place], [ir.IndexType.get()]).result
        new_place = create("arith.index_cast", [index], [old_place.type]).result
        wins = build.compare_floats(takes_over, best, old_best)
        return [build.binary(keeper, extreme, old_best), build.select(wins, new_place, old_place)]

    with before(view.op):
        nowhere, worst = build.constant(NOWHERE, integer), build.constant(loser, number)
        end = reduce("nan", "arith.minsi", nowhere, [], place_of_nan)
        best = reduce("extreme", keeper, worst, [end], term_before)
        place = reduce("place", "arith.minsi", nowhere, [best], place_of)
        rank = len(view.maps[1])
        maps = [projection(range(rank))] * 5
        last = make_generic([end, best, place], view.outputs, maps, rank, [], update)
        scratch.release()
    replace(view.op, list(last.results))
    return [*parts, name_part(last, "update", of_whole=True)]
