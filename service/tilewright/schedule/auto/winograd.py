"""Convolutions that Winograd's way makes faster, a band of rows at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tilewright.errors import Refusal
from tilewright.ir.constant_buffers import is_constant_buffer
from tilewright.ir.types import element_bytes
from tilewright.schedule.auto.fusion import Partner, partners
from tilewright.schedule.auto.neighbours import Neighbours
from tilewright.schedule.auto.product.microkernel import PORTS
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.steps.winograd import Tiles, plan_tiles
from tilewright.schedule.steps.winograd.matrices import POINTS, TAPS
from tilewright.strategy import Match, Step
from tilewright.strategy.steps import Fuse, FuseElementwise, Mark, Winograd
from tilewright.targets import Target

# For each vector of points: its two passes, and its way through the caches.
TRANSFORM_CYCLES = 7
# What one core gets from memory in a cycle.
MEMORY_BYTES = 4
# It rounds more, so it must be clearly faster.
MOST_SHARE = 0.85
# Each band reads all the weights, so this many tiles are to share that.
FEWEST_TILES = 24


@dataclass(frozen=True)
class Bands:
    """Its anchor is the epilogue if there is one, and else the convolution."""

    tile: int
    # By the convolution's loops. All zeros: the image is one band.
    band: tuple[int, ...]
    is_parallel: bool
    epilogue: Partner | None
    roles: tuple[str, ...]

    def steps(self, anchor: Match, marker: Callable[[str], str]) -> Iterator[Step]:
        product = marker("product")
        if not self.epilogue:
            yield Mark(match=anchor, mark=product)
        if any(self.band):
            yield Fuse(
                match=anchor if self.epilogue else marked(product),
                sizes=self.epilogue.sizes(self.band) if self.epilogue else list(self.band),
                producers=marked(*map(marker, self.roles or ["product"])),
                loop="parallel" if self.is_parallel else "for",
                mark=None if self.epilogue else product,
            )
        yield Winograd(match=marked(product), tile=self.tile)
        if "start" in self.roles:
            yield FuseElementwise(match=marked(marker("start")))


def winograd_convolutions(scope: Scope) -> Iterator[Choice]:
    """Only with constant filters, whose transform then costs nothing."""
    views = {view.op: view for view in scope.views()}
    free, neighbours = dict(views), Neighbours()
    for view in views.values():
        if len(view.inputs) != 2 or not is_constant_buffer(view.inputs[1]):
            continue
        try:
            tiles = plan_tiles(view)
        except Refusal:
            continue
        tile = min(POINTS, key=lambda tile: _cycles(tiles, tile, scope.target))
        if _cycles(tiles, tile, scope.target) > MOST_SHARE * _cycles(tiles, None, scope.target):
            continue
        threads = scope.threads_for(view.op)
        band = _band(tiles, tile, threads)
        start, epilogue = partners(view, neighbours, free)
        epilogue = epilogue if any(band) else None
        roles = {"start": [start[0]]} if start else {}
        roles |= {"product": [view.op]} if epilogue else {}
        recipe = Bands(tile, band, threads > 1, epilogue and epilogue[1], tuple(roles))
        yield Choice(recipe, epilogue[0] if epilogue else view.op, roles)


def _cycles(tiles: Tiles, tile: int | None, target: Target) -> float:
    """Without a `tile`, those of the convolution as it is."""
    width = element_bytes(tiles.view.outputs[0].type)
    lanes, filters = target.vector_bytes // width, tiles.widths[-1]
    channels = tiles.view.static_sizes()[tiles.found.channel_loop] or 0
    points = (TAPS if tile is None else tile + TAPS - 1) ** 2
    count = math.prod(tiles.rounded_up(tile or 1)[:-1]) // (tile or 1) ** 2
    vectors_in, vectors_out = (math.ceil(size / lanes) for size in (channels, filters))
    products = points * count * channels * vectors_out / PORTS
    waiting = points * channels * filters * width / MEMORY_BYTES
    transforms = points * count * (vectors_in + vectors_out) * TRANSFORM_CYCLES if tile else 0
    return max(products, waiting) + transforms


def _band(tiles: Tiles, tile: int, threads: int) -> tuple[int, ...]:
    """As few rows as will do, so that what the transforms write stays in the cache."""
    *batch, height, width, _ = tiles.rounded_up(tile)
    rows, least = height // tile, math.ceil(FEWEST_TILES / (width // tile))
    even = [n for n in range(least, 2 * least) if rows % n == 0]
    chosen = min(even, key=lambda n: math.ceil(rows / n / threads) * n, default=least)
    sizes = {}
    if rows >= 2 * least:
        sizes[tiles.loops[-3]] = chosen * tile
    if rows >= least:
        sizes |= {loop: 1 for loop, size in zip(tiles.loops, batch, strict=False) if size > 1}
    return tuple(sizes.get(loop, 0) for loop in tiles.view.loops)
