"""Runs of several rows, on this CPU or held to AVX2."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from benchmarks.libraries import report, workloads
from benchmarks.libraries.rows import measure
from tilewright import pipeline

AVX2_FEATURES = "64bit cmov cx8 sse sse2 sse3 ssse3 sse4.1 sse4.2 avx avx2 fma f16c bmi bmi2"
# Both sides are held to AVX2.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in AVX2_FEATURES.split()),
    "OPENBLAS_CORETYPE": "Haswell",
}


def run(chosen, seconds, with_peers):
    pipeline.warm_up()
    rows = []
    for workload in chosen:
        rows.append(measure(workload, seconds, with_peers=with_peers))
        print(" | ".join(report.cells(rows[-1])), flush=True)
    return rows


def run_matmuls(seconds):
    """By layout: the speed of each matmul over NumPy's."""
    layouts = {"row-major": workloads.matmul, "column-major": workloads.column_major}
    return {
        layout: [
            row.ratios["numpy"]
            for row in run((make(*it) for it in workloads.MATMUL_SIZES), seconds, with_peers=False)
        ]
        for layout, make in layouts.items()
    }


def run_on_avx2(seconds):
    """In a new process, since libraries choose their code when they load."""
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, AVX2), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(run_matmuls, seconds).result()
