"""The `winograd` step: a 3 x 3 convolution with fewer products, as a batch of matmuls."""

import contextlib
import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection, renumbered
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import sum_of_products
from tilewright.ir.constant_buffers import is_constant_buffer, mark_constant, outside_of_loops
from tilewright.ir.edit import after, before, body, defining_op, erase, inside
from tilewright.ir.ops.convolution import Convolution, convolution
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import (
    Structured,
    generic_like,
    make_copy,
    make_fill,
    make_generic,
    make_named,
    require_structured,
)
from tilewright.ir.types import element_type, layout_of, shape_of
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.winograd import passes
from tilewright.schedule.steps.winograd.matrices import TAPS
from tilewright.strategy.steps import Winograd


@dataclass(frozen=True)
class Tiles:
    view: Structured
    found: Convolution
    # Of the results: the batch's loops, then the rows', the columns' and the filters'.
    loops: list[int]
    sizes: list[Affine]
    # The most of each.
    widths: list[int]

    def rounded_up(self, tile: int) -> list[int]:
        *batch, height, width, filters = self.widths
        return [*batch, *(math.ceil(size / tile) * tile for size in (height, width)), filters]


def winograd(op: ir.Operation, step: Winograd, context: StepContext) -> list[ir.Operation]:
    """Continues on the batch of matmuls."""
    tiles = plan_tiles(require_structured(op))
    assert_sizes_agree(op)
    filters, output = tiles.view.inputs[1], tiles.view.outputs[0]
    outermost = outside_of_loops(op, [filters])
    lasting, scratch = storage.Scratch(on_tensors=False), storage.Scratch(on_tensors=False)
    with before(outermost):
        weights = passes.transform_filters(_filters(tiles, lasting), step.tile, lasting)
        if is_constant_buffer(filters):
            mark_constant(weights)
    with before(op):
        points = passes.transform_image(_image(tiles, step.tile, scratch), step.tile, scratch)
        product, sums = _multiply(points, weights, scratch)
        results = passes.transform_sums(sums, step.tile, scratch)
        real = build.subview(results, [0] * len(tiles.sizes), tiles.sizes)
        with _unless_finite(results, scratch):
            _convolve_directly(tiles, real)
        maps = [projection(range(len(tiles.loops))), renumbered(tiles.view.maps[2], tiles.loops)]
        storage.helper(make_generic([real], [output], maps, len(tiles.loops), [], _add))
        scratch.release()
    with after(outermost):
        lasting.release()
    erase(op)
    return [product]


def plan_tiles(view: Structured) -> Tiles:
    found, bounds = convolution(view), Bounds()
    if found is None or len(found.slides) != 2:
        raise Refusal(
            "it is no convolution in two dimensions over all its channels",
            "match one such as `linalg.conv_2d_nhwc_hwcf` or `linalg.conv_2d_nchw_fchw`",
        )
    steps = {number for slide in found.slides for number in (slide.stride, slide.dilation)}
    if found.window != [TAPS, TAPS] or steps != {1}:
        raise Refusal(
            "its window is not 3 x 3 with strides and dilations of 1", "`tile` and `vectorize` it"
        )
    types, arithmetic = {str(element_type(it.type)) for it in view.operands}, sum_of_products(view)
    if arithmetic is None or any(arithmetic.casts) or types not in ({"f32"}, {"f64"}):
        raise Refusal(
            "it is no sum of products that are all f32 or all f64, and other types round too much",
            "`tile` and `vectorize` it",
        )
    require_independent(view, bounds)
    loops = [*found.batch_loops, *(it.position_loop for it in found.slides), found.filter_loop]
    sizes = [view.sizes(bounds)[loop] for loop in loops]
    widths = [bounds.most(size) or 0 for size in sizes]
    if not all(widths) or None in shape_of(view.inputs[1].type):
        raise Refusal(
            "its filters have no constant size, or its results no constant bound",
            "give the filters a static shape, and `tile` the batch, the rows and the columns first",
        )
    return Tiles(view, found, loops, sizes, widths)


def _filters(tiles: Tiles, scratch: storage.Scratch) -> ir.Value:
    """As [3, 3, channels, filters]."""
    view, found = tiles.view, tiles.found
    loops = [*(slide.tap_loop for slide in found.slides), found.channel_loop, found.filter_loop]
    sizes = [view.static_sizes()[loop] or 0 for loop in loops]
    ordered = scratch.new(sizes, element_type(view.inputs[1].type))
    storage.helper(make_copy(view.inputs[1], ordered, renumbered(view.maps[1], loops)))
    return ordered


def _image(tiles: Tiles, tile: int, scratch: storage.Scratch) -> ir.Value:
    """As [..., height, width, channels], with zeros up to whole tiles."""
    view, found, image = tiles.view, tiles.found, tiles.view.inputs[0]
    channels = view.static_sizes()[found.channel_loop] or 0
    loops = [*tiles.loops[:-1], found.channel_loop]
    *batch, height, width, _ = tiles.rounded_up(tile)
    shape = [*batch, height + TAPS - 1, width + TAPS - 1, channels]
    places = [loops.index((index.loops & set(loops)).pop()) for index in view.maps[0]]
    is_in_order = places == sorted(places) and layout_of(image.type)[0][-1] == 1
    if is_in_order and shape_of(image.type) == shape:
        return image
    plane = [size + TAPS - 1 for size in tiles.sizes[-3:-1]]
    sizes = [*tiles.sizes[:-3], *plane, Affine.of(channels)]
    whole, origin = scratch.new(shape, element_type(image.type)), [0] * len(shape)
    if sizes != shape:
        storage.helper(make_fill(build.constant(0, element_type(image.type)), whole))
    used = build.subview(image, origin, [sizes[place] for place in places])
    storage.helper(make_copy(used, build.subview(whole, origin, sizes), projection(places)))
    return whole


def _multiply(
    points: ir.Value, weights: ir.Value, scratch: storage.Scratch
) -> tuple[ir.Operation, ir.Value]:
    """One matmul for each point of a tile."""
    *leading, _ = ir.MemRefType(points.type).shape
    element, filters = element_type(points.type), ir.MemRefType(weights.type).shape[-1]
    sums = scratch.new([*leading, filters], element)
    left, result = (storage.collapse(it, [2, len(leading) - 2, 1]) for it in (points, sums))
    right = storage.collapse(weights, [2, 1, 1])
    storage.helper(make_fill(build.constant(0, element), result))
    return make_named("linalg.batch_matmul", [left, right], [result]), sums


def _unless_finite(
    results: ir.Value, scratch: storage.Scratch
) -> contextlib.AbstractContextManager[None]:
    """A NaN or an infinity would reach all results of its tile, and so those of the sum too."""
    element, rank = element_type(results.type), len(shape_of(results.type))
    total, zero = scratch.new([], element), build.constant(0, element)
    build.store(zero, total, [])
    maker = defining_op(results)
    assert maker is not None
    flat = storage.collapse(maker.operands[0], [rank + 1])
    storage.helper(make_generic([flat], [total], [projection([0]), ()], 1, [0], _add))
    times_zero = build.binary("arith.mulf", build.load(total, []), zero)
    is_spoilt = build.compare_floats("uno", times_zero, zero)
    return inside(body(build.if_then(is_spoilt)))


def _convolve_directly(tiles: Tiles, results: ir.Value) -> None:
    view = tiles.view
    storage.helper(make_fill(build.constant(0, element_type(results.type)), results))
    maps = [*view.maps[:2], projection(tiles.loops)]
    storage.helper(generic_like(view, [*view.inputs, results], maps, view.loops))


def _add(terms: list[ir.Value]) -> list[ir.Value]:
    return [build.binary("arith.addf", *terms)]
