"""Hand-written strategies: the library's against NumPy, the four classic ones, and threads.

Rewrites its part of docs/performance.md.
"""

import numpy as np

import tilewright
from benchmarks.libraries import peers, workloads
from benchmarks.libraries.rows import measure
from benchmarks.publishing import duration, publish, setting, table, verdict
from tests.support.examples import EXAMPLES, example
from tilewright import pipeline
from tilewright.bench.timing import in_turns, python_timer, thread_pools
from tilewright.targets import host

SECONDS = 3
LIBRARY_ROWS = [
    ((24, 64, 192), "register-tile", 1.0),
    ((1024, 1024, 1024), "gemm", 0.9),
    ((1021, 1021, 1021), "gemm", 0.8),
    ((25, 65, 193), "gemm", 0.7),
]
M, K, N = 24, 64, 192
COLUMN_MAJOR_TARGET, THREADS_TARGET = 0.9, 1.7


def library_table():
    rows = []
    for sizes, strategy, target in LIBRARY_ROWS:
        workload = workloads.matmul(*sizes)
        row = measure(workload, SECONDS, with_peers=False, strategy=strategy)
        _, iree_s = peers.compile_with_iree(workload.on_tensors(), [])
        ratio = row.ratios["numpy"]
        figures = [f"{ratio:.2f}", verdict(ratio, target), f"{row.compile_s:.2f}", f"{iree_s:.2f}"]
        rows.append([row.name, f"`{strategy}`", duration(row.seconds), *figures])
    heads = ["Work", "Strategy", "Time", "x NumPy", "Target", "Compile, s", "IREE's, s"]
    return table(heads, rows)


def classic_kernel(name, arguments, expected):
    strategy = EXAMPLES / "strategies" / "classic" / f"{name}.yaml"
    text = example(f"classic/{name}", M=M, K=K, N=N, ITERS=1)
    entry = "matmul" if name == "matmul" else None
    params = {"columns": host().vector_registers // 4} if name == "matmul_column_major" else {}
    kernel = tilewright.compile(text, strategy, entry=entry, params=params)
    kernel(*arguments)
    np.testing.assert_allclose(arguments[2], expected, atol=1e-4)
    return kernel.timer(*arguments)


def classic_table():
    a, b = workloads.data((M, K), (K, N))
    bytes_a, bytes_b = workloads.data((M, K), (K, N), dtype="int8")
    product, exact = a @ b, bytes_a.astype("int32") @ bytes_b

    def transposed():
        return [a.T.copy(), b.T.copy(), np.zeros((N, M), "float32")]

    scratch = [np.zeros_like(array) for array in (a, b, product)]
    cases = {
        "matmul": ([a, b, np.zeros_like(product)], product),
        "matmul_column_major": (transposed(), product.T),
        "matmul_column_major_as_row_major": (transposed() + scratch, product.T),
        "matmul_i8_i8_i32": ([bytes_a, bytes_b, np.zeros_like(exact)], exact),
    }
    samples = in_turns({name: classic_kernel(name, *case) for name, case in cases.items()}, SECONDS)
    rows = []
    for name, sample in samples.items():
        ratio = samples["matmul"].over(sample).value
        target = verdict(ratio, COLUMN_MAJOR_TARGET) if name == "matmul_column_major" else ""
        rows.append([f"`{name}`", duration(sample.median_s), f"{ratio:.2f}", target])
    return table([f"Classic program, {M}x{K}x{N}", "Time", "x row-major", "Target"], rows)


def thread_scaling():
    work = workloads.matmul(*workloads.CUBE)

    def numpy_on(threads):
        def timer(calls):
            with thread_pools().limit(limits=threads, user_api="blas"):
                return python_timer(work.numpy)(calls)

        return timer

    timers = {}
    for threads in (1, 2):
        kernel = tilewright.compile(work.ir, "gemm-parallel", threads=threads)
        timers["ours", threads] = kernel.timer(*work.arguments)
        timers["numpy", threads] = numpy_on(threads)
    samples = in_turns(timers, 3 * SECONDS, threads=2)
    ours, theirs = (samples[side, 1].over(samples[side, 2]).value for side in ("ours", "numpy"))
    return (
        f"At 1024^3, `gemm-parallel` is {ours:.2f} times faster on two threads than on one "
        f"(target {verdict(ours, THREADS_TARGET)}); OpenBLAS is {theirs:.2f} times faster."
    )


if __name__ == "__main__":
    pipeline.warm_up()
    text = "\n\n".join([setting(), library_table(), classic_table(), thread_scaling()])
    print(text)
    publish("strategies", text)
