"""Blocking for matmuls and convolutions, told from their maps.

One input, the wide one, is read in vectors along the lane loop. The other is broadcast, one
element for each row of the register tile.
"""

import math
from dataclasses import dataclass

from tilewright.auto.microkernel import Microkernel, best_microkernel
from tilewright.ir.body import contraction, is_reorderable
from tilewright.ir.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, element_type, is_memref, is_tensor
from tilewright.machine import CACHE_LINE_BYTES, host
from tilewright.transforms.vectorize.contract import BYTES_PER_DOT
from tilewright.transforms.vectorize.plan import stride_along

# What a size that is only known at run time is planned as.
ASSUMED_SIZE = 1024
# Packing pays once this many rows share each packed element.
MIN_ROWS_TO_PACK = 32
# Starting threads takes a few microseconds, or about this many multiply-adds.
MIN_PARALLEL_WORK = 1 << 20
# Cycles to move one vector through a transposition.
TRANSPOSE_CYCLES = 6
# Without a dot product of the inputs' signs, the correction is paid once per tile of k.
CORRECTED_K_TILE = 32


@dataclass(frozen=True)
class Packing:
    operand: int
    inner_tiles: tuple[int, ...]
    outer_order: tuple[int, ...]
    inner_order: tuple[int, ...]
    flip_sign: bool = False


@dataclass(frozen=True)
class Blocking:
    """Tile sizes by loop, from the outermost level in. All zeros: no such level."""

    lane: int
    cache_tile: tuple[int, ...]
    cache_order: tuple[int, ...]
    is_parallel: bool
    register_tile: tuple[int, ...]
    register_order: tuple[int, ...]
    # The broadcast operand is packed once, the wide one for each cache tile.
    narrow_packing: Packing | None
    wide_packing: Packing | None


@dataclass(frozen=True)
class Roles:
    lane: int
    wide: int
    row: int | None
    # The parallel loops that the wide operand does not depend on, `row` among them.
    sharing: list[int]
    kernel: Microkernel
    cycles: float


def is_product(view: Structured) -> bool:
    """Whether two shaped inputs are combined and reduced, as in a matmul."""
    shaped = [
        number
        for number, value in enumerate(view.inputs)
        if (is_memref(value) or is_tensor(value)) and view.is_read(number)
    ]
    if shaped != [0, 1] or len(view.outputs) != 1 or not view.carried_loops:
        return False
    parallel = [_loops(view, number) & set(view.parallel_loops) for number in shaped]
    is_shared = all(_loops(view, number) >= set(view.carried_loops) for number in shaped)
    return is_shared and parallel[0] != parallel[1] and is_reorderable(view)


def plan_product(view: Structured, threads: int) -> Blocking | None:
    """None where the lanes are better spent on the reduction, as in a dot product."""
    if not is_product(view):
        return None
    product = Product(view, threads)
    options = [roles for loop in view.parallel_loops if (roles := product.roles(loop))]
    best = min(options, key=lambda roles: roles.cycles, default=None)
    return None if best is None or product.dot_cycles() < best.cycles else product.blocking(best)


def _loops(view: Structured, operand: int) -> set[int]:
    return {loop for result in view.maps[operand] for loop in result.loops}


class Product:
    def __init__(self, view: Structured, threads: int) -> None:
        bounds = Bounds()
        self.view = view
        self.bound = [bounds.most(size) for size in view.sizes(bounds)]
        self.sizes = [max(ASSUMED_SIZE if size is None else size, 1) for size in self.bound]
        self.depth = self._count(view.carried_loops)
        self.lanes = host().vector_bytes // max(element_bytes(view.outputs[0].type), 4)
        self.threads = threads if math.prod(self.sizes) >= MIN_PARALLEL_WORK else 1
        self.dot_loop = self._dot_loop()

    def roles(self, lane: int) -> Roles | None:
        view = self.view
        holders = [number for number in (0, 1) if lane in _loops(view, number)]
        if len(holders) != 1 or self.sizes[lane] == 1:
            return None
        sharing = [loop for loop in view.parallel_loops if loop not in _loops(view, holders[0])]
        scratch = 3 if self.dot_loop is not None and not _has_vnni() else 0
        options = []
        for row in sharing or [None]:
            rows = 1 if row is None else self.sizes[row]
            kernel = best_microkernel(rows, self.sizes[lane], self.depth, self.lanes, scratch)
            cycles = kernel.cycles * math.prod(self.sizes) / (rows * self.sizes[lane])
            cycles += self._rearranging(lane, holders[0])
            options.append(Roles(lane, holders[0], row, sharing, kernel, cycles))
        return min(reversed(options), key=lambda roles: roles.cycles)

    def dot_cycles(self) -> float:
        """The cost with the lanes on a reduction loop: two loads for each multiply-add."""
        view = self.view
        dense = [n for n in view.carried_loops if {stride_along(view, k, n) for k in (0, 1)} == {1}]
        if not dense:
            return math.inf
        steps = math.prod(self.sizes) / min(self.sizes[dense[-1]], self.lanes)
        return 2 * steps + TRANSPOSE_CYCLES * self._count(view.parallel_loops)

    def blocking(self, roles: Roles) -> Blocking:
        view = self.view
        registers = [1] * view.loop_count
        registers[roles.lane] = roles.kernel.columns
        if roles.row is not None:
            registers[roles.row] = roles.kernel.rows
        wide_packing = self._wide_packing(roles)
        if self.dot_loop is not None:
            is_exact = self._signs() == {"arith.extsi", "arith.extui"} or not _has_vnni()
            is_flipped = wide_packing is not None and wide_packing.flip_sign
            registers[self.dot_loop] = BYTES_PER_DOT if is_exact or is_flipped else CORRECTED_K_TILE
        cache = self._cache_tile(roles, is_packed=wide_packing is not None)
        batches = [n for n in view.parallel_loops if n != roles.lane and n not in roles.sharing]
        rows = sorted(roles.sharing, key=lambda loop: loop == roles.row)
        # A panel that fits L1 stays there for all rows; otherwise the rows' elements do.
        is_small = self._panel_bytes(roles) <= host().l1_bytes // 2 and wide_packing is None
        plane = [roles.lane, *rows] if is_small else [*rows, roles.lane]
        return Blocking(
            lane=roles.lane,
            cache_tile=tuple(cache),
            cache_order=(*batches, roles.lane, *rows, *view.carried_loops),
            is_parallel=self.threads > 1 and any(cache[loop] for loop in view.parallel_loops),
            register_tile=tuple(registers),
            register_order=(*batches, *plane, *view.carried_loops),
            narrow_packing=self._narrow_packing(roles, cache),
            wide_packing=wide_packing,
        )

    def _count(self, loops: list[int] | set[int]) -> int:
        return math.prod(self.sizes[loop] for loop in loops)

    def _rearranging(self, lane: int, wide: int) -> float:
        """The cycles spent on operands that are not contiguous across the lanes."""
        output = len(self.view.inputs)
        moved = sum(
            self._count(_loops(self.view, number)) * passes
            for number, passes in ((wide, 1), (output, 2))
            if stride_along(self.view, number, lane) != 1
        )
        if stride_along(self.view, wide, lane) != 1 and self._dimension(wide, lane) is None:
            # A window cannot be packed, so each use of it gathers.
            moved += math.prod(self.sizes) // 4
        return TRANSPOSE_CYCLES * moved / self.lanes

    def _panel_bytes(self, roles: Roles) -> int:
        return self.depth * roles.kernel.columns * element_bytes(self.view.inputs[roles.wide].type)

    def _cache_tile(self, roles: Roles, *, is_packed: bool) -> list[int]:
        """The wide operand's block takes half of L2. The reduction stays whole if it can."""
        view, columns, room = self.view, roles.kernel.columns, host().l2_bytes // 2
        tile = [0] * view.loop_count
        panel_bytes = self._panel_bytes(roles)
        longest = max(view.carried_loops, key=lambda loop: self.sizes[loop])
        if is_packed and (panel_bytes > room or self.bound[longest] is None):
            parts = math.ceil(2 * panel_bytes / room)
            tile[longest] = _round_up(math.ceil(self.sizes[longest] / parts), CORRECTED_K_TILE)
            panel_bytes = panel_bytes * tile[longest] // self.sizes[longest]
        panels = math.ceil(self.sizes[roles.lane] / columns)
        is_reused = self._count(roles.sharing) > roles.kernel.rows
        blocks = math.ceil(panels / max(room // panel_bytes, 1)) if is_reused or is_packed else 1
        batches = [n for n in view.parallel_loops if n != roles.lane and n not in roles.sharing]
        if self._count(batches) < self.threads:
            if panels >= 2 * self.threads or not is_reused:
                blocks = _round_up(blocks, self.threads)
            elif self.threads > 1:
                widest = max(roles.sharing, key=lambda loop: self.sizes[loop])
                grain = roles.kernel.rows if widest == roles.row else 1
                tile[widest] = _round_up(math.ceil(self.sizes[widest] / self.threads), grain)
        if blocks > 1 or self.bound[roles.lane] is None:
            tile[roles.lane] = math.ceil(panels / blocks) * columns
        if is_packed or self.threads > 1:
            for loop in batches:
                tile[loop] = int(self.bound[loop] != 1)
        return tile

    def _wide_packing(self, roles: Roles) -> Packing | None:
        view, columns = self.view, roles.kernel.columns
        dimension = self._dimension(roles.wide, roles.lane)
        rows = self._count(roles.sharing)
        if dimension is None:
            return None
        rank = len(view.maps[roles.wide])
        tiles = [columns if d == dimension else 0 for d in range(rank)]
        others = [d for d in range(rank) if d != dimension]
        if self.dot_loop is not None and rows > roles.kernel.rows:
            dot = self._dimension(roles.wide, self.dot_loop)
            assert dot is not None
            tiles[dot] = BYTES_PER_DOT
            inner = (*(d for d in others if d != dot), dimension, dot)
            flips = _has_vnni() and self._signs() == {"arith.extsi"} and self._is_matmul()
            return Packing(roles.wide, tuple(tiles), (dimension, *others), inner, flips)
        if stride_along(view, roles.wide, roles.lane) == 1:
            is_one_panel = self.sizes[roles.lane] <= columns
            fits_l1 = self._panel_bytes(roles) * self.sizes[roles.lane] <= host().l1_bytes * columns
            if rows < MIN_ROWS_TO_PACK or is_one_panel or fits_l1:
                return None
        return Packing(roles.wide, tuple(tiles), tuple(range(rank)), (*others, dimension))

    def _narrow_packing(self, roles: Roles, cache: list[int]) -> Packing | None:
        """Only where each step of the reduction would touch another cache line."""
        view, narrow = self.view, 1 - roles.wide
        dimension = None if roles.row is None else self._dimension(narrow, roles.row)
        if dimension is None or self.dot_loop is not None or not self._is_matmul():
            return None
        width = element_bytes(view.inputs[narrow].type)
        stride = stride_along(view, narrow, view.carried_loops[-1])
        is_large = self._count(_loops(view, narrow)) * width > host().l2_bytes // 4
        if not is_large or self.sizes[roles.lane] < 2 * roles.kernel.columns:
            return None
        if stride is not None and stride * width < CACHE_LINE_BYTES:
            return None
        rank = len(view.maps[narrow])
        tiles = [roles.kernel.rows if d == dimension else 0 for d in range(rank)]
        inner = (*(d for d in range(rank) if d != dimension), dimension)
        return Packing(narrow, tuple(tiles), tuple(range(rank)), inner)

    def _dimension(self, operand: int, loop: int) -> int | None:
        """The operand's one dimension that this loop alone indexes."""
        found = [d for d, result in enumerate(self.view.maps[operand]) if loop in result.loops]
        is_plain = len(found) == 1 and self.view.maps[operand][found[0]].loop == loop
        return found[0] if is_plain else None

    def _is_matmul(self) -> bool:
        return all(result.loop is not None for results in self.view.maps for result in results)

    def _signs(self) -> set[str]:
        found = contraction(self.view)
        return {cast.name for casts in found.casts for cast in casts} if found else set()

    def _dot_loop(self) -> int | None:
        """The reduction loop that feeds byte dot products, if the op has any."""
        view, found = self.view, contraction(self.view)
        types = [str(element_type(value.type)) for value in (*view.inputs[:2], *view.outputs)]
        if not found or not found.is_sum_of_products or types != ["i8", "i8", "i32"]:
            return None
        plain = [
            loop
            for loop in view.carried_loops
            if None not in (self._dimension(0, loop), self._dimension(1, loop))
        ]
        return plain[-1] if plain and self.sizes[plain[-1]] >= BYTES_PER_DOT else None


def _has_vnni() -> bool:
    return host().has("avx512vnni") or host().has("avxvnni")


def _round_up(number: int, grain: int) -> int:
    return math.ceil(number / grain) * grain
