"""How close `tune` comes to an exhaustive search, and that it beats or equals its start.

python -m benchmarks.tuning [--budget 60] [--small]
Without options, it rewrites its part of docs/performance.md.
"""

import argparse
import itertools
import sys
import time

from benchmarks.publishing import cpu, report_limits
from tests.support.examples import example
from tilewright import pipeline, strategy, tuning
from tilewright.protocol import CompareRequest, TuneRequest

MATMUL = example("kernels/matmul")
SIZES = {"M": 260, "K": 600, "N": 560}
STEPS = [
    {"tile": {"match": "linalg.matmul", "sizes": [0, "$nc", "$kc"], "interchange": [1, 2, 0]}},
    {"promote": {"operands": [1], "inner_tiles": {1: [0, "$nr"]}, "when": "$pack"}},
    {"tile": {"sizes": ["$mr", "$nr", 1]}},
    "vectorize",
]
START = {"mr": 4, "nr": 16, "kc": 64, "nc": 192, "pack": False}
SPACE = {
    "mr": [2, 4, 6, 8, 12],
    "nr": [16, 32, 64],
    "kc": [64, 200, 600],
    "nc": [192, 576],
    "pack": [False, True],
}
SMALL_SPACE = {"mr": [4, 6], "nr": [16, 32, 64]}
GROUP = 12
MOST_BEHIND = 1.05


def compare(strategies, seconds):
    fields = {"ir": MATMUL, "params": SIZES, "benchmark": {"seconds": seconds}}
    rows = tuning.compare(CompareRequest(strategies=strategies, **fields)).results
    return [row for row in rows if row.result]


def fixed(params):
    return strategy.load({"params": START | params, "steps": STEPS}).to_yaml()


def exhaustive(space):
    """A tournament that shares no code with the search: the best two of each group go on."""
    points = (
        dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())
    )
    field = [(str(point), fixed(point)) for point in points]
    while len(field) > GROUP:
        groups = [dict(field[n : n + GROUP]) for n in range(0, len(field), GROUP)]
        field = [(row.name, group[row.name]) for group in groups for row in compare(group, 0.2)[:2]]
    return compare(dict(field), 0.5)[0].result.strategy


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--small", action="store_true", help="search 6 candidates, not 180")
    options = parser.parse_args()
    space = SMALL_SPACE if options.small else SPACE
    pipeline.warm_up()

    searched = {"params": START, "search": space, "steps": STEPS}
    began = time.monotonic()
    tuned = tuning.tune(
        TuneRequest(ir=MATMUL, params=SIZES, strategy=searched, budget_s=options.budget)
    )
    seconds = time.monotonic() - began
    summary = f"{cpu()} `tune` tried {len(tuned.trials)} candidates in {seconds:.0f} s."

    finalists = {"start": fixed({}), "tuned": tuned.strategy, "exhaustive": exhaustive(space)}
    slowdown = {row.name: row.slowdown for row in compare(finalists, 1)}
    over_start = slowdown["tuned"] / slowdown["start"]
    over_best = slowdown["tuned"] / slowdown["exhaustive"]
    rows = [
        ("The winner's time over the start's", over_start, 1),
        ("Over that of an exhaustive search's winner", over_best, MOST_BEHIND),
    ]
    return report_limits("tuning", summary, rows)


if __name__ == "__main__":
    sys.exit(main())
