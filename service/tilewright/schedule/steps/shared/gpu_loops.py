"""What `tile`, `fuse`, `promote` and `lower` check when they map an op to a GPU."""

import math
from collections.abc import Mapping

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import gpu
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.warp_ops import warp_op
from tilewright.schedule.steps.shared.dependence import require_independent

# The scopes in which each kind of loop can stand.
SCOPES: dict[gpu.Level, tuple[gpu.Level | None, ...]] = {
    "blocks": (None,),
    "warps": ("blocks",),
    "threads": ("blocks", "warps"),
}
BLOCKS_FIRST = "give its tiles to blocks first: `tile: {sizes: [...], loop: blocks}`"


def require_level_fits(
    view: Structured, tiles: Mapping[int, int], level: gpu.Level, bounds: Bounds
) -> None:
    _require_nesting(view.op, level)
    sizes = view.sizes(bounds)
    spread = [loop for loop in tiles if loop in view.parallel_loops]
    if len(spread) > gpu.MOST_DIMENSIONS:
        raise Refusal(
            f"{len(spread)} loops would go to {level}, and at most {gpu.MOST_DIMENSIONS} can",
            "leave the shortest ones untiled",
        )
    trips = [bounds.most(sizes[loop].ceildiv(tiles[loop])) for loop in spread]
    if None in trips:
        raise Refusal(
            f"loop {spread[trips.index(None)]} has a dynamic size, and {level} are counted ahead",
            "give the program static sizes, for example with `params`",
        )
    _require_count(view.op, level, math.prod(filter(None, trips)))


def _require_nesting(op: ir.Operation, level: gpu.Level) -> None:
    scope = gpu.scope_of(op)
    if scope is None and level != "blocks":
        raise Refusal(f"{level} exist only inside a block", BLOCKS_FIRST)
    if scope not in SCOPES[level]:
        reason = f"it is inside a loop of {scope} already, which cannot hold {level}"
        raise Refusal(reason, "map in the order blocks, warps, threads, and each once")
    if level == "blocks" and op.parent is not None and op.parent.name != "func.func":
        raise Refusal(
            f"it is inside a {op.parent.name}, and blocks cannot wait for each other there",
            "make the loop of blocks the outermost one",
        )


def _require_count(op: ir.Operation, level: gpu.Level, count: int) -> None:
    blocks = gpu.block_loop_of(op)
    if blocks is None and count > gpu.MOST_BLOCKS:
        reason = f"it needs {count} blocks, and a GPU launches at most {gpu.MOST_BLOCKS}"
        raise Refusal(reason, "use larger tiles")
    if blocks is None or gpu.THREADS in blocks.attributes or gpu.scope_of(op) == "warps":
        return
    if (threads := count * (gpu.WARP if level == "warps" else 1)) > gpu.MOST_THREADS:
        raise Refusal(
            f"it needs {threads} threads in a block, and a GPU has at most {gpu.MOST_THREADS}",
            "use larger tiles, or give the loop of blocks `threads: 256`: each then takes several",
        )


def share_in_warp(view: Structured) -> ir.Operation:
    """`lower: {to: warp}`."""
    if gpu.scope_of(view.op) != "warps":
        raise Refusal(
            "it is not the tile of a warp", "use `tile: {sizes: [...], loop: warps}` before this"
        )
    bounds = Bounds()
    require_independent(view, bounds)
    warp_op(view, bounds)
    view.op.attributes[gpu.BY_WARP] = ir.UnitAttr.get()
    return view.op
