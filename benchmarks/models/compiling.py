"""The time and memory that `tilewright compile` takes for whole models, cold and from the cache."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

import tilewright
from benchmarks.models.zoo import MODELS
from benchmarks.publishing import cpu, publish, table

COLD_S, WARM_S, ERROR, PROFILE = 60, 5, 3e-4, 0.1
GIB = 1 << 30


def compile_by_command(path, *options):
    """Seconds, the peak memory of all its processes together, and the result."""
    command = [sys.executable, "-m", "tilewright", "compile", str(path), "--json", *options]
    with tempfile.TemporaryFile() as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        output.seek(0)
        result = json.load(output)
    assert result["verification"]["status"] == "passed"
    return seconds, peak, result


def within(value, most, text):
    return text if value <= most else f"{text}, **missed**"


def row(model, suffix):
    path, (inputs, wanted) = model.file(suffix), model.example()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TILEWRIGHT_CACHE_DIR"] = cache
        cold_s, peak, _ = compile_by_command(path, "--no-benchmark")
        warm_s, _, _ = compile_by_command(path, "--no-benchmark")
        _, _, result = compile_by_command(path)
        found = tilewright.compile(path)(*inputs.values())
    error = np.abs(found - wanted).max() / np.abs(wanted).max()
    allowed = 3 * model.file(".onnx").stat().st_size + GIB
    share = sum(kernel["share"] or 0 for kernel in result["kernels"])
    return [
        f"{model.title}, `{suffix}`",
        str(len(result["kernels"])),
        within(cold_s, COLD_S, f"{cold_s:.0f}"),
        within(warm_s, WARM_S, f"{warm_s:.1f}"),
        within(peak, allowed, f"{peak / GIB:.2f} of {allowed / GIB:.2f}"),
        within(error, ERROR, f"{error:.0e}"),
        within(abs(share - 1), PROFILE, f"{share:.0%}"),
    ]


if __name__ == "__main__":
    heads = ["Model", "Kernels", "Cold, s", "Cached, s", "Peak memory, GiB", "Error", "Profile"]
    rows = [row(model, suffix) for model in MODELS for suffix in (".onnx", ".pt2")]
    text = f"{cpu()}\n\n{table(heads, rows)}"
    print(text)
    publish("compiling models", text)
