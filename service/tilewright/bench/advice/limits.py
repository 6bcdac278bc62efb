"""Explains a kernel's share of the machine's measured peaks, whatever that share is."""

from collections import Counter
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.bench.peaks import share_of
from tilewright.ir.tags import position
from tilewright.ir.traits import PRODUCTS, is_long
from tilewright.ir.types import element_type
from tilewright.protocol import Advice, Benchmark

# Below this share of both peaks, neither is what holds the kernel back.
CLOSE = 0.6
# Checking the arguments and entering the loops takes a good part of a call this short.
SHORT_CALL_S = 2e-7
# These two take extra instructions to pass NaN on.
SLOW_INSTRUCTIONS = ("arith.maximumf", "arith.minimumf", "arith.divf", "math.sqrt")


def limit(benchmark: Benchmark | None) -> Iterator[Advice]:
    if benchmark is None:
        return
    arithmetic, memory = _shares(benchmark)
    if max(arithmetic, memory) > 1:
        yield Advice(
            kind="beyond_peak",
            message="the rates are above what this machine can do, so the kernel skips some of the "
            "work as written, such as a result that nothing uses; go by its time, not its rates",
        )
    elif memory > arithmetic and memory >= CLOSE:
        yield Advice(
            kind="memory_bound",
            message=f"bound by memory, at {memory:.0%} of the bandwidth measured for data of this "
            "size; only moving less data helps much, by fusion or narrower types",
        )
    elif arithmetic >= CLOSE:
        yield Advice(
            kind="compute_bound",
            message=f"bound by arithmetic, at {arithmetic:.0%} of the measured peak; "
            "beyond that only more threads or narrower types help",
        )


def shortfall(ops: list[ir.Operation], benchmark: Benchmark) -> Advice:
    """For a kernel that is far from both peaks, and in which no fault was found."""
    arithmetic, memory = _shares(benchmark)
    if benchmark.median_s < SHORT_CALL_S:
        message = "the call is so short that entering it takes much of its time; give it more work"
        return Advice(kind="short", message=message)
    computing = [op for op in ops if op.results and _is_data(op.results[0].type)]
    if costly := [op for op in computing if _is_costly(op)]:
        names = ", ".join(f"`{name}`" for name in Counter(op.name for op in costly))
        return Advice(
            kind="costly_ops",
            message=f"the peak is that of multiply-adds, and out of reach with {names}: "
            "each counts as one operation, but takes several instructions or a slow one",
            line=position(costly[0])[0],
        )
    if arithmetic > memory and not any(op.name in PRODUCTS for op in computing):
        return Advice(
            kind="no_products",
            message=f"at {arithmetic:.0%} of the peak, which counts two operations for each "
            "multiply-add; this kernel has none, so about 50% is its limit",
        )
    shares = f"at {memory:.0%} of the bandwidth, and no peak is known for this arithmetic"
    if arithmetic:
        shares = f"at {arithmetic:.0%} of the arithmetic peak and {memory:.0%} of the bandwidth"
    elif not benchmark.gflops:
        shares = f"at {memory:.0%} of the bandwidth"
    return Advice(
        kind="below_peaks",
        message=f"{shares}; the rest goes to loads, shuffles, partial tiles, or waiting for a "
        "result or a thread; `tune` tries other tile sizes",
    )


def _is_data(type_: ir.Type) -> bool:
    return not isinstance(element_type(type_), ir.IndexType)


def _is_costly(op: ir.Operation) -> bool:
    return op.name in SLOW_INSTRUCTIONS or is_long(op.name)


def _shares(benchmark: Benchmark) -> tuple[float, float]:
    """Of the arithmetic peak and of the bandwidth; 0 for one that is not known."""
    return (
        share_of(benchmark.gflops, benchmark.peak_gflops),
        share_of(benchmark.gbytes_per_s, benchmark.peak_gbytes_per_s),
    )
