"""Deals the points of a box to threads, warps or blocks, in turn."""

import math
from collections.abc import Callable, Sequence

from tilewright.backends.cuda.emitter import GpuEmitter, Point
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Condition, Index, emitted
from tilewright.backends.llvm.instructions import I32, LLValue

MOST_UNROLLED_ROUNDS = 16


def deal(
    emitter: GpuEmitter,
    sizes: Sequence[int],
    worker: LLValue,
    workers: int,
    visit: Callable[[Point, Condition], None],
    unrolled: int = MOST_UNROLLED_ROUNDS,
) -> None:
    """`visit` gets a point for each round, and whether it is inside. The last index is fastest."""
    builder, count = emitter.builder, math.prod(sizes)
    rounds = -(-count // workers)

    def play(round_: Index, _: control.Values) -> control.Values:
        first = emitter.math.mul(round_, workers)
        number = builder.add(worker, builder.trunc(emitted(first), I32))
        is_full = count % workers == 0 or (isinstance(first, int) and first + workers <= count)
        is_inside = is_full or builder.icmp_unsigned("<", number, I32(count))
        if isinstance(first, int) and _never_carries(sizes, workers):
            visit(Point(_digits(emitter, worker, sizes), _constant_digits(first, sizes)), is_inside)
        else:
            visit(Point(_digits(emitter, number, sizes), [0] * len(sizes)), is_inside)
        return []

    if rounds <= unrolled:
        for round_ in range(rounds):
            play(round_, [])
    else:
        control.counted_loop(emitter, rounds, play)


def _never_carries(sizes: Sequence[int], workers: int) -> bool:
    """Whether the digits of a worker's number and of a multiple of `workers` add up one by one."""
    for size in reversed(sizes[1:]):
        if workers % size:
            return size % workers == 0
        workers //= size
    return True


def _digits(emitter: GpuEmitter, number: LLValue, sizes: Sequence[int]) -> list[Index]:
    builder = emitter.builder
    digits: list[Index] = []
    for size in reversed(sizes[1:]):
        digits.append(0 if size == 1 else emitter.wide(builder.urem(number, I32(size))))
        number = builder.udiv(number, I32(size))
    return [0 if sizes[0] == 1 else emitter.wide(number), *reversed(digits)] if sizes else []


def _constant_digits(number: int, sizes: Sequence[int]) -> list[int]:
    return [number // math.prod(sizes[d + 1 :]) % size for d, size in enumerate(sizes)]
