"""The loops of blocks, warps and threads, and those whose copies run ahead."""

import dataclasses
import math
from functools import partial

from iree.compiler import ir

from tilewright.backends.cuda import copies
from tilewright.backends.cuda.dealing import deal
from tilewright.backends.cuda.emitter import EVERY_LANE, GpuEmitter, Point, emits_on_gpu
from tilewright.backends.llvm.emitter import HANDLERS, Emitted
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.blocks import emit_block, emit_op
from tilewright.backends.llvm.flow.loops import allow_all_sizes
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I8, I32, VOID, call
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.ir import gpu
from tilewright.ir.analysis.backing import root
from tilewright.ir.edit import body, defining_op, walk
from tilewright.ir.structured import require_structured
from tilewright.ir.views import ranges_of

# The rounds of a loop of threads are unrolled while that makes no more ops than this.
MOST_UNROLLED_OPS = 160


@emits_on_gpu("gpu.barrier")
def _barrier(emitter: GpuEmitter, op: ir.Operation) -> None:
    call(emitter.builder, "llvm.nvvm.barrier.cta.sync.aligned.all", VOID, I32(0))


@emits_on_gpu("nvvm.bar.warp.sync")
def _warp_barrier(emitter: GpuEmitter, op: ir.Operation) -> None:
    call(emitter.builder, "llvm.nvvm.bar.warp.sync", VOID, EVERY_LANE)


@emits_on_gpu("scf.forall")
def _forall(emitter: GpuEmitter, op: ir.Operation) -> Emitted:
    level, trips = gpu.level_of(op), gpu.most_trips(op, emitter.bounds)
    if level is None or trips is None:
        return HANDLERS[op.name](emitter, op)
    if level == "blocks":
        worker, workers = emitter.block, max(math.prod(trips), 1)
    elif level == "warps":
        worker, workers = emitter.warp, emitter.block_threads // gpu.WARP
    elif gpu.scope_of(op) == "warps":
        worker, workers = emitter.lane, gpu.WARP
    else:
        worker, workers = emitter.thread, emitter.block_threads
    unrolled = max(MOST_UNROLLED_OPS // len(walk(op)), 1)
    deal(emitter, trips, worker, workers, partial(_trip, emitter, op), unrolled)
    return None


def _trip(emitter: GpuEmitter, loop: ir.Operation, point: Point, is_inside: Condition) -> None:
    math, conditions = emitter.math, [is_inside]
    for number, span in enumerate(ranges_of(loop)):
        start, stop, step = emitter.indices([span.start, span.stop, span.step])
        index = math.dot([point.own[number], point.shift[number], 1], [step, step, start])
        emitter.bind([span.index], [index])
        if (emitter.bounds.of(span.stop) - emitter.bounds.of(span.start)).constant is None:
            conditions.append(math.compare(index, "<", stop))
    if gpu.level_of(loop) == "threads":
        allow_all_sizes(emitter, loop)
    with control.within(emitter, None):
        control.choose(emitter, math.all(*conditions), partial(emit_block, emitter, body(loop)))


@emits_on_gpu("scf.for")
def _for(emitter: GpuEmitter, op: ir.Operation) -> Emitted:
    if gpu.PIPELINED not in op.attributes:
        return HANDLERS[op.name](emitter, op)
    return _Pipeline(emitter, op).emit()


class _Pipeline:
    """Trip n works on stage n mod S, while the tiles of the next S - 1 trips are on their way."""

    def __init__(self, emitter: GpuEmitter, loop: ir.Operation) -> None:
        self._emitter, self._loop = emitter, loop
        ops = gpu.statements(loop)
        self._copies = [op for op in ops if gpu.stages_filled_by(op) > 1]
        self._rest = [op for op in ops if op not in self._copies]
        self._stages = min(map(gpu.stages_filled_by, self._copies))
        needed = set(self._copies)
        for op in reversed(ops):
            if op in needed:
                needed.update(filter(None, map(defining_op, op.operands)))
        self._ahead = [op for op in ops if op in needed]
        buffers = {root(op.operands[1]) for op in self._copies}
        # The views of the first stage that were made before the loop.
        self._views = {
            value: view
            for value, view in emitter.values.items()
            if isinstance(view, Buffer) and root(value) in buffers
        }
        self._start, self._stop, self._step = emitter.indices(list(loop.operands)[:3])

    def emit(self) -> None:
        emitter, math = self._emitter, self._emitter.math
        for stage in range(self._stages - 1):
            self._fetch(math.add(self._start, math.mul(self._step, stage)), stage)
        trips = control.trip_count(emitter, self._start, self._stop, self._step)
        stages = [emitted(0), emitted(self._stages - 1)]
        control.stepping_loop(emitter, self._start, self._step, trips, self._trip, stages)
        emitter.values.update(self._views)

    def _trip(self, index: Index, stages: control.Values) -> control.Values:
        emitter, math = self._emitter, self._emitter.math
        current, idle = stages
        copies.wait(emitter, self._stages - 2)
        _barrier(emitter, self._loop)
        self._fetch(math.add(index, math.mul(self._step, self._stages - 1)), idle)
        self._enter(index, current)
        for op in self._rest:
            emit_op(emitter, op)
        following = math.add(current, 1)
        wrapped = math.select(math.compare(following, "==", self._stages), 0, following)
        return [emitted(wrapped), current]

    def _fetch(self, index: Index, stage: Index) -> None:
        """A trip past the end makes an empty group, so that the count of groups stays right."""
        emitter = self._emitter

        def start_copies() -> None:
            self._enter(index, stage)
            for op in self._ahead:
                if op in self._copies:
                    with emitter.blaming(op):
                        copies.start(emitter, require_structured(op))
                else:
                    emit_op(emitter, op)

        control.choose(emitter, emitter.math.compare(index, "<", self._stop), start_copies)
        copies.commit(emitter)

    def _enter(self, index: Index, stage: Index) -> None:
        emitter = self._emitter
        emitter.bind([body(self._loop).arguments[0]], [index])
        for value, view in self._views.items():
            shift = emitted(emitter.math.mul(stage, gpu.byte_count(root(value).type)))
            pointer, base = (
                emitter.builder.gep(it, [shift], source_etype=I8)
                for it in (view.pointer, view.allocation.base)
            )
            allocation = dataclasses.replace(view.allocation, base=base)
            emitter.values[value] = dataclasses.replace(
                view, pointer=pointer, allocation=allocation
            )
