"""Checks each contender's result, then times them in turns."""

import time
from dataclasses import dataclass

import numpy as np

import tilewright
from benchmarks.libraries import peers, workloads
from tilewright.bench.peaks import Peaks, watching
from tilewright.bench.timing import in_turns, python_timer
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.targets import host
from tilewright.verify.reference import evaluate

OURS = "tilewright"
# Of the largest element. One dropped term among 1,024 is some thousand times more.
TOLERANCE = 2e-5


@dataclass(frozen=True)
class Row:
    name: str
    seconds: float
    # By peer: how many times faster Tilewright is. `rate` is the yardstick of `Workload.against`.
    ratios: dict[str, float]
    against: str
    target: float | None
    peak_share: float | None
    compile_s: float
    iree_compile_s: float | None


def measure(workload, seconds, *, with_peers=True, strategy="auto"):
    expected = _expected(workload)
    start = time.perf_counter()
    kernel = tilewright.compile(workload.ir, strategy, threads=workload.threads, verify=False)
    compile_s = time.perf_counter() - start
    contenders = _contenders(workload, kernel, expected, with_peers)
    for name, peer in contenders.items():
        error = np.abs(peer.result - expected).max()
        allowed = TOLERANCE * np.abs(expected).max() if expected.dtype.kind == "f" else 0
        if not error <= allowed:
            raise SystemExit(f"{workload.name}: {name} is off by {error}")
    timers = {name: python_timer(peer.call) for name, peer in contenders.items()}
    yardstick = workloads.matmul(*workloads.CUBE)
    if workload.against == "rate":
        timers["rate"] = python_timer(yardstick.numpy)
    element = workloads.MLIR_TYPES[workload.arguments[0].dtype.name]
    peak = Peaks(element if workload.operations else None, 0, workload.threads, host())
    with watching([peak]) as look_again:
        samples = in_turns(timers, seconds, workload.threads, between_turns=look_again)
    ours = samples.pop(OURS)
    ratios = {name: theirs.over(ours).value for name, theirs in samples.items()}
    if "rate" in ratios:
        ratios["rate"] *= workload.operations / yardstick.operations
    if builds := [ratios.pop(name) for name in peers.IREE_FLAGS if name in ratios]:
        ratios["iree"] = min(builds)
    tuned = contenders.get("iree tuned")
    return Row(
        workload.name,
        ours.median_s,
        ratios,
        workload.against,
        workload.target,
        peak.gflops and workload.operations / ours.median_s / 1e9 / peak.gflops,
        compile_s,
        tuned and tuned.compile_s,
    )


def _expected(workload):
    module = read(workload.ir, {}).module
    arguments = [array.copy() for array in workload.arguments]
    results = evaluate(module, find_entry(module, None), arguments).results
    return arguments[-1] if workload.op else results[0]


def _contenders(workload, kernel, expected, with_peers):
    arguments = workload.arguments
    returned = kernel(*arguments)
    result = arguments[-1] if returned is None else returned
    found = {OURS: peers.Peer(lambda: kernel(*arguments), result.copy())}
    if workload.numpy:
        found["numpy"] = peers.Peer(workload.numpy, workload.numpy().copy())
    if with_peers:
        found |= {name: peers.iree(workload, flags) for name, flags in peers.IREE_FLAGS.items()}
    if with_peers and workload.onnx:
        found["onnx"] = peers.onnx_runtime(workload, expected)
    return {name: peer for name, peer in found.items() if peer}
