"""The `tile` step: loops around the op, which then works on slices."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, gpu
from tilewright.ir.affine import Affine, Extent, Variable
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import (
    before,
    body,
    create,
    defining_op,
    erase,
    inside,
    owner_op,
    terminator,
)
from tilewright.ir.maps import is_affine, read_map
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import record_loops, tag_of
from tilewright.schedule.steps.shared.dependence import require_independent, require_update_order
from tilewright.schedule.steps.shared.distribution import distribute_loops, require_grid_fits
from tilewright.schedule.steps.shared.gpu_loops import require_level_fits
from tilewright.schedule.steps.shared.slicing import Window, guard_against_empty, slice_op
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.tile.trips import tile_loop
from tilewright.strategy.steps import Tile


@dataclass(frozen=True)
class Tiling:
    # The tiled loops, outermost first, with their tile sizes.
    tiles: dict[int, int]
    kind: str = "for"
    # On a GPU, the parallel loops go to this level. A block may have a given number of threads.
    level: gpu.Level | None = None
    threads: int | None = None

    def overrides(self, order: Sequence[int] | None) -> bool:
        return order is not None and list(self.tiles) != [n for n in order if n in self.tiles]


@dataclass(frozen=True)
class Tiled:
    op: ir.Operation
    # Outermost first. One `scf.parallel` stands for all the parallel loops.
    loops: list[ir.Operation]
    window: Window


def tile(op: ir.Operation, step: Tile, context: StepContext) -> list[ir.Operation]:
    if op.name == "scf.for":
        return tile_loop(op, step)
    view = require_structured(op)
    tiling = plan_tiling(view, step, Bounds())
    if not tiling.tiles:
        context.remark("no size is above 0, so no loop was made")
        return [op]
    if tiling.overrides(step.interchange):
        context.remark(
            "the reduction loops stay inside the parallel ones, whatever `interchange` says"
        )
    tiled = apply_tiling(view, tiling)
    if step.distribute:
        distribute_loops(tiled.loops, step.distribute)
    return [tiled.op]


def tile_op(op: ir.Operation, step: Tile) -> ir.Operation:
    """For steps and lowerings that are built from this one."""
    view = require_structured(op)
    tiling = plan_tiling(view, step, Bounds())
    return apply_tiling(view, tiling).op if tiling.tiles else op


def plan_tiling(view: Structured, step: Tile, bounds: Bounds) -> Tiling:
    """Makes every check, and changes nothing."""
    sizes = _tile_sizes(view, step)
    order = [loop for loop in _loop_order(view, step) if sizes[loop]]
    if step.loop not in ("for", "affine") or step.distribute:
        _require_parallel_loop(view, order)
        order.sort(key=lambda loop: loop not in view.parallel_loops)
    tiles = {loop: sizes[loop] for loop in order}
    if not tiles:
        return Tiling(tiles)
    require_independent(view, bounds)
    extents = view.sizes(bounds)
    split = {loop: size for loop, size in tiles.items() if not bounds.proves(extents[loop] <= size)}
    require_update_order(view, bounds, [*split, *(n for n in view.loops if split.get(n) != 1)])
    _require_sliceable(view, split)
    if step.distribute:
        require_grid_fits(view, tiles, step, bounds)
        return Tiling(tiles)
    if step.loop == "affine":
        for loop in tiles:
            affine_stops(extents[loop], bounds)
    if step.loop == "blocks" or step.loop == "warps" or step.loop == "threads":
        require_level_fits(view, tiles, step.loop, bounds)
        return Tiling(tiles, "parallel", step.loop, step.threads)
    return Tiling(tiles, step.loop)


def apply_tiling(view: Structured, tiling: Tiling) -> Tiled:
    """Replaces the op by the loops."""
    bounds = Bounds()
    assert_sizes_agree(view.op)
    extents = view.sizes(bounds)
    if not view.has_plain_indices:
        # A sum of indices has no valid slice if one of its loops is empty.
        guard_against_empty(view.op, extents, bounds)
    loops = make_loops(view, tiling, extents, bounds)
    indices = [index for loop in loops for index in body(loop).arguments]
    offsets = [Affine.of(0)] * view.loop_count
    sizes = list(extents)
    with before(view.op):
        for (loop, size), index in zip(tiling.tiles.items(), indices, strict=True):
            if not bounds.proves(extents[loop] <= size):
                offsets[loop] = Affine.of(index)
                sizes[loop] = size_of_tile(extents[loop], size, index, tiling.kind, bounds)
        window = Window(offsets, sizes)
        tiled = slice_op(view, window, bounds)
    erase(view.op)
    record_loops(tiled, loops)
    return Tiled(tiled, loops, window)


def affine_stops(size: Affine, bounds: Bounds) -> list[Affine]:
    """The expressions whose least is `size`, as an `affine.for` takes its upper bound."""
    op = defining_op(size.atom) if isinstance(size.atom, ir.Value) else None
    if op is not None and op.name == "affine.min" and is_affine(op.attributes["map"]):
        results = read_map(op.attributes["map"], [bounds.of(value) for value in op.operands])
        return [stop for result in results for stop in affine_stops(result, bounds)]
    if not all(map(_is_affine_operand, size.variables())):
        raise Refusal(
            "one of its sizes depends on an scf loop, which an affine bound may not",
            "use `loop: affine` for the outer tiles too, or sizes that divide evenly",
        )
    return [size]


def _is_affine_operand(variable: Variable) -> bool:
    value = variable.shaped if isinstance(variable, Extent) else variable
    assert isinstance(value, ir.Value)
    owner = owner_op(value)
    if defining_op(value) is not None:
        return owner.parent is not None and owner.parent.name == "func.func"
    return owner.name == "func.func" or (
        owner.name == "affine.for" and value == body(owner).arguments[0]
    )


def _tile_sizes(view: Structured, step: Tile) -> list[int]:
    sizes = list(step.sizes(view.op) if callable(step.sizes) else step.sizes)
    if len(sizes) > view.loop_count:
        raise Refusal(
            f"there are {len(sizes)} tile sizes, but it has {view.loop_count} loops",
            f"give at most {view.loop_count}, for example `sizes: {sizes[: view.loop_count]}`",
        )
    if not all(isinstance(size, int) and size >= 0 for size in sizes):
        raise Refusal(f"the function gave the sizes {sizes}", "return whole numbers from 0")
    return sizes + [0] * (view.loop_count - len(sizes))


def _loop_order(view: Structured, step: Tile) -> list[int]:
    order = step.interchange
    if order is not None and len(order) != view.loop_count:
        raise Refusal(
            f"`interchange` lists {len(order)} loops, but it has {view.loop_count}",
            f"list all its loops, outermost first, for example `interchange: {list(view.loops)}`",
        )
    return list(order or view.loops)


def _require_parallel_loop(view: Structured, tiled: list[int]) -> None:
    if not set(tiled) & set(view.parallel_loops):
        choices = f"give a size to one of the loops {view.parallel_loops}, or "
        raise Refusal(
            "no parallel loop is tiled, and threads on a reduction loop would race",
            f"{choices if view.parallel_loops else ''}use `split_reduction` first",
        )


def _require_sliceable(view: Structured, tiles: dict[int, int]) -> None:
    """An input that no slice describes is loaded by index; an output or a panel cannot be."""
    for operand, results in enumerate(view.maps):
        is_output = operand >= len(view.inputs)
        for result in results:
            if not (is_output or tag_of(view.op).panels) or _keeps_form(result, tiles):
                continue
            if width := result.panel_width:
                (loop,) = result.loops
                raise Refusal(
                    f"tiles of {tiles[loop]} along loop {loop} would straddle "
                    f"the panels of {width} in operand {operand}",
                    f"use a size that divides {width}, or a multiple of it",
                )
            if is_output:
                raise Refusal(
                    f"operand {operand} is written at an index that no slice describes",
                    f"give the loops {sorted(result.loops)} a tile size of 1",
                )


def _keeps_form(result: Affine, tiles: dict[int, int]) -> bool:
    sizes = [tiles.get(loop, 0) for loop in result.loops]
    if all(size == 1 for size in sizes) or not any(sizes):
        return True
    if width := result.panel_width:
        return sizes[0] % width == 0 or width % sizes[0] == 0
    return result.is_linear and min(result.terms.values()) > 0


def make_loops(
    view: Structured, tiling: Tiling, extents: list[Affine], bounds: Bounds
) -> list[ir.Operation]:
    """Builds the nest around the op, from the outside in."""
    loops: list[ir.Operation] = []

    def enter(loop: ir.Operation) -> None:
        loops.append(loop)
        view.op.move_before(terminator(body(loop)))

    tiles = dict(tiling.tiles)
    if tiling.kind == "parallel":
        spread = {loop: tiles.pop(loop) for loop in tiling.tiles if loop in view.parallel_loops}
        with before(view.op):
            enter(_parallel_loop([extents[loop] for loop in spread], [*spread.values()], tiling))
    for loop, size in tiles.items():
        with before(view.op):
            if tiling.kind == "affine":
                made = build.affine_loop([Affine.of(0)], affine_stops(extents[loop], bounds), size)
                with inside(body(made)):
                    create("affine.yield")
                enter(made)
            else:
                enter(build.for_loop(0, extents[loop], size))
    return loops


def _parallel_loop(stops: list[Affine], steps: list[int], tiling: Tiling) -> ir.Operation:
    if tiling.level is None:
        return build.parallel_loop(stops, steps)
    loop = gpu.mapped_loop(tiling.level, stops, steps)
    if tiling.threads:
        loop.attributes[gpu.THREADS] = build.integer_attribute(tiling.threads)
    return loop


def size_of_tile(extent: Affine, size: int, index: ir.Value, kind: str, bounds: Bounds) -> Affine:
    if bounds.multiple_of(extent) % size == 0:
        return Affine.of(size)
    stops = affine_stops(extent, bounds) if kind == "affine" else [extent]
    return Affine.of(build.minimum(size, *(stop - Affine.of(index) for stop in stops)))
