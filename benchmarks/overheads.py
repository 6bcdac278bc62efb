"""What large programs, large weights, the safety checks and a call from Python cost.

Rewrites its part of docs/performance.md.
"""

import itertools
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import tilewright
from benchmarks.libraries import workloads
from benchmarks.publishing import publish, table
from tests.support.examples import example
from tilewright import pipeline, runtime
from tilewright.bench.timing import in_turns, python_timer
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import CompileRequest, TransformRequest

WHOLE = {"steps": ["auto"], "keep_markers": True}
WIDTHS = (16, 40, 24, 64, 33)
WEIGHTS = "tensor<64x64xf32>"
WEIGHT_ROWS, WEIGHT_COLUMNS = 1250, 2048


def layers(op_count):
    """A fill, a matmul, an addition and a tanh, over and over, at changing widths."""
    widths = [WIDTHS[n % len(WIDTHS)] for n in range(op_count // 4 + 1)]
    types = [f"tensor<32x{width}xf32>" for width in widths]
    lines = ["%zero = arith.constant 0.0 : f32"]
    for n, (x, y) in enumerate(itertools.pairwise(types)):
        rows, columns = widths[n : n + 2]
        w, out = f"tensor<{rows}x{columns}xf32>", f"outs(%e{n} : {y}) -> {y}"
        lines += [
            f"%e{n} = tensor.empty() : {y}",
            f"%w{n} = tensor.extract_slice %w[0, 0] [{rows}, {columns}] [1, 1] : {WEIGHTS} to {w}",
            f"%f{n} = linalg.fill ins(%zero : f32) {out}",
            f"%p{n} = linalg.matmul ins(%x{n}, %w{n} : {x}, {w}) outs(%f{n} : {y}) -> {y}",
            f"%s{n} = linalg.add ins(%p{n}, %p{n} : {y}, {y}) {out}",
            f"%x{n + 1} = linalg.tanh ins(%s{n} : {y}) {out}",
        ]
    lines.append(f"return %x{op_count // 4} : {types[-1]}")
    body = "\n".join(lines)
    return f"func.func @f(%x0: {types[0]}, %w: {WEIGHTS}) -> {types[-1]} {{\n{body}\n}}"


def linear_layer(*, embedded):
    x, y = f"tensor<1x{WEIGHT_ROWS}xf32>", f"tensor<1x{WEIGHT_COLUMNS}xf32>"
    w = f"tensor<{WEIGHT_ROWS}x{WEIGHT_COLUMNS}xf32>"
    (weights,) = workloads.data((WEIGHT_ROWS, WEIGHT_COLUMNS))
    constant = f'%w = arith.constant dense<"0x{weights.tobytes().hex()}"> : {w}'
    return f"""func.func @f(%x: {x}, %y: {y}{"" if embedded else f", %w: {w}"}) -> {y} {{
  {constant if embedded else ""}
  %r = linalg.matmul ins(%x, %w : {x}, {w}) outs(%y : {y}) -> {y}
  return %r : {y}
}}"""


def request_cost(text):
    """Seconds and added peak memory in MiB, from the text to a verified kernel."""
    pipeline.warm_up()
    cache = tempfile.TemporaryDirectory()
    os.environ["TILEWRIGHT_CACHE_DIR"] = cache.name
    memory, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    pipeline.compile(CompileRequest(ir=text, benchmark=False))
    seconds = time.perf_counter() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 1024


def size_table():
    programs = {
        "100 linalg ops": layers(100),
        "1,000 linalg ops": layers(1000),
        "10,000 linalg ops": layers(10_000),
        "10 MB of weights as an argument": linear_layer(embedded=False),
        "The same weights in the text": linear_layer(embedded=True),
    }
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = list(pool.map(request_cost, programs.values()))
    rows = [
        [name, f"{s:.2f}", f"{mib:.0f}"] for name, (s, mib) in zip(programs, costs, strict=True)
    ]
    return table(["Program, under `auto`", "To a verified kernel, s", "Added memory, MiB"], rows)


def cost_of_checks():
    costs = {}
    for work in workloads.everything():
        # As one kernel, so that all its checks can be left out.
        request = TransformRequest(ir=work.ir, threads=work.threads, strategy=WHOLE)
        module = Transformation.of(request).schedule.module
        kernels = {
            on: runtime.build(module, None, work.threads, checked=on) for on in (True, False)
        }
        if kernels[True].asm != kernels[False].asm:
            samples = in_turns({on: k.timer(*work.arguments) for on, k in kernels.items()}, 2)
            costs[work.name] = samples[True].over(samples[False]).value - 1
    worst = max(costs, key=costs.get)
    return (
        f"The safety checks change the code of {len(costs)} rows of the first table. There they "
        f"cost {statistics.median(costs.values()):+.1%} in the median and at most "
        f"{costs[worst]:+.1%} ({worst})."
    )


def cost_of_a_call():
    kernel = tilewright.compile(example("kernels/matmul", M=1, K=1, N=1))
    a, b, c = (np.zeros((1, 1), "float32") for _ in range(3))
    timers = {"python": python_timer(lambda: kernel(a, b, c)), "compiled": kernel.timer(a, b, c)}
    samples = in_turns(timers, 2)
    added = samples["python"].median_s - samples["compiled"].median_s
    return f"Calling a kernel with three arrays from Python adds {added * 1e6:.2f} µs."


if __name__ == "__main__":
    text = "\n\n".join([size_table(), cost_of_checks(), cost_of_a_call()])
    print(text)
    publish("overheads", text)
