"""Whether a 10% gate passes a strategy against itself, and fails one that is 30% slower.

python -m benchmarks.gates [--runs 20] [--noise PROCESSES]
Without options, it rewrites its part of docs/performance.md.
"""

import argparse
import multiprocessing
import random
import sys
import time

import numpy as np

from benchmarks.publishing import cpu, report_limits
from tilewright import pipeline, tuning
from tilewright.bench.gates import judge
from tilewright.protocol import CompareRequest

MAX_SLOWDOWN = 1.1
# A strategy sets how often the same product is computed, so its slowdown is known beforehand.
PROGRAM = """
func.func @matmul(%a: memref<96x128xf32>, %b: memref<128x128xf32>, %c: memref<96x128xf32>) {
  affine.for %i = 0 to ${REPEATS} {
    linalg.matmul ins(%a, %b : memref<96x128xf32>, memref<128x128xf32>) outs(%c : memref<96x128xf32>)
  }
  return
}"""  # noqa: E501


def repeating(repeats):
    steps = [{"tile": {"sizes": ["$host_mr", "$host_nr", 1]}}, "vectorize"]
    return {"params": {"REPEATS": repeats}, "steps": steps}


def make_noise():
    """Bursts of arithmetic and memory traffic, as from another job on the machine."""
    data = np.ones(1 << 23, np.float32)
    while True:
        until = time.monotonic() + random.uniform(0.002, 0.2)
        while time.monotonic() < until:
            np.sqrt(data, out=data)
        time.sleep(random.uniform(0.002, 0.1))


def gate(repeats):
    strategies = {"candidate": repeating(repeats), "baseline": repeating(10)}
    result = tuning.compare(CompareRequest(ir=PROGRAM, strategies=strategies))
    return judge(result, "candidate", "baseline", MAX_SLOWDOWN)


def spread(verdicts):
    slowdowns = [verdict.slowdown for verdict in verdicts]
    return f"{min(slowdowns):.3f} to {max(slowdowns):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--noise", type=int, default=multiprocessing.cpu_count())
    options = parser.parse_args()
    for _ in range(options.noise):
        multiprocessing.Process(target=make_noise, daemon=True).start()
    pipeline.warm_up()
    same, slower = ([gate(repeats) for _ in range(options.runs)] for repeats in (10, 13))
    summary = (
        f"{cpu()} {options.runs} runs each, beside {options.noise} busy processes. A strategy "
        f"measured {spread(same)} times itself, and one with 30% more work {spread(slower)}."
    )
    rows = [
        ("Runs that failed against itself", sum(not verdict.passed for verdict in same), 0),
        ("Runs that passed with 30% more work", sum(verdict.passed for verdict in slower), 0),
    ]
    return report_limits("gates", summary, rows)


if __name__ == "__main__":
    sys.exit(main())
