"""Measures what this machine can do at best: multiply-adds in registers, and moving memory."""

import ctypes
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from tilewright.backends.llvm import codegen
from tilewright.targets import CACHE_LINE_BYTES, Target

TRIES = 8
TRY_S = 0.001
# Far larger than a cache, so that still more data would be read no faster or slower.
MOST_BYTES = 256 << 20
VECTORS_PER_READ = 8
# Several streams with a store among them can be faster than one of loads, or slower.
MOVES = ("read", "mix")
STREAMS = 4
PAIRWISE_PRODUCTS = {
    16: ("sse2", "sse2.pmadd.wd"),
    32: ("avx2", "avx2.pmadd.wd"),
    64: ("avx512bw", "avx512.pmaddw.d.512"),
}

# Takes memory, how many trips to make over it, and how many times to do that.
Probe = Callable[[int, int, int], None]


def gflops(element: str, threads: int, target: Target) -> float | None:
    """None for a type whose best instructions on this CPU are not known."""
    element = "f32" if element in ("f16", "bf16") else element  # They are computed as f32.
    if element not in _updates(target):
        return None
    operations = _updates(target)[element][2] * _accumulators(target)
    return operations * _trips_per_s(_probes(target)[0][element], 1024, 0, threads) / 1e9


def gbytes_per_s(byte_count: int, threads: int, target: Target) -> float:
    """How fast data of this size is read, or read and written, in whichever cache holds it."""
    trip_bytes = VECTORS_PER_READ * target.vector_bytes
    trips = max(min(byte_count, MOST_BYTES) // threads // trip_bytes, 16)
    rates = (
        _trips_per_s(_probes(target)[0][name], trips, trips * trip_bytes, threads) for name in MOVES
    )
    return trip_bytes * max(rates) / 1e9


def warm_up(target: Target) -> None:
    _probes(target)


def _trips_per_s(probe: Probe, trips: int, byte_count: int, threads: int) -> float:
    memories = [np.ones(byte_count + 4096, np.uint8) for _ in range(threads)]

    def work(memory: np.ndarray, repeats: int) -> float:
        address = memory.ctypes.data + -memory.ctypes.data % CACHE_LINE_BYTES
        start = time.perf_counter()
        probe(address, trips, repeats)
        return time.perf_counter() - start

    repeats = 1
    while work(memories[0], repeats) < TRY_S * len(memories):
        repeats *= 2
    with ThreadPoolExecutor(len(memories)) as pool:

        def work_on_all() -> float:
            # The first share stays on the kernel's own thread: another core may be a slower one.
            start = time.perf_counter()
            others = [pool.submit(work, memory, repeats) for memory in memories[1:]]
            work(memories[0], repeats)
            wait(others)
            return time.perf_counter() - start

        best = min(work_on_all() for _ in range(TRIES))
    return len(memories) * trips * repeats / best


def _accumulators(target: Target) -> int:
    return target.vector_registers * 3 // 4


@functools.cache
def _updates(target: Target) -> dict[str, tuple[str, str, int]]:
    """By element: the accumulator's type, the code from `%old#` to `%new#`, and its operations."""
    width = target.vector_bytes
    updates = {}
    for element, scalar, lanes in (("f32", "float", width // 4), ("f64", "double", width // 8)):
        vector = f"<{lanes} x {scalar}>"
        call = f"@llvm.fmuladd({vector} %zero, {vector} %zero, {vector} %old#)"
        updates[element] = vector, f"%new# = call {vector} {call}", 2 * lanes
    words, halves, octets = (f"<{8 * width // bits} x i{bits}>" for bits in (32, 16, 8))
    add = f"%new# = add {words} %old#, %product#"
    updates["i32"] = words, f"%product# = mul {words} %old#, %old#\n{add}", width // 2
    feature, name = PAIRWISE_PRODUCTS[width]
    if target.has(feature):
        cast = f"%halves# = bitcast {words} %old# to {halves}"
        product = f"%product# = call {words} @llvm.x86.{name}({halves} %halves#, {halves} %halves#)"
        updates["i8"] = words, f"{cast}\n{product}\n{add}", width
    if target.has_vnni:
        call = f"vpdpbusd.{8 * width}({words} %old#, {octets} %bytes, {octets} %bytes)"
        updates["i8"] = words, f"%new# = call {words} @llvm.x86.avx512.{call}", 2 * width
    return updates


def _loop(target: Target, name: str, vector: str, count: int, update: Callable[[int], str]) -> str:
    """A `Probe` in LLVM IR. `update(n)` computes `%new<n>` from `%old<n>`."""
    lines = "\n".join
    return f"""
define void @{name}(ptr %memory, i64 %trips, i64 %repeats) {" ".join(codegen.attributes(target))} {{
entry:
  %bytes = load <{target.vector_bytes} x i8>, ptr %memory
  %opaque = load {vector}, ptr %memory
  %zero = {"sub" if "i32" in vector else "fsub"} {vector} %opaque, %opaque
  {lines(f"%first{n} = load volatile {vector}, ptr %memory" for n in range(count))}
  br label %outer
outer:
  %repeat = phi i64 [1, %entry], [%next_repeat, %again]
  {lines(f"%kept{n} = phi {vector} [%first{n}, %entry], [%new{n}, %again]" for n in range(count))}
  br label %inner
inner:
  %trip = phi i64 [0, %outer], [%next_trip, %inner]
  {lines(f"%old{n} = phi {vector} [%kept{n}, %outer], [%new{n}, %inner]" for n in range(count))}
  {lines(map(update, range(count)))}
  %next_trip = add i64 %trip, 1
  %more_trips = icmp ult i64 %next_trip, %trips
  br i1 %more_trips, label %inner, label %again
again:
  %next_repeat = add i64 %repeat, 1
  %more_repeats = icmp ult i64 %repeat, %repeats
  br i1 %more_repeats, label %outer, label %exit
exit:
  {lines(f"store volatile {vector} %new{n}, ptr %memory" for n in range(count))}
  ret void
}}"""


def _source(target: Target) -> str:
    words = f"<{target.lanes} x i32>"

    def read(n: int) -> str:
        address = f"getelementptr [{VECTORS_PER_READ} x {words}], ptr %memory, i64 %trip, i64 {n}"
        load = f"%at{n} = {address}\n%read{n} = load {words}, ptr %at{n}"
        return f"{load}\n%new{n} = add {words} %old{n}, %read{n}"

    def mix(n: int) -> str:
        stream, place = divmod(n, share := VECTORS_PER_READ // STREAMS)
        row = f"%start{n} = mul i64 %trips, {stream}\n%row{n} = add i64 %start{n}, %trip"
        at = f"%at{n} = getelementptr [{share} x {words}], ptr %memory, i64 %row{n}, i64 {place}"
        access = f"%new{n} = load volatile {words}, ptr %at{n}"
        if stream == STREAMS - 1:
            access = f"store volatile {words} %new0, ptr %at{n}\n%new{n} = add {words} %new0, %zero"
        return f"{row}\n{at}\n{access}"

    def compute(code: str, n: int) -> str:
        return code.replace("#", str(n))

    loops = [
        _loop(
            target,
            f"probe_{element}",
            vector,
            _accumulators(target),
            functools.partial(compute, code),
        )
        for element, (vector, code, _) in _updates(target).items()
    ]
    for name, move in zip(MOVES, (read, mix), strict=True):
        loops.append(_loop(target, f"probe_{name}", words, VECTORS_PER_READ, move))
    return "\n".join(loops)


@functools.cache
def _probes(target: Target) -> tuple[dict[str, Probe], object]:
    """Also the library that holds their code."""
    signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    names = {name: f"probe_{name}" for name in (*_updates(target), *MOVES)}
    library = codegen.load(codegen.object_file(_source(target), target), {}, names.values())
    return {name: signature(library[symbol]) for name, symbol in names.items()}, library
