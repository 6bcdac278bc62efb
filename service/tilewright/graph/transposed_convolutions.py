"""Spares a transposed convolution the zeros that importers put between its pixels.

With stride s, each of s neighbouring results meets pixels only at every s-th tap. So there is one
small convolution of the image itself for each such phase, and their results are interleaved.
"""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.graph.nodes import fixed_ops
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, loop_index, projection
from tilewright.ir.body import contraction, sum_of_products
from tilewright.ir.edit import (
    before,
    body,
    defining_op,
    integers,
    is_zero,
    made_by,
    operations,
    replace,
)
from tilewright.ir.ops.convolution import Convolution, Slide, convolution
from tilewright.ir.structured import (
    Structured,
    body_of,
    make_copy,
    make_fill,
    make_generic,
    structured,
)
from tilewright.ir.types import element_type


@dataclass(frozen=True)
class Axis:
    slide: Slide
    stride: int
    # Of one phase.
    taps: int
    pixels: int
    results: int
    # How many results of the whole convolution come before the first that is wanted.
    skipped: int

    @property
    def groups(self) -> int:
        """Of one result for each phase."""
        return math.ceil((self.skipped % self.stride + self.results) / self.stride)

    @property
    def margins(self) -> tuple[int, int]:
        low = self.taps - 1 - self.skipped // self.stride
        return low, max(self.groups + self.taps - 1 - low - self.pixels, 0)


def skip_inserted_zeros(function: ir.Operation) -> None:
    fixed = fixed_ops(function)
    for op in operations(body(function)):
        view = structured(op)
        found = view and convolution(view)
        if view and found and defining_op(view.inputs[1]) in fixed and (axes := _axes(view, found)):
            with before(op):
                result = _by_phases(view, found, axes)
            replace(op, [result])


def _axes(view: Structured, found: Convolution) -> list[Axis] | None:
    """None unless the image is spread over zeros, and all phases have the same number of taps."""
    spreading = made_by(view.inputs[0], "tensor.insert_slice")
    if spreading is None or len(spreading.operands) > 2:
        return None
    image, background = spreading.operands
    if not (_is_zero(background) and sum_of_products(view)):
        return None
    offsets, strides = (integers(spreading, f"static_{key}") for key in ("offsets", "strides"))
    shape, whole = (ir.ShapedType(value.type).shape for value in (image, background))
    others = set(range(len(whole))) - {slide.dimension for slide in found.slides}
    if len(shape) != len(whole) or any(shape[d] != whole[d] for d in others) or max(strides) < 2:
        return None
    axes = []
    for slide, window in zip(found.slides, found.window, strict=True):
        stride, skipped = strides[slide.dimension], window - 1 - offsets[slide.dimension]
        if (slide.stride, slide.dilation) != (1, 1) or stride < 1 or window % stride or skipped < 0:
            return None
        results = view.static_sizes()[slide.position_loop] or 0
        axes.append(Axis(slide, stride, window // stride, shape[slide.dimension], results, skipped))
    return axes


def _is_zero(tensor: ir.Value) -> bool:
    fill = made_by(tensor, "linalg.fill")
    return fill is not None and is_zero(fill.operands[0])


def _by_phases(view: Structured, found: Convolution, axes: list[Axis]) -> ir.Value:
    own = [*(axis.slide.position_loop for axis in axes), found.filter_loop]
    batch = found.batch_loops
    sums = _convolve(view, found, axes, batch)
    ones = [1] * len(batch)
    interleaved = storage.collapse(sums, [*ones, *[2] * len(axes), 1])
    starts = [*[0] * len(batch), *(axis.skipped % axis.stride for axis in axes), 0]
    wanted = storage.part(interleaved, starts, [view.static_sizes()[n] or 0 for n in batch + own])
    start, places = view.outputs[0], [index.loop for index in view.maps[2]]
    blank = storage.empty_like(start)
    turned = make_copy(wanted, blank, projection(map(places.index, batch + own))).result
    arithmetic, rank = contraction(view), len(places)
    assert arithmetic is not None

    def add(terms: list[ir.Value]) -> list[ir.Value]:
        return [build.binary(arithmetic.reduce.name, *terms[:2])]

    maps = [projection(range(rank))] * 3
    return make_generic([turned, start], [blank], maps, rank, [], add).result


def _convolve(view: Structured, found: Convolution, axes: list[Axis], batch: list[int]) -> ir.Value:
    """Its loops are the batch, the group and the phase of each axis, the filter, the taps, and the
    channel. Its result has the parallel ones of these as its dimensions."""
    sizes, first = [size or 0 for size in view.static_sizes()], len(batch)
    filter_loop = first + 2 * len(axes)
    channel_loop = filter_loop + len(axes) + 1
    renumbered = dict(zip(batch, range(first), strict=True))
    renumbered |= {found.filter_loop: filter_loop, found.channel_loop: channel_loop}
    for n, axis in enumerate(axes):
        renumbered[axis.slide.position_loop] = first + 2 * n
        renumbered[axis.slide.tap_loop] = filter_loop + 1 + n
    indices = [loop_index(renumbered[loop]) for loop in view.loops]
    phases = range(first + 1, filter_loop, 2)
    maps = [
        tuple(index.at(indices) for index in view.maps[0]),
        projection([*phases, *range(filter_loop, channel_loop + 1)]),
        projection(range(filter_loop + 1)),
    ]
    plane = [size for axis in axes for size in (axis.groups, axis.stride)]
    element = element_type(view.outputs[0].type)
    blank = storage.empty([*(sizes[n] for n in batch), *plane, sizes[found.filter_loop]], element)
    zeros = make_fill(build.constant(0, element), blank).result
    inputs = [_padded_image(view, axes), _filters_by_phase(view, found, axes)]
    reductions = range(filter_loop + 1, channel_loop + 1)
    return make_generic(inputs, [zeros], maps, channel_loop + 1, reductions, body_of(view)).result


def _padded_image(view: Structured, axes: list[Axis]) -> ir.Value:
    spreading = defining_op(view.inputs[0])
    assert spreading is not None
    image, margins = spreading.operands[0], {axis.slide.dimension: axis.margins for axis in axes}
    amounts = [margins.get(d, (0, 0)) for d in range(len(view.maps[0]))]
    return storage.pad(image, amounts, build.constant(0, element_type(image.type)))


def _filters_by_phase(view: Structured, found: Convolution, axes: list[Axis]) -> ir.Value:
    """As [phases..., filter, taps..., channel]."""
    sizes, count = [size or 0 for size in view.static_sizes()], len(axes)
    indices = [Affine.of(0)] * view.loop_count
    indices[found.filter_loop], indices[found.channel_loop] = projection([count, 2 * count + 1])
    for n, axis in enumerate(axes):
        phase, tap = projection([n, count + 1 + n])
        indices[axis.slide.tap_loop] = (tap + 1) * axis.stride - 1 - phase
    shape = [*(axis.stride for axis in axes), sizes[found.filter_loop]]
    shape += [*(axis.taps for axis in axes), sizes[found.channel_loop]]
    blank = storage.empty(shape, element_type(view.inputs[1].type))
    return make_copy(view.inputs[1], blank, tuple(it.at(indices) for it in view.maps[1])).result
