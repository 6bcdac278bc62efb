"""Products of bytes, summed in i32. Zero points become sums of rows and columns beside them."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion.scalars import apply, integer, resize
from tilewright.frontends.onnx.nodes import Node, Shape, rewrites
from tilewright.frontends.onnx.rules.windows import explicit_pads, per_axis
from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, Map, loop_index, projection
from tilewright.ir.storage import empty, sizes_of
from tilewright.ir.structured import make_fill, make_generic

# A tensor of bytes, and the element of it that each point of the loops reads.
Factor = tuple[str, Map]


@rewrites("MatMulInteger")
def _product(node: Node) -> list[str]:
    a, b, a_point, b_point = map(node.input, range(4))
    shape = node.shape(node.result)
    has_rows, has_columns = node.rank(a) > 1, node.rank(b) > 1
    batch, inner = len(shape) - has_rows - has_columns, loop_index(len(shape))
    row, column = [loop_index(batch)] * has_rows, [loop_index(len(shape) - 1)] * has_columns
    left = a, (*_broadcast(node.shape(a)[:-2], shape[:batch]), *row, inner)
    right = b, (*_broadcast(node.shape(b)[:-2], shape[:batch]), inner, *column)
    terms = node.cast(node.op("Gather", node.op("Shape", a), node.constant(-1)), TensorProto.INT32)
    points = _point(node, a_point, has_rows * has_columns), _point(node, b_point, 0)
    return [_centered_sums(node, (left, right), points, terms, shape)]


def _broadcast(own: Shape, shape: Shape) -> list[Affine]:
    pairs = enumerate(own, len(shape) - len(own))
    return [Affine.of(0) if size == 1 and shape[n] != 1 else loop_index(n) for n, size in pairs]


@rewrites("ConvInteger")
def _convolution(node: Node) -> list[str] | None:
    x, w, x_point, w_point = map(node.input, range(4))
    filters, shape = node.static_shape(w), node.shape(node.result)
    pads = explicit_pads(node, filters[2:]) if filters else None
    if filters is None or pads is None:
        return None
    count, groups = len(filters) - 2, node.attributes.get("group", 1)
    if any(pads):
        fill = node.reshape(x_point, []) if x_point else ""
        x = node.op("Pad", x, node.constant([0, 0, *pads[:count], 0, 0, *pads[count:]]), fill)
    channels = [groups, filters[0] // groups] if groups > 1 else filters[:1]
    rank = 1 + len(channels) + count
    batch, *loops = projection(range(rank + 1 + count))
    group = loops[: len(channels) - 1]
    own = loops[len(channels) - 1]
    places = loops[len(channels) :]
    channel, window = places[count], places[count + 1 :]
    steps = zip(
        places, per_axis(node, "strides"), window, per_axis(node, "dilations"), strict=False
    )
    reached = [place * stride + tap * dilation for place, stride, tap, dilation in steps]
    if groups > 1:
        x = _regrouped(node, x, 1, [groups, filters[1]])
        w = node.reshape(w, [*channels, *filters[1:]])
    factors = (x, (batch, *group, channel, *reached)), (w, (*group, own, channel, *window))
    weights_point = _point(node, w_point, 0)
    if weights_point and node.shape(w_point) not in ([], [1]):
        weights_point = node.reshape(weights_point, channels + [1] * count)
    sums = _centered_sums(
        node,
        factors,
        (_point(node, x_point, 0), weights_point),
        node.constant(math.prod(filters[1:]), np.int32),
        [shape[0], *channels, *shape[2:]],
    )
    return [_regrouped(node, sums, 2, filters[:1]) if groups > 1 else sums]


def _regrouped(node: Node, value: str, count: int, sizes: list[int]) -> str:
    """With these sizes in place of so many after the batch."""
    batch, rest = node.op("Shape", value, end=1), node.op("Shape", value, start=1 + count)
    return node.op("Reshape", value, node.op("Concat", batch, node.constant(sizes), rest, axis=0))


def _point(node: Node, point: str, later_axes: int) -> str | None:
    """In i32, and in a shape that broadcasts. None if it is known to be zero."""
    if not point or ((array := node.array(point)) is not None and not array.any()):
        return None
    wide = node.cast(point, TensorProto.INT32)
    if node.shape(point) in ([], [1]):
        return node.reshape(wide, [])
    is_by_row = later_axes and node.rank(point) == 1
    return node.op("Unsqueeze", wide, node.constant([1])) if is_by_row else wide


def _centered_sums(
    node: Node,
    factors: tuple[Factor, Factor],
    points: tuple[str | None, str | None],
    terms: str,
    shape: Shape,
) -> str:
    """The sum of (a - p)(b - q) is that of ab, less p times that of (b - q), less q times a's."""
    (left, right), (p, q) = factors, points
    signs = [node.dtype(node.input(number)).kind == "i" for number in (0, 1)]
    total = _sums(node, factors, signs, shape, [])
    if p:
        columns = _sums(node, [right], signs[1:], shape, [left])
        columns = node.op("Sub", columns, node.op("Mul", q, terms)) if q else columns
        total = node.op("Sub", total, node.op("Mul", p, columns))
    if q:
        total = node.op("Sub", total, node.op("Mul", q, _sums(node, [left], signs, shape, [right])))
    return total


def _sums(
    node: Node, factors: Sequence[Factor], signs: list[bool], shape: Shape, others: list[Factor]
) -> str:
    """The first loops are those of `shape`. Where no factor varies, the result has size 1."""
    used = {loop for _, indices in factors for index in indices for loop in index.loops}
    alone = {index.loop for _, indices in factors for index in indices}
    # A window's taps get their number from the other operand.
    sizing = others if any(loop >= len(shape) for loop in used - alone) else []
    kept = [size if loop in used else 1 for loop, size in enumerate(shape)]
    maps = [indices for _, indices in (*factors, *sizing)]
    builder = functools.partial(_contraction, maps, signs[: len(factors)], len(shape))
    inputs = [value for value, _ in (*factors, *sizing)]
    return node.linalg(builder, inputs, (TensorProto.INT32, kept))[0]


def _contraction(
    maps: list[Map], signs: list[bool], rank: int, *tensors: ir.Value
) -> list[ir.Value]:
    """A tensor past those that have a sign gives only sizes."""
    extents = [
        pair
        for each, it in zip(maps, tensors, strict=True)
        for pair in zip(each, sizes_of(it), strict=True)
    ]
    sizes = {index.loop: size for index, size in extents if index.loop is not None}
    for index, extent in extents:
        if len(index.loops) == 2:
            place, tap = sorted(index.loops)
            reach = (sizes[tap] - 1) * index.factor(Loop(tap))
            sizes[place] = (extent - 1 - reach) // index.factor(Loop(place)) + 1
    maps, inputs = maps[: len(signs)], list(tensors[: len(signs)])
    used = {loop for each in maps for index in each for loop in index.loops}
    if len(tensors) > len(signs):
        taps = [loop for loop in sorted(used) if loop >= rank]
        inputs.append(empty([sizes[loop] for loop in taps], integer(8)))
        maps.append(projection(taps))
    wide, count = integer(32), max(used) + 1
    shape = [sizes[loop] if loop in used else 1 for loop in range(rank)]
    zeros = make_fill(build.constant(0, wide), empty(shape, wide)).result

    def add_product(elements: list[ir.Value]) -> list[ir.Value]:
        terms = (resize(it, wide, signed=sign) for it, sign in zip(elements, signs, strict=False))
        return [
            apply("addi", elements[-1], functools.reduce(functools.partial(apply, "muli"), terms))
        ]

    maps.append(projection(range(rank)))
    return [make_generic(inputs, [zeros], maps, count, range(rank, count), add_product).result]
