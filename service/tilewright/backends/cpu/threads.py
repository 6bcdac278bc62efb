"""Runs a loop's iterations on threads: its body is outlined, and each thread takes one stretch."""

from collections.abc import Callable
from dataclasses import dataclass

from iree.compiler import ir
from llvmlite import ir as ll
from numba import config
from numba.core import cgutils

from tilewright.backends.cpu import control, state
from tilewright.backends.cpu.blocks import blaming
from tilewright.backends.cpu.control import Values
from tilewright.backends.cpu.emitter import Emitter
from tilewright.backends.cpu.indices import Index, emitted
from tilewright.backends.cpu.instructions import (
    I8,
    I32,
    I64,
    NULL,
    PTR,
    VOID,
    Builder,
    LLValue,
    address_of,
    call,
    load_word,
    slot,
    store_word,
)
from tilewright.backends.cpu.module_builder import Unit
from tilewright.backends.cpu.outlining import Closure
from tilewright.backends.cpu.value_blocks import Record
from tilewright.targets.cores import usable_cores

# Each thread has a lane of words: its state, then these, then its share of the reductions.
BODY, CAPTURED, NUMBER, STATUS, PARTIAL = range(state.WORDS, state.WORDS + 5)
WORDS_PER_CACHE_LINE = 8


@dataclass(frozen=True)
class Work:
    total: Index
    # What `iteration(emitter, numbers, position)` needs from outside the op.
    numbers: list[Index]
    iteration: Callable[[Emitter, list[Index], Index], Values]
    combine: Callable[[Emitter, Values, Values], Values]


def usable_threads(wanted: int) -> int:
    """What a kernel and all that it is compared with get. numba's pool cannot grow."""
    return wanted if wanted == 1 else min(wanted, usable_cores(), int(config.NUMBA_NUM_THREADS))


def run(emitter: Emitter, op: ir.Operation, work: Work, initial: Values) -> Values:
    """Returns the reductions, whose parts are combined in the order of the iterations."""
    builder, math = emitter.builder, emitter.math
    closure = Closure(emitter, op, [work.total, *work.numbers])
    partial = Record([value.type for value in initial])
    body = _outline(emitter, op, work, closure, partial)
    lines = -(-(PARTIAL + partial.byte_size // 8) // WORDS_PER_CACHE_LINE)
    lane_words = lines * WORDS_PER_CACHE_LINE
    lanes = emitter.scratch(8 * lane_words * emitter.threads)
    record = Record([part.type for part in closure.parts])
    record.store(builder, captured := emitter.scratch(record.byte_size), closure.parts)
    count = math.min(work.total, emitter.threads)

    def lane_of(number: Index) -> LLValue:
        return builder.gep(lanes, [emitted(math.mul(number, lane_words))], source_etype=I64)

    def prepare(number: Index, _: Values) -> Values:
        state.inherit(builder, emitter.state, lane_of(number))
        words = {BODY: address_of(body), CAPTURED: captured, NUMBER: number}
        for position, value in words.items():
            store_word(builder, emitted(value), lane_of(number), position)
        return []

    def collect(number: Index, reduced: Values) -> Values:
        lane = lane_of(number)
        status = load_word(builder, lane, STATUS, I32)
        state.copy_details(builder, lane, emitter.state)
        emitter.pass_on(status)
        return work.combine(emitter, reduced, partial.load(builder, slot(builder, lane, PARTIAL)))

    control.counted_loop(emitter, count, prepare)
    _launch(emitter, lanes, 8 * lane_words, count)
    return control.counted_loop(emitter, count, collect, initial)


def _outline(
    outer: Emitter, op: ir.Operation, work: Work, closure: Closure, partial: Record
) -> LLValue:
    emitter = Emitter(outer.unit, outer.unit.add_function("parallel", []))
    emitter.threads = 1
    builder, math, lane = emitter.builder, emitter.math, emitter.state
    with blaming(emitter, op):
        record = Record([part.type for part in closure.parts])
        captured = record.load(builder, load_word(builder, lane, CAPTURED, PTR))
        total, *numbers = closure.open(emitter, captured)
        number = load_word(builder, lane, NUMBER)
        share, extra = math.floordiv(total, outer.threads), math.mod(total, outer.threads)
        first = math.add(math.mul(number, share), math.min(number, extra))
        count = math.add(share, math.select(math.compare(number, "<", extra), 1, 0))

        def iteration(position: Index, reduced: Values) -> Values:
            own = work.iteration(emitter, numbers, position)
            if not own:
                return []
            is_first = math.compare(position, "==", first)
            return control.choose(
                emitter, is_first, lambda: own, lambda: work.combine(emitter, reduced, own)
            )

        unset = [type_(None) for type_ in partial.types]
        reduced = control.stepping_loop(emitter, first, 1, count, iteration, unset)
    partial.store(builder, slot(builder, lane, PARTIAL), reduced)
    builder.ret(I32(0))
    return emitter.function


def _launch(emitter: Emitter, lanes: LLValue, lane_bytes: int, count: Index) -> None:
    builder, math, unit = emitter.builder, emitter.math, emitter.unit

    def on_threads() -> Values:
        if unit.exported:
            job = emitter.words([lanes, lane_bytes, count, 0])
            team = builder.trunc(emitted(count), I32)
            call(builder, "GOMP_parallel", VOID, _openmp_worker(unit), job, team, I32(0))
        else:
            # What `prange` compiles to: a loop over one array, here that of the lanes.
            arrays = (emitter.words([value]) for value in (lanes, count, lane_bytes))
            shape = NULL, I64(0), I64(1), I32(emitter.threads)
            call(builder, "numba_parallel_for", VOID, _numba_worker(unit), *arrays, *shape)
        return []

    def here(number: Index, _: Values) -> Values:
        _run_lane(builder, lanes, emitted(math.mul(number, lane_bytes)), is_worker=False)
        return []

    is_outermost = math.compare(load_word(builder, emitter.state, state.IS_WORKER), "==", 0)
    launches = math.all(math.compare(count, ">", 1), is_outermost)
    control.choose(
        emitter, launches, on_threads, lambda: control.counted_loop(emitter, count, here)
    )


def _run_lane(builder: Builder, lanes: LLValue, offset: LLValue, *, is_worker: bool) -> None:
    lane = builder.gep(lanes, [offset], source_etype=I8)
    if is_worker:
        state.enter_thread(builder, lane, is_worker=True)
    body = load_word(builder, lane, BODY, ll.FunctionType(I32, [PTR]).as_pointer())
    store_word(builder, builder.call(body, [lane]), lane, STATUS)


def _worker(unit: Unit, parameters: int) -> tuple[LLValue, Builder]:
    function = ll.Function(unit.module, ll.FunctionType(VOID, [PTR] * parameters), "worker")
    function.linkage = "internal"
    return function, ll.IRBuilder(function.append_basic_block())


def _numba_worker(unit: Unit) -> LLValue:
    """A generalized ufunc's loop: it gets the first lane, their number and their distance."""
    if "worker" not in unit.module.globals:
        function, builder = _worker(unit, 4)
        first = builder.load(function.args[0], typ=PTR)
        count, distance = (builder.load(argument, typ=I64) for argument in function.args[1:3])
        with cgutils.for_range(builder, count) as loop:
            _run_lane(builder, first, builder.mul(loop.index, distance), is_worker=True)
        builder.ret_void()
    return address_of(unit.module.globals["worker"])


def _openmp_worker(unit: Unit) -> LLValue:
    """Claims lanes until none is left, since OpenMP may start fewer threads than asked for."""
    if "worker" not in unit.module.globals:
        function, builder = _worker(unit, 1)
        (job,) = function.args
        first = load_word(builder, job, 0, PTR)
        distance, count = load_word(builder, job, 1), load_word(builder, job, 2)
        claim = builder.append_basic_block("claim")
        builder.branch(claim)
        builder.position_at_end(claim)
        number = builder.atomic_rmw("add", slot(builder, job, 3), I64(1), "monotonic")
        with builder.if_then(builder.icmp_signed("<", number, count)):
            _run_lane(builder, first, builder.mul(number, distance), is_worker=True)
            builder.branch(claim)
        builder.ret_void()
    return address_of(unit.module.globals["worker"])
