"""A warp's product of f16 or bf16 tiles, as `mma.sync` of 16 rows, 8 columns and 16 terms."""

import itertools

from llvmlite import ir as ll

from tilewright.backends.cuda.emitter import SHARED, GpuEmitter, Point
from tilewright.backends.cuda.warp_tiles import SIDE, WarpTile, loop_size
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import F16, F32, I32, LLValue, call
from tilewright.ir import gpu
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type
from tilewright.ir.warp_ops import Product

STEP = 2 * SIDE
FOUR_WORDS, FOUR_SUMS = ll.LiteralStructType([I32] * 4), ll.LiteralStructType([F32] * 4)
MMA = {
    "f16": "llvm.nvvm.mma.m16n8k16.row.col.f32.f32",
    "bf16": "llvm.nvvm.mma.m16n8k16.row.col.bf16",
}


def emit_product(emitter: GpuEmitter, view: Structured, product: Product) -> None:
    builder, tile = emitter.builder, WarpTile(emitter, view, product)
    left = _Factor(emitter, view, product.left, product.rows, product.depth, is_left=True)
    right = _Factor(emitter, view, product.right, product.columns, product.depth, is_left=False)
    element = str(element_type(view.inputs[0].type))
    word = ll.VectorType(F16, 2) if element == "f16" else I32

    sums = {place: tile.read_sum(place) for place in tile.places()}
    for term in range(0, emitter.bounds.most(view.sizes(emitter.bounds)[product.depth]) or 0, STEP):
        rows = {row: left.load(row, term) for row in range(0, tile.rows, STEP)}
        columns = {column: right.load(column, term) for column in range(0, tile.columns, STEP)}
        for row, column in itertools.product(rows, range(0, tile.columns, SIDE)):
            half = column % STEP // SIDE
            words = [*rows[row], *columns[column - column % STEP][2 * half : 2 * half + 2]]
            places = list(itertools.product((row, row + SIDE), (column, column + 1)))
            operands = [builder.bitcast(it, word) for it in words]
            starts = [sums.get(place, F32(0)) for place in places]
            result = call(builder, MMA[element], FOUR_SUMS, *operands, *starts)
            for number, place in enumerate(places):
                if place in sums:
                    sums[place] = builder.extract_value(result, number)
    for place, total in sums.items():
        tile.write_sum(place, total)


class _Factor:
    """Loads squares of 16 by 16 with `ldmatrix`, for which each thread names one row of 8."""

    def __init__(
        self,
        emitter: GpuEmitter,
        view: Structured,
        number: int,
        own: int,
        depth: int,
        *,
        is_left: bool,
    ) -> None:
        self._emitter, self._view, self._number = emitter, view, number
        self._own, self._depth = own, depth
        builder, lane = emitter.builder, emitter.lane
        loops = [result.loop for result in view.maps[number]]
        aligned = gpu.row_alignment(view.operands[number], loops.index(depth), emitter.bounds)
        self._along, across = (depth, own) if aligned == gpu.ACCESS_BYTES else (own, depth)

        # The loop along which the quarters of a square follow each other, as `mma` takes them.
        first, second = (own, depth) if is_left else (depth, own)
        self._quarters = [{first: n % 2 * SIDE, second: n // 2 * SIDE} for n in range(4)]
        offsets = {
            first: builder.and_(lane, I32(SIDE)),
            second: builder.lshr(builder.and_(lane, I32(STEP)), I32(1)),
        }
        offsets[across] = builder.or_(offsets[across], builder.and_(lane, I32(SIDE - 1)))
        self._offsets = {loop: emitter.wide(offset) for loop, offset in offsets.items()}

    def load(self, start: int, term: int) -> list[LLValue]:
        emitter, view, builder = self._emitter, self._view, self._emitter.builder
        own: list[Index] = [0] * view.loop_count
        shift = [0] * view.loop_count
        for loop, first in ((self._own, start), (self._depth, term)):
            own[loop], shift[loop] = self._inside(loop, first)
        buffer = emitter.buffer(view.operands[self._number])
        address = emitter.address(buffer, view.maps[self._number], Point(own, shift))
        transposed = ".trans" * (self._along == self._own)
        name = f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{transposed}.b16.p3"
        square = call(builder, name, FOUR_WORDS, builder.addrspacecast(address, SHARED))
        return [
            self._without_excess(builder.extract_value(square, n), term + quarter[self._depth])
            for n, quarter in enumerate(self._quarters)
        ]

    def _inside(self, loop: int, first: int) -> tuple[Index, int]:
        """A row past the edge is read from the last one instead."""
        math, size = self._emitter.math, loop_size(self._emitter, self._view, loop)
        if isinstance(size, int) and first + STEP <= size:
            return self._offsets[loop], first
        last = math.max(math.sub(size, 1), 0)
        if loop == self._along:
            last = math.mul(math.floordiv(last, SIDE), SIDE)
        return math.min(math.add(self._offsets[loop], first), last), 0

    def _without_excess(self, pair: LLValue, first: int) -> LLValue:
        """Terms past the end become 0 in both factors, since what memory holds may be a NaN."""
        emitter, builder, math = self._emitter, self._emitter.builder, self._emitter.math
        room = math.sub(loop_size(emitter, self._view, self._depth), first)
        if isinstance(room, int) and room >= SIDE:
            return pair
        own = math.mul(emitter.wide(builder.urem(emitter.lane, I32(4))), 2)
        has_one, has_two = (emitted(math.compare(math.add(own, n), "<", room)) for n in (0, 1))
        mask = builder.select(has_two, I32(-1), builder.select(has_one, I32(0xFFFF), I32(0)))
        return builder.and_(pair, mask)
