"""Spreads the outer tile loops over a grid of processors, as an `scf.forall`."""

from collections.abc import Mapping, Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, terminator
from tilewright.ir.structured import Structured
from tilewright.schedule.cleanups.loops import inline_trip
from tilewright.strategy.steps import Distribute, Tile

# The last dimension of the grid varies fastest, as x does on a GPU.
GPU_BLOCKS = ("z", "y", "x")


def require_grid_fits(
    view: Structured, tiles: Mapping[int, int], step: Tile, bounds: Bounds
) -> None:
    """`tiles` has the tiled loops' sizes, with the parallel loops first."""
    distribute = step.distribute
    assert distribute is not None
    if step.loop == "affine":
        raise Refusal("distributed loops cannot be affine ones", "leave out `loop: affine`")
    grid = distribute.grid
    parallel = [loop for loop in tiles if loop in view.parallel_loops]
    if len(grid) > len(parallel):
        raise Refusal(
            f"the grid has {len(grid)} dimensions, but the tiled parallel loops are {parallel}",
            f"tile more of them, or use `grid: {grid[: len(parallel)]}`",
        )
    if distribute.mapping and len(grid) > len(GPU_BLOCKS):
        raise Refusal(
            f"GPU blocks have {len(GPU_BLOCKS)} dimensions, but the grid has {len(grid)}",
            "use a smaller grid, or leave out `mapping`",
        )
    sizes = view.sizes(bounds)
    for loop, processors, method in zip(parallel, grid, distribute.methods, strict=False):
        fewest, most = bounds.range(sizes[loop].ceildiv(tiles[loop]))
        if method == "cyclic" or fewest == most == processors:
            continue
        if most is None:
            raise Refusal(
                f"`{method}` needs a bound on the tiles of loop {loop}, whose size is dynamic",
                "use `cyclic`, which takes any number of tiles",
            )
        if method == "exactly_one" or most > processors:
            count = most if fewest == most else f"from {fewest} to {most}"
            fitting = "exactly_one" if fewest == most > 0 else "at_most_one"
            raise Refusal(
                f"loop {loop} has {count} tiles, which `{method}` cannot put on "
                f"{processors} processors",
                f"use `cyclic`, or `{fitting}` with {max(most, 1)} processors",
            )


def distribute_loops(loops: Sequence[ir.Operation], distribute: Distribute) -> None:
    """Rewrites the first of `loops`: nested `scf.for`s from 0, with constant steps."""
    with before(loops[0]):
        grid = _make_grid(distribute)
    loops[0].move_before(terminator(body(grid)))
    dimensions = zip(loops, body(grid).arguments, distribute.grid, distribute.methods, strict=False)
    for loop, processor, processors, method in dimensions:
        tile = Bounds().of(loop.operands[2]).offset
        with before(loop):
            first = build.index(Affine.of(processor) * tile)
            if method == "cyclic":
                loop.operands[0] = first
                loop.operands[2] = build.index(tile * processors)
                continue
            place = loop
            if method == "at_most_one":
                guard = build.if_then(build.compare("slt", first, loop.operands[1]))
                place = terminator(body(guard))
        inline_trip(loop, first, place)


def _make_grid(distribute: Distribute) -> ir.Operation:
    rank = len(distribute.grid)
    grid = build.forall([0] * rank, distribute.grid, [1] * rank)
    if distribute.mapping:
        blocks = [ir.Attribute.parse(f"#gpu.block<{name}>") for name in GPU_BLOCKS[-rank:]]
        grid.attributes["mapping"] = ir.ArrayAttr.get(blocks)
    return grid
