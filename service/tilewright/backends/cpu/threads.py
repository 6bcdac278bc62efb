"""Runs a loop's iterations on threads: its body is outlined, and each thread takes one stretch."""

from collections.abc import Callable
from dataclasses import dataclass

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import state
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.captures import Closure
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import (
    I8,
    I32,
    I64,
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
from tilewright.backends.llvm.word_layout import WordLayout

# Each thread has a lane of words: its state, then these, then its share of the reductions.
BODY, CAPTURED, NUMBER, STATUS, PARTIAL = range(state.WORDS, state.WORDS + 5)
WORDS_PER_CACHE_LINE = 8
PARALLEL = "tilewright_parallel"


@dataclass(frozen=True)
class Work:
    total: Index
    # What `iteration(emitter, numbers, position)` needs from outside the op.
    numbers: list[Index]
    iteration: Callable[[Emitter, list[Index], Index], Values]
    combine: Callable[[Emitter, Values, Values], Values]


def run(emitter: Emitter, op: ir.Operation, work: Work, initial: Values) -> Values:
    """Returns the reductions, whose parts are combined in the order of the iterations."""
    builder, math = emitter.builder, emitter.math
    closure = Closure(emitter, op, [work.total, *work.numbers])
    partial = WordLayout([value.type for value in initial])
    body = _outline(emitter, op, work, closure, partial)
    lines = -(-(PARTIAL + partial.byte_size // 8) // WORDS_PER_CACHE_LINE)
    lane_words = lines * WORDS_PER_CACHE_LINE
    lanes = emitter.scratch(8 * lane_words * emitter.threads)
    layout = WordLayout([part.type for part in closure.parts])
    layout.store(builder, captured := emitter.scratch(layout.byte_size), closure.parts)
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
    outer: Emitter, op: ir.Operation, work: Work, closure: Closure, partial: WordLayout
) -> LLValue:
    emitter = Emitter(outer.module_builder, outer.module_builder.add_function("parallel", []))
    emitter.threads = 1
    builder, math, lane = emitter.builder, emitter.math, emitter.state
    with emitter.blaming(op):
        layout = WordLayout([part.type for part in closure.parts])
        captured = layout.load(builder, load_word(builder, lane, CAPTURED, PTR))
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
    builder, math = emitter.builder, emitter.math

    def on_threads() -> None:
        worker = _worker(builder.module)
        call(builder, PARALLEL, VOID, worker, lanes, I64(lane_bytes), emitted(count))

    def here(number: Index, _: Values) -> Values:
        offset = emitted(math.mul(number, lane_bytes))
        _run_lane(builder, builder.gep(lanes, [offset], source_etype=I8))
        return []

    is_outermost = math.compare(load_word(builder, emitter.state, state.IS_WORKER), "==", 0)
    launches = math.all(math.compare(count, ">", 1), is_outermost)
    control.choose(
        emitter, launches, on_threads, lambda: control.counted_loop(emitter, count, here)
    )


def _run_lane(builder: Builder, lane: LLValue) -> None:
    body = load_word(builder, lane, BODY, ll.FunctionType(I32, [PTR]).as_pointer())
    store_word(builder, builder.call(body, [lane]), lane, STATUS)


def _worker(module: ll.Module) -> LLValue:
    """What the runtime calls for each lane."""
    if "worker" not in module.globals:
        function = ll.Function(module, ll.FunctionType(VOID, [PTR]), "worker")
        function.linkage = "internal"
        builder = ll.IRBuilder(function.append_basic_block())
        state.enter_thread(builder, function.args[0], is_worker=True)
        _run_lane(builder, function.args[0])
        builder.ret_void()
    return address_of(module.globals["worker"])
