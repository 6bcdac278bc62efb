"""Blocking for matmuls and convolutions: tiles for the threads, the cache and the registers."""

import math
from dataclasses import dataclass

from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import is_product
from tilewright.ir.structured import Structured
from tilewright.schedule.auto.product.packing import Packing, narrow_packing, wide_packing
from tilewright.schedule.auto.product.roles import Roles, best_roles
from tilewright.schedule.auto.product.shape import Shape
from tilewright.schedule.steps.vectorize.contract import BYTES_PER_DOT
from tilewright.targets import CACHE_LINE_BYTES, Target

# Starting threads takes a few microseconds, or about this many multiply-adds.
MIN_PARALLEL_WORK = 1 << 20
# Without a dot product for the inputs' signs, a correction is paid once per tile of k.
CORRECTED_K_TILE = 32
# Two blocks of a prefetched weight are in L2 at once, beside the rows that pass by.
STREAMED_BLOCKS_IN_L2 = 8
MOST_STREAMED_USES = 64
# A large matrix that is not packed is read so many rows at a time, and so many vectors of each.
ROWS_IN_PASS, VECTORS_IN_PASS = 8, 4
# Vectors of a whole cache line make strips so wide that passes pay only from this many times L2.
L2S_FOR_WIDE_STRIPS = 8


@dataclass(frozen=True)
class Blocking:
    """Tile sizes by loop, from the outermost level in. All zeros: no such level."""

    # The loop across the lanes, and how many f32 lanes a register has.
    lane: int
    lanes: int
    cache_tile: tuple[int, ...]
    cache_order: tuple[int, ...]
    is_parallel: bool
    register_tile: tuple[int, ...]
    register_order: tuple[int, ...]
    # The narrow operand is packed once, the wide one for each cache tile unless it is constant.
    narrow_packing: Packing | None = None
    wide_packing: Packing | None = None
    # The operand whose next cache tile is fetched while this one is worked on.
    prefetched: int | None = None
    # The output, if the sums that the next register tile starts from are far away.
    prefetched_sums: int | None = None
    # The narrow operand, if the rows of the next register tile are far away.
    prefetched_rows: int | None = None

    @property
    def packings_before_tiles(self) -> list[Packing]:
        wide = self.wide_packing if self.packing_in_tiles is None else None
        return [packing for packing in (self.narrow_packing, wide) if packing]

    @property
    def packing_in_tiles(self) -> Packing | None:
        return None if self.wide_packing and self.wide_packing.is_constant else self.wide_packing


def plan_product(view: Structured, target: Target, threads: int) -> Blocking | None:
    if not is_product(view, with_scales=True):
        return None
    if not (roles := best_roles(shape := Shape(view, target))):
        return None
    threads = threads if math.prod(shape.sizes) >= MIN_PARALLEL_WORK else 1
    packing = wide_packing(shape, roles)
    if packing is None and _needs_passes(shape, roles):
        return _in_passes(shape, roles, threads)
    is_streamed = _is_streamed(shape, roles, packing)
    room = target.l2_bytes // (STREAMED_BLOCKS_IN_L2 if is_streamed else 2)
    cache = _cache_tile(shape, roles, threads, room, is_packed=packing is not None)
    rows = sorted(roles.sharing, key=lambda loop: loop == roles.row)
    keeps_panel = packing is None and _only_a_panel_fits_l1(shape, roles)
    plane = [roles.lane, *rows] if keeps_panel else [*rows, roles.lane]
    moving = [roles.lane, *roles.batches]
    return Blocking(
        lane=roles.lane,
        lanes=target.lanes,
        cache_tile=tuple(cache),
        cache_order=(*roles.batches, roles.lane, *rows, *view.carried_loops),
        is_parallel=threads > 1 and any(cache[loop] for loop in view.parallel_loops),
        register_tile=_register_tile(shape, roles, packing),
        register_order=(*roles.batches, *plane, *view.carried_loops),
        narrow_packing=narrow_packing(shape, roles),
        wide_packing=packing,
        prefetched=roles.wide if is_streamed and any(cache[n] for n in moving) else None,
        prefetched_sums=len(view.inputs) if _are_sums_far(shape, roles, cache) else None,
        prefetched_rows=None if keeps_panel else _far_rows(shape, roles, cache),
    )


def _needs_passes(shape: Shape, roles: Roles) -> bool:
    """In strips, a matrix beyond L2 gives a few lines of each row, which no CPU foresees."""
    output = len(shape.view.inputs)
    matrix_bytes = shape.depth * shape.sizes[roles.lane] * shape.width(roles.wide)
    is_wide = shape.target.vector_bytes >= CACHE_LINE_BYTES
    return (
        shape.is_matmul
        and len(shape.view.carried_loops) == 1
        and None not in shape.bound
        and shape.dot_loop is None
        and all(shape.is_contiguous(number, roles.lane) for number in (roles.wide, output))
        # Narrower sums would be rounded after each pass.
        and shape.width(output) >= 4
        and shape.sizes[roles.lane] > roles.kernel.columns
        and shape.depth > ROWS_IN_PASS
        and matrix_bytes > shape.target.l2_bytes * (L2S_FOR_WIDE_STRIPS if is_wide else 1)
    )


def _in_passes(shape: Shape, roles: Roles, threads: int) -> Blocking:
    """The sums stay in L2, and each pass over them reads a few rows of the matrix at length."""
    view, target, length = shape.view, shape.target, shape.sizes[roles.lane]
    (reduction,) = view.carried_loops
    height = 1 if roles.row is None else shape.sizes[roles.row]
    rows = share(height, math.ceil(height / target.register_tile[0]), 1)
    columns = shape.lanes * min(VECTORS_IN_PASS, (target.vector_registers - 1) // (rows + 1))
    register = {roles.row: rows, roles.lane: columns, reduction: ROWS_IN_PASS}
    row_bytes = length * shape.width(len(view.inputs))
    pass_bytes = (shape.count(roles.sharing) + ROWS_IN_PASS) * row_bytes
    blocks = math.ceil(pass_bytes / (target.l2_bytes // 2))
    if shape.count(roles.batches) < threads:
        blocks = math.ceil(blocks / threads) * threads
    cache = {loop: int(shape.sizes[loop] > 1) for loop in roles.batches}
    cache |= {reduction: ROWS_IN_PASS, roles.lane: share(length, blocks, columns) * (blocks > 1)}
    return Blocking(
        lane=roles.lane,
        lanes=target.lanes,
        cache_tile=tuple(cache.get(loop, 0) for loop in view.loops),
        cache_order=(*roles.batches, roles.lane, *roles.sharing, reduction),
        is_parallel=threads > 1,
        register_tile=tuple(register.get(loop, 1) for loop in view.loops),
        register_order=(*roles.batches, *roles.sharing, roles.lane, reduction),
    )


def _is_streamed(shape: Shape, roles: Roles, packing: Packing | None) -> bool:
    """A weight comes from far away, once in a run. Waiting for it shows unless many rows use it."""
    uses = shape.count(roles.sharing) / roles.kernel.rows
    return packing is not None and packing.is_constant and 1 < uses <= MOST_STREAMED_USES


def _are_sums_far(shape: Shape, roles: Roles, cache: list[int]) -> bool:
    view, output = shape.view, len(shape.view.inputs)
    return (
        shape.is_matmul
        and None not in shape.bound
        and shape.is_contiguous(output, roles.lane)
        and shape.elements(output) * shape.width(output) > shape.target.l2_bytes
        and not any(cache[loop] for loop in view.carried_loops)
    )


def _far_rows(shape: Shape, roles: Roles, cache: list[int]) -> int | None:
    """The CPU follows one long stream well, but not several short ones that keep starting anew."""
    view, narrow = shape.view, 1 - roles.wide
    if not shape.is_matmul or None in shape.bound or len(view.carried_loops) != 1:
        return None
    (reduction,) = view.carried_loops
    is_one_run = (
        roles.row is not None
        and not cache[reduction]
        and shape.is_contiguous(narrow, reduction)
        and stride_along(view, narrow, roles.row) == shape.depth
    )
    is_far = shape.elements(narrow) * shape.width(narrow) > shape.target.l2_bytes // 2
    return narrow if is_one_run and is_far and shape.dot_loop is None else None


def _register_tile(shape: Shape, roles: Roles, packing: Packing | None) -> tuple[int, ...]:
    sizes = {roles.lane: roles.kernel.columns, roles.row: roles.kernel.rows}
    if shape.dot_loop is not None:
        is_mixed = len(shape.extensions) > 1 or (packing is not None and packing.flip_sign)
        needs_correction = shape.target.has_vnni and not is_mixed and shape.width(0) == 1
        size = BYTES_PER_DOT if shape.widens and packing is None else shape.dot_size
        sizes[shape.dot_loop] = CORRECTED_K_TILE if needs_correction else size
    elif shape.is_read_by_lanes(1 - roles.wide):
        sizes[shape.view.carried_loops[-1]] = shape.lanes
    return tuple(sizes.get(loop, 1) for loop in shape.view.loops)


def _panel_bytes(shape: Shape, roles: Roles) -> int:
    width = 2 if shape.widens else shape.width(roles.wide)
    return shape.depth * roles.kernel.columns * width


def _only_a_panel_fits_l1(shape: Shape, roles: Roles) -> bool:
    """Then each panel serves all rows in turn. Otherwise the output is walked row by row."""
    panel_bytes, room = _panel_bytes(shape, roles), shape.target.l1_bytes * 2 // 3
    return panel_bytes <= room < panel_bytes * shape.sizes[roles.lane] // roles.kernel.columns


def _cache_tile(
    shape: Shape, roles: Roles, threads: int, room: int, *, is_packed: bool
) -> list[int]:
    """`room` is for the wide operand's block. The reduction stays whole if a panel fits L2."""
    tile = [0] * shape.view.loop_count
    most, panel_bytes = shape.target.l2_bytes // 2, _panel_bytes(shape, roles)
    cut = _loop_to_cut(shape, panel_bytes / most)
    if is_packed and (panel_bytes > most or shape.bound[cut] is None):
        parts, size = math.ceil(panel_bytes / min(room, most // 2)), shape.sizes[cut]
        tile[cut] = share(size, parts, CORRECTED_K_TILE if size > CORRECTED_K_TILE else 1)
        panel_bytes = panel_bytes * tile[cut] // size
    panels = math.ceil(shape.sizes[roles.lane] / roles.kernel.columns)
    is_reused = shape.count(roles.sharing) > roles.kernel.rows
    blocks = math.ceil(panels / max(room // panel_bytes, 1)) if is_reused or is_packed else 1
    if shape.count(roles.batches) < threads:
        if panels >= 2 * threads or not is_reused:
            blocks = math.ceil(blocks / threads) * threads
        else:
            widest = max(roles.sharing, key=shape.sizes.__getitem__)
            grain = roles.kernel.rows if widest == roles.row else 1
            tile[widest] = share(shape.sizes[widest], threads, grain)
    if blocks > 1 or shape.bound[roles.lane] is None:
        tile[roles.lane] = share(shape.sizes[roles.lane], blocks, roles.kernel.columns)
    for loop in roles.batches if is_packed or threads > 1 else ():
        tile[loop] = int(shape.bound[loop] != 1)
    return tile


def _loop_to_cut(shape: Shape, parts: float) -> int:
    """Cut along the outermost reduction, a panel's blocks are runs that can be prefetched."""
    loops = shape.view.carried_loops
    longest = max(loops, key=shape.sizes.__getitem__)
    is_enough = shape.sizes[loops[0]] > parts > 1 and loops[0] != shape.dot_loop
    return loops[0] if is_enough and shape.bound[longest] is not None else longest


def share(size: int, parts: int, grain: int) -> int:
    """The least multiple of `grain` that covers `size` in that many parts."""
    return math.ceil(size / (parts * grain)) * grain
