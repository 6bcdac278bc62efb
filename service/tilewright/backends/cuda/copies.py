"""A copy into workgroup memory, in which neighbouring threads move neighbouring bytes."""

import math
from functools import partial

from llvmlite import ir as ll

from tilewright.backends.cuda.dealing import deal
from tilewright.backends.cuda.emitter import GLOBAL, SHARED, GpuEmitter, Point
from tilewright.backends.llvm import elements
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Condition, Index
from tilewright.backends.llvm.instructions import I32, VOID, LLValue, call
from tilewright.ir import gpu
from tilewright.ir.analysis.backing import root
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, layout_of

# By their bytes, the copies that bypass the registers. The widest one bypasses L1 too.
ASYNCHRONOUS = {4: "ca", 8: "ca", 16: "cg"}


def start(emitter: GpuEmitter, view: Structured) -> None:
    """The copy is done after `commit`, `wait` and a barrier."""
    bounds, math_ = emitter.bounds, emitter.math
    source, target = map(emitter.buffer, view.operands)
    sizes = view.sizes(bounds)
    strides = dict(
        zip((it.loop for it in view.maps[0]), layout_of(view.inputs[0].type)[0], strict=True)
    )
    order = sorted(view.loops, key=lambda loop: -abs(strides.get(loop) or math.inf))
    widths = [1] * view.loop_count
    for loop in order[-1:]:
        widths[loop] = _width(emitter, view, loop)
    byte_count = math.prod(widths) * source.element_bytes
    is_direct = byte_count in ASYNCHRONOUS and not gpu.is_shared(root(view.inputs[0]))
    actual = [target.sizes[d] for d in sorted(view.loops, key=lambda d: view.maps[1][d].loop or 0)]

    def move(point: Point) -> None:
        from_ = emitter.address(source, view.maps[0], point)
        to = emitter.address(target, view.maps[1], point)
        if is_direct:
            _start_asynchronous(emitter, to, from_, byte_count)
        else:
            type_ = ll.VectorType(elements.storage_type(source.element), math.prod(widths))
            loaded = emitter.builder.load(from_, typ=type_, align=byte_count)
            emitter.builder.store(loaded, to, align=byte_count)

    def visit(piece: Point, is_inside: Condition) -> None:
        own: list[Index] = [math_.mul(piece.own[order.index(n)], widths[n]) for n in view.loops]
        point = Point(own, [piece.shift[order.index(n)] * widths[n] for n in view.loops])
        edges = (
            math_.compare(own[n], "<", math_.sub(actual[n], point.shift[n]))
            for n in view.loops
            if sizes[n].constant is None
        )
        control.choose(emitter, math_.all(is_inside, *edges), partial(move, point))

    pieces = [(bounds.most(sizes[loop]) or 0) // widths[loop] for loop in order]
    deal(emitter, pieces, emitter.thread, emitter.block_threads, visit)


def _width(emitter: GpuEmitter, view: Structured, loop: int) -> int:
    """As many elements along the loop as are aligned on both sides, and divide every row."""
    bounds, width = emitter.bounds, element_bytes(view.inputs[0].type)
    byte_count = math.gcd(gpu.ACCESS_BYTES, bounds.multiple_of(view.sizes(bounds)[loop]) * width)
    for operand, results in zip(view.operands, view.maps, strict=True):
        loops = [result.loop for result in results]
        is_plain = loops.count(loop) == 1
        aligned = is_plain and gpu.row_alignment(operand, loops.index(loop), bounds)
        byte_count = math.gcd(byte_count, aligned or width)
    return byte_count // width


def _start_asynchronous(emitter: GpuEmitter, to: LLValue, from_: LLValue, byte_count: int) -> None:
    builder = emitter.builder
    name = f"llvm.nvvm.cp.async.{ASYNCHRONOUS[byte_count]}.shared.global.{byte_count}"
    call(
        builder, name, VOID, builder.addrspacecast(to, SHARED), builder.addrspacecast(from_, GLOBAL)
    )


def commit(emitter: GpuEmitter) -> None:
    """The thread's copies since the last time become a group."""
    call(emitter.builder, "llvm.nvvm.cp.async.commit.group", VOID)


def wait(emitter: GpuEmitter, pending_groups: int) -> None:
    call(emitter.builder, "llvm.nvvm.cp.async.wait.group", VOID, I32(pending_groups))
