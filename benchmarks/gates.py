"""Whether a 10% gate passes a strategy against itself, and fails one that is 30% slower.

python -m benchmarks.gates [--runs 20] [--noise PROCESSES]
"""

import argparse
import multiprocessing
import random
import sys
import time

import numpy as np

from tilewright import pipeline, tuning
from tilewright.measure.gates import judge
from tilewright.models import CompareRequest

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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--noise", type=int, default=multiprocessing.cpu_count())
    options = parser.parse_args()
    for _ in range(options.noise):
        multiprocessing.Process(target=make_noise, daemon=True).start()
    pipeline.warm_up()
    mistakes = 0
    for title, repeats, should_pass in (("against itself", 10, True), ("30% slower", 13, False)):
        verdicts = [gate(repeats) for _ in range(options.runs)]
        slowdowns = [verdict.slowdown for verdict in verdicts]
        failed = sum(not verdict.passed for verdict in verdicts)
        measured = f"measured {min(slowdowns):.3f} to {max(slowdowns):.3f}"
        print(f"{title}: failed {failed} of {options.runs} runs; {measured}")
        mistakes += sum(verdict.passed != should_pass for verdict in verdicts)
    return 1 if mistakes else 0


if __name__ == "__main__":
    sys.exit(main())
