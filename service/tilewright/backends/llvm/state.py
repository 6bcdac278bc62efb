"""The 64-bit words of the state that each thread of a call passes to every emitted function."""

from tilewright.backends.llvm.instructions import (
    I64,
    PTR,
    Builder,
    LLValue,
    call,
    load_word,
    store_word,
)

DETAILS = 0  # the numbers that a fault's message shows
MAX_DETAILS = 4
HEAP = 4  # the ring of the call's live blocks, which its threads share
DEPTH = 5  # calls in progress
STACK_TOP = 6  # the stack's address when the thread entered the kernel
IS_WORKER = 7  # 1 inside a parallel loop, where further ones stay on their thread
WORDS = 8


def start(builder: Builder, state: LLValue, heap: LLValue) -> None:
    store_word(builder, heap, state, HEAP)
    store_word(builder, I64(0), state, DEPTH)
    enter_thread(builder, state, is_worker=False)


def inherit(builder: Builder, parent: LLValue, state: LLValue) -> None:
    for word in (HEAP, DEPTH, STACK_TOP, IS_WORKER):
        store_word(builder, load_word(builder, parent, word), state, word)


def enter_thread(builder: Builder, state: LLValue, *, is_worker: bool) -> None:
    store_word(builder, stack_address(builder), state, STACK_TOP)
    store_word(builder, I64(int(is_worker)), state, IS_WORKER)


def stack_address(builder: Builder) -> LLValue:
    return builder.ptrtoint(call(builder, "llvm.stacksave.p0", PTR), I64)


def copy_details(builder: Builder, source: LLValue, target: LLValue) -> None:
    for word in range(DETAILS, DETAILS + MAX_DETAILS):
        store_word(builder, load_word(builder, source, word), target, word)
