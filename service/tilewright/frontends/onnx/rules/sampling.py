"""Ops that read a tensor between its elements."""

import functools
import itertools
import math

import numpy as np
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.scalars import Values, apply, compare, convert, resize, select
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.frontends.onnx.rules.axes import requiring
from tilewright.ir import build
from tilewright.ir.storage import sizes_of
from tilewright.ir.types import element_type

# How far from a point each kind of interpolation reads.
REACH = {"nearest": 0, "linear": 1, "cubic": 2}
CUBIC_COEFFICIENT = -0.75
FARTHEST = 2.0**30
# What the passes know of `Resize`.
PLAIN_COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
ROUNDINGS = {
    "round_prefer_floor": ("Ceil", -0.5),
    "round_prefer_ceil": ("Floor", 0.5),
    "floor": ("Floor", 0),
    "ceil": ("Ceil", 0),
}


@rewrites("Resize")
def _resize(node: Node) -> list[str] | None:
    x, region = node.input(0), node.input(1)
    axes = [axis % node.rank(x) for axis in node.attributes.get("axes", range(node.rank(x)))]
    crops = node.text("coordinate_transformation_mode", "") == "tf_crop_and_resize"
    sizes, shape = ([size or 0 for size in node.shape(it)] for it in (x, node.result))
    # An axis with a constant scale of 1 stays as it is, so its size may be dynamic.
    given = None if crops or node.input(3) else node.array(node.input(2))
    changed = [axis for n, axis in enumerate(axes) if given is None or given[n] != 1]
    if not all(sizes[axis] and shape[axis] for axis in changed) or _is_plain(node, sizes, shape):
        return None
    if node.dtype(x).kind != "f" and node.text("mode", "nearest") != "nearest":
        return None
    scales = _scales(node, [sizes[axis] for axis in axes])
    outside = []
    for axis in changed:
        number = axes.index(axis)
        scale = node.op("Gather", scales, node.constant(number))
        numbers = (number, number + len(axes)) if crops else ()
        ends = [_double(node, node.op("Gather", region, node.constant(it))) for it in numbers]
        at = _coordinates(node, sizes[axis], shape[axis], scale, ends)
        x = _resampled(node, x, axis, (sizes[axis], shape[axis]), at, scale)
        if crops:
            last = node.constant(sizes[axis] - 1, float)
            beyond = node.op(
                "Or", node.op("Less", at, node.constant(0, float)), node.op("Greater", at, last)
            )
            outside.append(node.reshape(beyond, [-1] + [1] * (len(sizes) - 1 - axis)))
    for beyond in outside:
        fill = node.constant(node.attributes.get("extrapolation_value", 0), node.dtype(node.result))
        x = node.op("Where", beyond, fill, x)
    before, after = (node.constant([each[axis] for axis in axes], float) for each in (sizes, shape))
    error = node.op("Abs", node.op("Sub", node.op("Mul", scales, before), after))
    return [requiring(node, x, node.op("Less", error, node.constant(1, float)))]


def _is_plain(node: Node, sizes: list[int], shape: list[int]) -> bool:
    coordinates = node.text("coordinate_transformation_mode", "half_pixel")
    is_usual_nearest = (coordinates, node.text("nearest_mode", "")) == ("asymmetric", "floor")
    return (
        not any(map(node.attributes.get, ("antialias", "axes", "exclude_outside")))
        and node.text("mode", "") != "cubic"
        and (node.text("mode", "") == "linear" or is_usual_nearest)
        and node.text("keep_aspect_ratio_policy", "stretch") == "stretch"
        and coordinates in PLAIN_COORDINATES
        and sizes[:2] == shape[:2]
    )


def _double(node: Node, value: str) -> str:
    return node.cast(value, TensorProto.DOUBLE)


def _scales(node: Node, sizes: list[int]) -> str:
    if not node.input(3):
        return _double(node, node.input(2))
    ratios = node.op("Div", _double(node, node.input(3)), node.constant(sizes, float))
    policy = node.text("keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return ratios
    common = node.op("ReduceMin" if policy == "not_larger" else "ReduceMax", ratios)
    return node.op("Expand", common, node.constant([len(sizes)]))


def _coordinates(node: Node, size: int, count: int, scale: str, ends: list[str]) -> str:
    """Where each of the `count` new elements lies among the old ones."""
    op, number = node.op, functools.partial(node.constant, dtype=float)
    mode, places = node.text("coordinate_transformation_mode", "half_pixel"), np.arange(count)
    if ends:
        shares = number(places / (count - 1) if count > 1 else [0.5])
        spread = op("Add", ends[0], op("Mul", shares, op("Sub", ends[1], ends[0])))
        return op("Mul", spread, number(size - 1))
    if mode == "align_corners" or (mode == "pytorch_half_pixel" and count == 1):
        return number(places * (size - 1) / max(count - 1, 1))
    if mode == "asymmetric":
        return op("Div", number(places), scale)
    if mode == "half_pixel_symmetric":
        return op("Add", op("Div", number(places + 0.5 - count / 2), scale), number(size / 2 - 0.5))
    return op("Sub", op("Div", number(places + 0.5), scale), number(0.5))


def _resampled(node: Node, x: str, axis: int, lengths: tuple[int, int], at: str, scale: str) -> str:
    op, number = node.op, functools.partial(node.constant, dtype=float)
    mode, (size, count) = node.text("mode", "nearest"), lengths

    def clipped(places: str) -> str:
        return op("Clip", places, number(0), number(size - 1))

    if mode == "nearest":
        rounding, shift = ROUNDINGS[node.text("nearest_mode", "round_prefer_floor")]
        places = clipped(op(rounding, op("Add", at, number(shift))))
        return op("Gather", x, node.cast(places, TensorProto.INT64), axis=axis)
    widens = node.attributes.get("antialias")
    reach = math.ceil(REACH[mode] * max(size / (count - 0.5) if widens else 1, 1))
    column = node.reshape(at, [-1, 1])
    places = op("Add", op("Floor", column), number(np.arange(1 - reach, 1 + reach)))
    distances = op("Abs", op("Sub", places, column))
    weights = _weights(
        node, op("Mul", distances, op("Min", scale, number(1))) if widens else distances
    )
    if node.attributes.get("exclude_outside"):
        weights = op("Where", op("Equal", places, clipped(places)), weights, number(0))
    weights = op("Div", weights, op("ReduceSum", weights, node.constant([1])))
    taps = op("Gather", x, node.cast(clipped(places), TensorProto.INT64), axis=axis)
    factors = node.reshape(weights, [count, 2 * reach] + [1] * (node.rank(node.result) - 1 - axis))
    terms = op("Mul", taps, node.cast(factors, node.element(node.result)))
    return op("ReduceSum", terms, node.constant([axis + 1]), keepdims=0)


def _weights(node: Node, distances: str) -> str:
    op, number = node.op, functools.partial(node.constant, dtype=float)
    if node.text("mode", "") == "linear":
        return op("Relu", op("Sub", number(1), distances))
    near, far = (
        functools.reduce(
            lambda it, c: op("Add", op("Mul", it, distances), number(c)), rest, number(first)
        )
        for first, *rest in _cubics(node.attributes.get("cubic_coeff_a", CUBIC_COEFFICIENT))
    )
    far = op("Where", op("Less", distances, number(2)), far, number(0))
    return op("Where", op("Less", distances, number(1)), near, far)


def _cubics(a: float) -> tuple[list[float], list[float]]:
    """The polynomials for distances up to 1 and up to 2, from their highest powers."""
    return [a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a]


@rewrites("GridSample")
def _on_a_grid(node: Node) -> list[str] | None:
    x, grid = node.proto.input
    if node.dtype(x).kind != "f":
        return None
    mode = node.text("mode", "linear").removeprefix("bi")
    padding = node.text("padding_mode", "zeros")
    aligns = bool(node.attributes.get("align_corners"))

    def build_op(image: ir.Value, points: ir.Value) -> Values:
        sizes, rank = sizes_of(image), len(sizes_of(image))

        def element(at: Values) -> Values:
            taps = []
            for axis, size in enumerate(sizes[2:]):
                point = scalars.extract(points, [at[0], *at[2:], build.index(rank - 3 - axis)])
                length = resize(build.index(size), scalars.integer(64))
                own = _taps(_position(point, length, aligns), mode)
                taps.append([(*_padded(it, length, padding, aligns), weight) for it, weight in own])
            terms = [_term(image, at[:2], corner) for corner in itertools.product(*taps)]
            return [functools.reduce(functools.partial(apply, "addf"), terms)]

        shape = [*sizes[:2], *sizes_of(points)[1:-1]]
        return scalars.generated(shape, [element_type(image.type)], element)

    inputs = [x, node.cast(grid, node.element(x))]
    return node.linalg(build_op, inputs, (node.element(x), node.shape(node.result)))


def _position(point: ir.Value, length: ir.Value, aligns: bool) -> ir.Value:
    """-1 and 1 are the outer edges of the outermost elements, or else their centres."""
    size = convert("sitofp", apply("subi", length, aligns), point.type)
    twice = apply("subf", apply("mulf", apply("addf", point, 1), size), not aligns)
    return apply("minnumf", apply("maxnumf", apply("mulf", twice, 0.5), -FARTHEST), FARTHEST)


def _taps(position: ir.Value, mode: str) -> list[tuple[ir.Value, ir.Value]]:
    """The indices to read, with their weights."""
    base = apply("math.roundeven" if mode == "nearest" else "math.floor", position)
    index, rest = convert("fptosi", base, scalars.integer(64)), apply("subf", position, base)
    if mode == "nearest":
        return [(index, build.constant(1, position.type))]
    taps = []
    for step in range(1 - REACH[mode], 1 + REACH[mode]):
        distance = apply("math.absf", apply("subf", rest, step))
        first, *others = (
            [-1, 1] if mode == "linear" else _cubics(CUBIC_COEFFICIENT)[step not in (0, 1)]
        )
        weight = build.constant(first, position.type)
        for coefficient in others:
            weight = apply("addf", apply("mulf", weight, distance), coefficient)
        taps.append((apply("addi", index, step), weight))
    return taps


def _padded(index: ir.Value, length: ir.Value, padding: str, aligns: bool) -> Values:
    """An index that exists, and whether its element counts."""
    last = apply("subi", length, 1)
    if padding == "reflection":
        period = apply("maxsi", apply("muli", last if aligns else length, 2), 1)
        index = apply("remsi", apply("addi", apply("remsi", index, period), period), period)
        index = apply("minsi", index, apply("subi", apply("subi", period, index), not aligns))
    inside = apply("minsi", apply("maxsi", index, 0), last)
    counts = compare("eq", inside, index if padding == "zeros" else inside)
    return [resize(inside, ir.IndexType.get()), counts]


def _term(image: ir.Value, leading: Values, corner: tuple[tuple[ir.Value, ...], ...]) -> ir.Value:
    value = scalars.extract(image, [*leading, *(index for index, _, _ in corner)])
    for _, counts, weight in corner:
        value = select(counts, apply("mulf", value, weight), 0)
    return value


@rewrites("AffineGrid")
def _affine_grid(node: Node) -> list[str] | None:
    theta, size = node.proto.input
    if (shape := node.static_shape(node.result)) is None:
        return None
    batch, *lengths, count = shape
    op, aligns = node.op, node.attributes.get("align_corners")

    def column(number: int) -> str:
        picked = op("Gather", theta, node.constant(number), axis=2)
        return node.reshape(picked, [batch, *[1] * count, count])

    grid = column(count)
    for axis, length in enumerate(lengths):
        end = 1 if aligns else 1 - 1 / length
        places = np.linspace(-end, end, length).reshape([-1] + [1] * (count - axis))
        grid = op(
            "Add",
            grid,
            op("Mul", column(count - 1 - axis), node.constant(places, node.dtype(theta))),
        )
    given = op("Slice", size, node.constant([2]), node.constant([2 + count]))
    return [requiring(node, grid, op("Equal", given, node.constant(lengths)))]
