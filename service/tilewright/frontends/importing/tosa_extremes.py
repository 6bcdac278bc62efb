"""TOSA's maxima and minima of floats. The passes start at a finite number, and lose infinity."""

import math
from collections.abc import Sequence

import ml_dtypes
from iree.compiler import ir

from tilewright.frontends.expansion.scalars import (
    Values,
    apply,
    compare,
    extract,
    generated,
    resize,
    select,
)
from tilewright.ir import build, storage
from tilewright.ir.affine import loop_index, projection
from tilewright.ir.declared import any_dtype_of
from tilewright.ir.edit import before, body, integers, literal_of, terminator, walk
from tilewright.ir.structured import make_fill, make_generic
from tilewright.ir.tags import position
from tilewright.ir.types import element_type, is_float

EXTREMES = ("tosa.argmax", "tosa.max_pool2d", "tosa.reduce_max", "tosa.reduce_min")


def reduced(op: ir.Operation) -> ir.Value | None:
    if not is_float(op.result.type):
        return None
    sizes, axis = storage.sizes_of(op.operands[0]), _axis(op)
    others = [loop for loop in range(len(sizes)) if loop != axis]
    name, start = _combiner(op)
    maps = [projection(range(len(sizes))), projection(others)]
    starts = _filled([sizes[loop] for loop in others], start)
    extremes = make_generic(
        [op.operands[0]], [starts], maps, len(sizes), [axis], lambda both: [apply(name, *both)]
    ).result
    return _with_axis(extremes, axis)


def _with_axis(tensor: ir.Value, axis: int) -> ir.Value:
    """A new one, of size 1."""
    groups: list[list[build.Index]] = [[size] for size in storage.sizes_of(tensor)]
    if not groups:
        return generated([1], [element_type(tensor.type)], lambda _: [extract(tensor, [])])[0]
    if axis < len(groups):
        groups[axis].insert(0, 1)
    else:
        groups[-1].append(1)
    return storage.expand(tensor, groups)


def pooled(op: ir.Operation) -> ir.Value | None:
    if not is_float(op.result.type):
        return None
    kernel, stride, pad = (integers(op, name) for name in ("kernel", "stride", "pad"))
    name, start = _combiner(op)
    margins = [(0, 0), (pad[0], pad[1]), (pad[2], pad[3]), (0, 0)]
    batch, *sizes, channels = storage.sizes_of(op.operands[0])
    counts = [(sizes[n] + sum(margins[n + 1]) - kernel[n]) // stride[n] + 1 for n in (0, 1)]
    row, column = (loop_index(1 + n) * stride[n] + loop_index(4 + n) for n in (0, 1))
    maps = [(loop_index(0), row, column, loop_index(3)), projection([4, 5]), projection(range(4))]
    inputs = [storage.pad(op.operands[0], margins, start), storage.empty(kernel, start.type)]
    starts = _filled([batch, *counts, channels], start)
    return make_generic(
        inputs, [starts], maps, 6, [4, 5], lambda it: [apply(name, it[2], it[0])]
    ).result


def place_of_largest(op: ir.Operation) -> ir.Value | None:
    """The first such place. A NaN that is not ignored is the largest."""
    if not is_float(op.operands[0].type):
        return None
    sizes, axis = storage.sizes_of(op.operands[0]), _axis(op)
    others = [loop for loop in range(len(sizes)) if loop != axis]

    def step(elements: Values) -> Values:
        new, best, place = elements
        number = new if ignores_nan(op) else best
        is_better = apply("andi", compare("ugt", new, best), compare("ord", number, number))
        here = resize(build.linalg_index(axis), place.type)
        return [select(is_better, new, best), select(is_better, here, place)]

    firsts = _combiner(op)[1], build.constant(0, element_type(op.result.type))
    starts = [_filled([sizes[loop] for loop in others], first) for first in firsts]
    maps = [projection(range(len(sizes))), projection(others), projection(others)]
    return make_generic([op.operands[0]], starts, maps, len(sizes), [axis], step).results[1]


def start_at_infinity(source: ir.Module, lowered: ir.Module) -> None:
    """For the ops of `source` that were left to the passes, whose shapes they had to infer."""
    places = {position(op) for op in walk(source.operation) if op.name in EXTREMES}
    holders = [op for op in walk(lowered.operation) if op.name in ("linalg.fill", "tensor.pad")]
    with lowered.context:
        for op in (op for op in holders if position(op) in places):
            user = op if op.name == "linalg.fill" else terminator(body(op))
            start = literal_of(user.operands[0])
            if isinstance(start, ir.FloatAttr) and abs(start.value) == _largest(start.type):
                with before(op):
                    infinity = math.copysign(math.inf, start.value)
                    user.operands[0] = build.constant(infinity, start.type)


def _largest(type_: ir.Type) -> float:
    return float(ml_dtypes.finfo(any_dtype_of(type_)).max)  # type: ignore[no-untyped-call]


def _combiner(op: ir.Operation) -> tuple[str, ir.Value]:
    """The op of `arith`, and the number that changes nothing under it."""
    kind, neutral = ("min", math.inf) if op.name == "tosa.reduce_min" else ("max", -math.inf)
    name, neutral = (f"{kind}numf", math.nan) if ignores_nan(op) else (f"{kind}imumf", neutral)
    return name, build.constant(neutral, element_type(op.operands[0].type))


def ignores_nan(op: ir.Operation) -> bool:
    return "nan_mode" in op.attributes and "IGNORE" in str(op.attributes["nan_mode"])


def _axis(op: ir.Operation) -> int:
    return ir.IntegerAttr(op.attributes["axis"]).value


def _filled(sizes: Sequence[build.Index], number: ir.Value) -> ir.Value:
    return make_fill(number, storage.empty(sizes, number.type)).result
