"""What five minutes of `tune` gain on a model, once `auto` remembers the winners."""

import argparse
import os
import tempfile

import numpy as np

import tilewright
from benchmarks.models.zoo import MODELS
from benchmarks.publishing import cpu, duration, publish, table
from tilewright import tuning
from tilewright.bench.timing import in_turns
from tilewright.protocol import TuneRequest, build_request

BUDGET_S, SECONDS = 300, 6
TOLERANCE = 3e-4


def row(model, budget_s):
    path, (inputs, wanted) = model.file(".onnx"), model.example()
    arrays = list(inputs.values())
    before = tilewright.compile(path)
    trials = tuning.tune(build_request(TuneRequest, ir=path, budget_s=budget_s)).trials
    after = tilewright.compile(path)
    if not np.abs(after(*arrays) - wanted).max() <= TOLERANCE * np.abs(wanted).max():
        raise SystemExit(f"{model.title}: the tuned model gives another result than PyTorch")
    samples = in_turns({"before": before.timer(*arrays), "after": after.timer(*arrays)}, SECONDS)
    pairs = zip(before.kernels, after.kernels, strict=True)
    changed = sum(old.strategy != new.strategy for old, new in pairs)
    gain = samples["before"].over(samples["after"])
    return [
        model.title,
        str(len(trials)),
        f"{changed} of {len(after.kernels)}",
        duration(samples["after"].median_s),
        f"{gain.value:.2f}",
        " to ".join(f"{end:.2f}" for end in gain.ci95),
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models.tuning", description=__doc__)
    parser.add_argument("--budget", type=float, default=BUDGET_S, help="others are not published")
    parser.add_argument("models", nargs="*", default=["resnet50"], help="names in zoo.py")
    options = parser.parse_args()
    heads = ["Model", "Candidates", "Kernels changed", "Time", "x `auto` before", "95% interval"]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEWRIGHT_CACHE_DIR"] = cache
        rows = [row(model, options.budget) for model in MODELS if model.name in options.models]
    text = f"{cpu()}\n\n{table(heads, rows)}"
    print(text)
    if options.budget == BUDGET_S:
        publish("tuning models", text)


if __name__ == "__main__":
    main()
