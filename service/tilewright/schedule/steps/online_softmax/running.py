"""A softmax and the product after it, over one block of keys after the other.

The sums are always those of a true softmax over the keys so far, so they cannot overflow where
the original does not.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection
from tilewright.ir.edit import (
    body,
    create,
    defining_op,
    inside,
    literal_of,
    operations,
    predicate_of,
)
from tilewright.ir.ops.attention import Attention, source_of
from tilewright.ir.ops.softmax import shifted_exp
from tilewright.ir.structured import Structured, make_fill, make_generic
from tilewright.ir.tags import name_part, source_location
from tilewright.ir.types import element_type
from tilewright.schedule.steps.online_softmax.tiles import Operand, Rows, Tiles, filler_of

ROW, SCORE = projection([0]), projection([1, 0])


class State(NamedTuple):
    """For each row: the largest score, the sum of powers below it, and the product's sums."""

    largest: ir.Value
    total: ir.Value
    sums: ir.Value


class RunningSums:
    def __init__(self, found: Attention, rows: Rows) -> None:
        self._found, self._rows = found, rows
        self._element = element_type(found.softmax.view.outputs[0].type)
        self.products: list[ir.Operation] = []
        tiles = Tiles(found, rows, Affine.of(0), found.keys)
        self._loops = tiles.loops(found.product)
        # Not minus infinity, from which a block of masked keys would make NaN.
        lowest = float(np.finfo(f"float{ir.FloatType(self._element).width}").min)
        self._state = State(
            self._filled(lowest, rows.new([], self._element)),
            self._filled(0, rows.new([], self._element)),
            self._filled(0, tiles.new_output(self._loops)),
        )

    def add_blocks(self, keys: int) -> None:
        last = (self._found.keys - 1) // keys * keys
        if last:
            loop = build.carrying_loop(0, last, keys, self._state)
            first, *carried = body(loop).arguments
            with inside(body(loop)):
                create("scf.yield", self._add(State(*carried), Affine.of(first), keys))
            self._state = State(*loop.results)
        self._state = self._add(self._state, Affine.of(last), self._found.keys - last)

    def store(self, whole: ir.Value) -> None:
        view, loops = self._found.product.view, self._loops
        offsets, sizes, indices = loops.slice_of(len(view.inputs))
        start = storage.part(whole, offsets, sizes, kept=list(indices))
        order = [index.loop for index in indices.values()]
        own = projection(order.index(index.loop) for index in loops.tile_map(len(view.inputs)))
        maps, rank = [own, projection(range(len(order)))], len(order)
        filler = filler_of(view.outputs[0])

        def add(terms: list[ir.Value]) -> list[ir.Value]:
            return [build.binary("arith.addf", terms[0], filler or terms[1])]

        total = make_generic([self._state.sums], [start], maps, rank, [], add)
        storage.insert_in_parallel(name_part(total, "store").result, whole, offsets, sizes)

    def _add(self, state: State, first: Affine, count: int) -> State:
        found, tiles = self._found, Tiles(self._found, self._rows, first, count)
        scores = tiles.read(tiles.loops(found.softmax), 0)
        is_last = first.constant is not None
        with source_location(found.softmax.view.op):
            before = (state.largest, ROW)
            start = state.largest if first == 0 else self._rowwise("old_max", _same, before)
            largest = self._reduce("max", "arith.maxnumf", scores, start)
            powers = self._pointwise("exp", shifted_exp, count, scores, (largest, ROW))
            earlier = state.total
            if first != 0:
                known = [before, (largest, ROW), (state.total, ROW)]
                earlier = self._rowwise("old_sum", _faded, *known)
            start = earlier if first == 0 else self._rowwise("old_sum", _same, (earlier, ROW))
            total = self._reduce("sum", "arith.addf", (powers, SCORE), start)
            inverse = _reciprocal if is_last else _reciprocal_or_zero
            factor = (self._rowwise("inverse", inverse, (total, ROW)), ROW)
            weights = self._pointwise(
                "divide", _product, count, (powers, SCORE), factor, into=powers
            )
            sums = state.sums if first == 0 else self._rescaled(state.sums, earlier, factor[0])
        tiles.made[found.softmax.view.op.result] = weights
        sums = tiles.compute(tiles.loops(found.product), sums)
        self.products += tiles.products
        return State(largest, total, sums)

    def _rescaled(self, sums: ir.Value, earlier: ir.Value, factor: ir.Value) -> ir.Value:
        rank = ir.ShapedType(sums.type).rank
        row, each = projection([rank - 1]), projection(range(rank))

        def scale(values: list[ir.Value]) -> list[ir.Value]:
            share = _product(*values[:2])
            if self._found.after_softmax:
                share = _unless("uno", share, share, share)
            return [_product(values[2], share)]

        op = make_generic([earlier, factor], [sums], [row, row, each], rank, [], scale)
        return name_part(op, "rescale").result

    def _filled(self, number: float, tensor: ir.Value) -> ir.Value:
        return name_part(make_fill(build.constant(number, self._element), tensor), "fill").result

    def _reduce(self, name: str, combiner: str, terms: Operand, start: ir.Value) -> ir.Value:
        def combine(values: list[ir.Value]) -> list[ir.Value]:
            return [build.binary(combiner, *values)]

        op = make_generic([terms[0]], [start], [terms[1], ROW], 2, [1], combine)
        return name_part(op, name, of_whole=True).result

    def _pointwise(
        self,
        name: str,
        formula: Callable[..., ir.Value],
        keys: int | None,
        *operands: Operand,
        into: ir.Value | None = None,
    ) -> ir.Value:
        """Gives a tile of scores, or without `keys` a value for each row."""
        values, maps = zip(*operands, strict=True)
        output = into or self._rows.new([] if keys is None else [keys], self._element)
        own = ROW if keys is None else SCORE
        op = make_generic(
            values, [output], [*maps, own], len(own), [], lambda given: [formula(*given[:-1])]
        )
        return name_part(op, name, of_whole=True).result

    def _rowwise(self, name: str, formula: Callable[..., ir.Value], *operands: Operand) -> ir.Value:
        return self._pointwise(name, formula, None, *operands)


def is_nan_guard(view: Structured) -> bool:
    """Whether it gives 0 for NaN and leaves all else, as exporters do for rows that are masked."""
    inner = [op for op in operations(view.body)[:-1] if op.name != "arith.constant"]
    if [op.name for op in inner] != ["arith.cmpf", "arith.select"] or view.index_ops():
        return False
    operands = dict(zip(view.arguments, view.operands, strict=True))
    test, choice = inner
    condition, zero, weight = (operands.get(value, value) for value in choice.operands)
    predicate = build.FLOAT_COMPARISONS[predicate_of(test)]
    maker = defining_op(source_of(weight))
    return (
        predicate in ("une", "uno")
        and {operands.get(value) for value in test.operands} == {weight}
        and (condition, view.yielded) == (test.result, [choice.result])
        and maker is not None
        and maker.name == "linalg.softmax"
        and _is_zero(zero)
    )


def _is_zero(value: ir.Value) -> bool:
    number = literal_of(value)
    if isinstance(number, ir.DenseElementsAttr) and number.is_splat:
        number = number.get_splat_value()
    return isinstance(number, ir.FloatAttr) and number.value == 0


def _same(value: ir.Value) -> ir.Value:
    return value


def _product(left: ir.Value, right: ir.Value) -> ir.Value:
    return build.binary("arith.mulf", left, right)


def _faded(before: ir.Value, largest: ir.Value, total: ir.Value) -> ir.Value:
    return _product(total, shifted_exp(before, largest))


def _reciprocal(total: ir.Value) -> ir.Value:
    return build.binary("arith.divf", build.constant(1, total.type), total)


def _reciprocal_or_zero(total: ir.Value) -> ir.Value:
    """A row whose keys are all masked so far may still have others."""
    return _unless("oeq", total, build.constant(0, total.type), _reciprocal(total))


def _unless(predicate: str, left: ir.Value, right: ir.Value, value: ir.Value) -> ir.Value:
    """The value, or 0 where the comparison holds."""
    holds = build.compare_floats(predicate, left, right)
    return build.select(holds, build.constant(0, value.type), value)
