"""The `lower` step: scalar loops, or a call into BLAS or of AMX."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine, Map
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, clone_body, create, erase, replace
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, index_dimension, require_structured
from tilewright.ir.tags import record_loops, retag, tag_of
from tilewright.ir.types import element_type, is_memref
from tilewright.schedule.steps.interchange import require_loop_order
from tilewright.schedule.steps.lower.amx import lower_to_amx
from tilewright.schedule.steps.lower.library import lower_to_library
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.gpu_loops import share_in_warp
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.tile import Tiling, affine_stops, make_loops
from tilewright.strategy.steps import Lower


def lower(op: ir.Operation, step: Lower, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    if step.to == "library_call" and context.target.gpu:
        raise Refusal("a GPU's kernel cannot call the CPU's BLAS", "use `gpu-gemm`, or `auto`")
    if step.to in ("library_call", "amx", "warp"):
        if step.interchange is not None:
            made = "a warp's op" if step.to == "warp" else "a library call"
            raise Refusal(f"{made} has no loops to interchange", "leave out `interchange`")
        if step.to == "amx":
            return [lower_to_amx(view, context.target)]
        return [share_in_warp(view) if step.to == "warp" else lower_to_library(view)]
    order = list(view.loops) if step.interchange is None else step.interchange
    require_loop_order(view, order, "interchange")
    if step.to == "affine":
        bounds = Bounds()
        for size in view.sizes(bounds):
            affine_stops(size, bounds)
    if step.to == "parallel":
        _require_parallel(view)
        written, order = order, sorted(order, key=lambda loop: loop not in view.parallel_loops)
        if step.interchange and order != written:
            context.remark("the reduction loops stay inside the parallel ones")
    return replace_by_loops(view, order, "for" if step.to == "loops" else step.to)


def _require_parallel(view: Structured) -> None:
    if not view.parallel_loops:
        raise Refusal(
            "it has no parallel loop, and threads on a reduction loop would race",
            "use `split_reduction` first, or `to: loops`",
        )
    require_independent(view, Bounds())


def replace_by_loops(view: Structured, order: Sequence[int], kind: str) -> list[ir.Operation]:
    """Returns the last store, which stands for the op in a chain."""
    bounds = Bounds()
    assert_sizes_agree(view.op)
    loops = make_loops(view, Tiling(dict.fromkeys(order, 1), kind), view.sizes(bounds), bounds)
    by_loop = dict(zip(order, (i for loop in loops for i in body(loop).arguments), strict=True))
    for index_op in view.index_ops():
        replace(index_op, [by_loop[index_dimension(index_op)]])
    with before(view.op):
        stores = _compute_point(view, [Affine.of(by_loop[n]) for n in view.loops], kind == "affine")
    for store in stores[-1:]:
        retag(store, loops=tag_of(view.op).loops)
        record_loops(store, loops)
    erase(view.op)
    return stores[-1:]


def _compute_point(view: Structured, point: list[Affine], affine: bool) -> list[ir.Operation]:
    places = [tuple(result.at(point) for result in results) for results in view.maps]
    elements = {
        argument: _load(operand, places[number], affine) if is_memref(operand) else operand
        for number, (argument, operand) in enumerate(
            zip(view.arguments, view.operands, strict=True)
        )
        if view.is_read(number)
    }
    updates = zip(
        clone_body(view.body, elements), view.outputs, places[len(view.inputs) :], strict=True
    )
    return [_store(value, output, place, affine) for value, output, place in updates]


def _load(buffer: ir.Value, place: Map, affine: bool) -> ir.Value:
    if not affine:
        return build.load(buffer, place)
    affine_map, indices = build.map_and_operands(place)
    scalar = element_type(buffer.type)
    return create("affine.load", [buffer, *indices], [scalar], map=affine_map).result


def _store(value: ir.Value, buffer: ir.Value, place: Map, affine: bool) -> ir.Operation:
    if not affine:
        return build.store(value, buffer, place)
    affine_map, indices = build.map_and_operands(place)
    return create("affine.store", [value, buffer, *indices], map=affine_map)
