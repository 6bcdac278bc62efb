"""Matmuls and convolutions: tiles of both factors go through workgroup memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilewright.ir import gpu
from tilewright.ir.body import is_product
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes
from tilewright.ir.warp_ops import suits_tensor_cores
from tilewright.schedule.auto.gpu.plans import Marker, Steps, in_blocks, views_in
from tilewright.schedule.auto.neighbours import Neighbours, loops_along, partner
from tilewright.schedule.auto.scope import Choice, Scope, marked
from tilewright.schedule.tile_sizes.gpu import by_stride, fit, most_sizes
from tilewright.strategy import Step
from tilewright.strategy.steps import Lower, Promote, Tile, Vectorize
from tilewright.targets.target import Gpu

# With fewer rows or columns, a factor has too little use to be worth a copy.
LEAST_SIDE, LEAST_SIDE_ON_TENSOR_CORES = 4, 16
STAGES, MOST_THREADS = 3, 512
# A window of 3 by 3 over eight channels.
WINDOW_TERMS = 72
TERMS_AT_ONCE = 16


@dataclass(frozen=True)
class Shape:
    """Rows and columns of a block and of its warps or threads, and the terms that it copies."""

    block: tuple[int, int]
    part: tuple[int, int]
    terms: int


# The largest comes first. A problem takes the first that gives every multiprocessor a block.
FOR_THREADS = (
    Shape((128, 128), (8, 8), 16),
    Shape((64, 64), (4, 4), 32),
    Shape((32, 32), (2, 4), 32),
    Shape((16, 32), (1, 4), 32),
)
FOR_WARPS = (
    Shape((128, 128), (64, 64), 64),
    Shape((64, 64), (32, 32), 64),
    Shape((32, 32), (16, 16), 64),
)


@dataclass(frozen=True)
class Roles:
    """The loops longer than 1 of each kind, those that are closest in the output first."""

    rows: list[int]
    columns: list[int]
    terms: list[int]
    is_on_tensor_cores: bool


def roles_of(view: Structured) -> Roles | None:
    if not is_product(view):
        return None
    sizes = most_sizes(view)
    wide = by_stride(view, (loop for loop in view.parallel_loops if sizes[loop] > 1))
    left, right = view.loops_of(0), view.loops_of(1)
    sides = [[n for n in wide if n in own - other] for own, other in ((left, right), (right, left))]
    if min(math.prod(sizes[loop] for loop in side) for side in sides) < LEAST_SIDE:
        return None
    columns, rows = sorted(sides, key=lambda side: wide.index(side[0]))
    terms = [loop for loop in reversed(view.carried_loops) if sizes[loop] > 1]
    is_large = (
        min(sizes[loop] for loop in (rows[0], columns[0], *terms)) >= LEAST_SIDE_ON_TENSOR_CORES
    )
    if suits_tensor_cores(view) and view.has_plain_indices and len(terms) == 1 and is_large:
        return Roles(rows[:1], columns[:1], terms, is_on_tensor_cores=True)
    return Roles(rows, columns, terms, is_on_tensor_cores=False)


def _cut(sizes: Sequence[int], roles: Roles, sides: tuple[int, int]) -> dict[int, int]:
    pairs = zip((roles.rows, roles.columns), sides, strict=True)
    if roles.is_on_tensor_cores:
        return {loops[0]: min(side, sizes[loops[0]]) for loops, side in pairs}
    tiles = [fit({loop: sizes[loop] for loop in loops}, side) for loops, side in pairs]
    return tiles[0] | tiles[1]


def _shapes(view: Structured, roles: Roles, card: Gpu) -> Sequence[Shape]:
    """Those whose factors and sums surely fit in workgroup memory."""
    factor, total = (element_bytes(view.operands[n].type) for n in (0, -1))
    return [
        shape
        for shape in (FOR_WARPS if roles.is_on_tensor_cores else FOR_THREADS)
        if STAGES * sum(shape.block) * (shape.terms * factor + gpu.ACCESS_BYTES)
        + math.prod(shape.block) * total * (not roles.is_on_tensor_cores)
        <= card.shared_bytes
        and math.prod(shape.part) * total <= 4 * (gpu.WARP if roles.is_on_tensor_cores else 1) * 128
    ]


def _count(sizes: Sequence[int], tiles: Sequence[int]) -> int:
    return math.prod(-(-size // tile) for size, tile in zip(sizes, tiles, strict=True) if tile)


def _listed(view: Structured, tiles: dict[int, int]) -> list[int]:
    return [tiles.get(loop, 1) if loop in view.parallel_loops else 0 for loop in view.loops]


def _shape_of_tile(view: Structured, roles: Roles, sizes: Sequence[int], card: Gpu) -> Shape:
    """The smallest shape that holds a block's tile."""
    sides = [math.prod(sizes[loop] for loop in loops) for loops in (roles.rows, roles.columns)]
    shapes = _shapes(view, roles, card)
    holding = [it for it in shapes if sides[0] <= it.block[0] and sides[1] <= it.block[1]]
    return (holding or shapes[:1])[-1]


def to_blocks(scope: Scope) -> Iterator[Choice]:
    card, neighbours = scope.target.gpu, Neighbours()
    assert card is not None
    free = {view.op: view for view in views_in(scope, None)}
    for view in list(free.values()):
        if (roles := roles_of(view)) is None:
            continue
        sizes = most_sizes(view)
        choices = [_listed(view, _cut(sizes, roles, it.block)) for it in _shapes(view, roles, card)]
        tile = next(
            (it for it in choices if _count(sizes, it) >= card.multiprocessors), choices[-1]
        )
        part = _listed(view, _cut(tile, roles, _shape_of_tile(view, roles, tile, card).part))
        threads = _count(tile, part) * (gpu.WARP if roles.is_on_tensor_cores else 1)
        threads = min(-(-threads // gpu.WARP) * gpu.WARP, MOST_THREADS)

        start = partner(view, neighbours.before(view.op), free)
        epilogue = partner(view, neighbours.after(view.op), free)
        fused = [start.op] if start and view.outputs[0] in start.outputs else []
        for op in fused:
            del free[op]
        if epilogue and _reads(epilogue, view) and (along := loops_along(epilogue, view)):
            del free[epilogue.op]
            own = [tile[loop] for loop in along]
            yield in_blocks(epilogue.op, [*fused, view.op], sizes=own, threads=threads)
        else:
            yield in_blocks(view.op, fused, sizes=tile, threads=threads)


def _reads(other: Structured, view: Structured) -> bool:
    return any(it == view.outputs[0] and other.is_read(n) for n, it in enumerate(other.operands))


def to_threads(scope: Scope) -> Iterator[Choice]:
    assert scope.target.gpu is not None
    views = views_in(scope, "blocks")
    for view in views:
        if (roles := roles_of(view)) is None:
            continue
        neighbours = (it for it in views if it.op != view.op and it.op.parent == view.op.parent)
        partners = {it.op: along for it in neighbours if (along := loops_along(it, view))}
        recipe = _steps(view, roles, scope.target.gpu, list(partners.values()))
        yield Choice(recipe, view.op, {f"beside{n}_": [op] for n, op in enumerate(partners)})


def _steps(view: Structured, roles: Roles, card: Gpu, partners: list[list[int]]) -> Steps:
    """The fill and the epilogue get the product's tiles, so that the sums stay in registers."""
    sizes = most_sizes(view)
    shape = _shape_of_tile(view, roles, sizes, card)
    part = _listed(view, _cut(sizes, roles, shape.part))
    terms = {loop: sizes[loop] for loop in roles.terms}
    if roles.is_on_tensor_cores:
        copied = {loop: min(size, shape.terms) for loop, size in terms.items()}
    else:
        copied = fit(terms, shape.terms if len(terms) == 1 else WINDOW_TERMS)
    split = {loop: size for loop, size in copied.items() if size < sizes[loop]}
    # Only the innermost loop can run ahead, so it is the one with the most trips.
    order = sorted(view.loops, key=lambda n: sizes[n] // split[n] if n in split else 0)
    at_once = dict.fromkeys(terms, 1)
    if len(terms) == 1:
        ((loop, size),) = copied.items()
        at_once[loop] = max(math.gcd(TERMS_AT_ONCE, size, terms[loop]), min(size, 4))

    def spread(loops: Sequence[int]) -> list[Step]:
        level = "warps" if roles.is_on_tensor_cores else "threads"
        return [Tile(sizes=[part[loop] for loop in loops], loop=level)]

    def finish(loops: Sequence[int]) -> Step:
        along = loops.index(roles.columns[0])
        return Lower(to="warp") if roles.is_on_tensor_cores else Vectorize(along=along)

    def steps(marker: Marker) -> list[Step]:
        made: list[Step] = []
        if split:
            interchange = order if len(split) > 1 else None
            made.append(Tile(sizes=[split.get(n, 0) for n in view.loops], interchange=interchange))
        stages = STAGES if split else 1
        made += [
            Promote(operands=[0, 1], memory_space="workgroup", stages=stages),
            *spread(view.loops),
        ]
        if at_once != copied and not roles.is_on_tensor_cores:
            made.append(Tile(sizes=[at_once.get(n, 0) for n in view.loops]))
        made.append(finish(view.loops))
        for number, along in enumerate(partners):
            match = marked(marker(f"beside{number}_"))
            made += [spread(along)[0].model_copy(update={"match": match}), finish(along)]
        return made

    return Steps(steps)
