"""A warp's reduction: each thread combines every 32nd term, and shuffles join their results."""

from functools import partial

from llvmlite import ir as ll

from tilewright.backends.cuda import warp_tiles
from tilewright.backends.cuda.dealing import MOST_UNROLLED_ROUNDS
from tilewright.backends.cuda.emitter import EVERY_LANE, GpuEmitter, Point
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import F32, F64, I32, I64, LLValue, call, resize
from tilewright.backends.llvm.vector.combining import Combiner, in_a_tree
from tilewright.ir.body import combiner
from tilewright.ir.gpu import WARP
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type


def emit_reduction(emitter: GpuEmitter, view: Structured, loop: int) -> None:
    found = combiner(view, 0)
    assert found is not None
    combine = Combiner(emitter.builder, found.kind, element_type(view.outputs[0].type))
    sizes = [1 if n == loop else warp_tiles.loop_size(emitter, view, n) for n in view.loops]

    def finish(point: Point, total: LLValue) -> None:
        start = warp_tiles.load(emitter, view, -1, point)
        warp_tiles.store(emitter, view, point, combine(start, total))

    def reduce(indices: list[Index]) -> None:
        total = _own_total(emitter, view, loop, indices, combine)
        for distance in (16, 8, 4, 2, 1):
            total = combine(total, _exchanged(emitter, total, distance))
        is_first = emitter.builder.icmp_unsigned("==", emitter.lane, I32(0))
        control.choose(
            emitter, is_first, partial(finish, Point(indices, [0] * len(indices)), total)
        )

    control.each_index(emitter, sizes, reduce)


def _own_total(
    emitter: GpuEmitter, view: Structured, loop: int, indices: list[Index], combine: Combiner
) -> LLValue:
    lane, size = emitter.wide(emitter.lane), warp_tiles.loop_size(emitter, view, loop)

    def add(index: Index, totals: control.Values, shift: int = 0) -> control.Values:
        own = [index if n == loop else indices[n] for n in view.loops]
        point = Point(own, [shift * (n == loop) for n in view.loops])
        inputs = range(len(view.inputs))
        read = {n: warp_tiles.load(emitter, view, n, point) for n in inputs if view.is_read(n)}
        return [warp_tiles.compute(emitter, view, point, read | {len(inputs): totals[0]})]

    if isinstance(size, int) and size % WARP == 0 and 0 < size <= 2 * MOST_UNROLLED_ROUNDS * WARP:
        terms = (add(lane, [combine.identity(1)], shift)[0] for shift in range(0, size, WARP))
        return in_a_tree(combine, terms)
    trips = control.trip_count(emitter, lane, size, WARP)
    return control.stepping_loop(emitter, lane, WARP, trips, add, [combine.identity(1)])[0]


def _exchanged(emitter: GpuEmitter, value: LLValue, distance: int) -> LLValue:
    """The value of the thread whose number differs in that bit."""
    builder = emitter.builder
    integer = {F32: I32, F64: I64}.get(value.type, value.type)
    bits = builder.bitcast(value, integer)
    words = -(-integer.width // I32.width)
    whole, parts = ll.IntType(words * I32.width), ll.VectorType(I32, words)
    own = received = builder.bitcast(resize(builder, bits, whole, signed=False), parts)
    for n in map(I32, range(words)):
        operands = EVERY_LANE, builder.extract_element(own, n), I32(distance), I32(WARP - 1)
        word = call(builder, "llvm.nvvm.shfl.sync.bfly.i32", I32, *operands)
        received = builder.insert_element(received, word, n)
    narrowed = resize(builder, builder.bitcast(received, whole), integer, signed=False)
    return builder.bitcast(narrowed, value.type)
