"""Runs the table. A whole run also rewrites its part of docs/performance.md."""

import argparse
from importlib.metadata import version

from benchmarks.libraries import report, workloads
from benchmarks.libraries.runs import run, run_matmuls, run_on_avx2
from benchmarks.publishing import publish, setting
from tilewright.targets import host

PACKAGES = ("numpy", "iree-base-compiler", "onnxruntime")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the rows whose name has one of these")
    parser.add_argument("--seconds", type=float, default=3, help="for timing each row")
    parser.add_argument("--numpy-only", action="store_true", help="leave out the other peers")
    options = parser.parse_args()
    print(setting())
    words = options.words or [""]
    chosen = (item for item in workloads.everything() if any(word in item.name for word in words))
    rows = run(chosen, options.seconds, not options.numpy_only)
    if options.words or options.numpy_only:
        return
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    runs = {f"{8 * host().vector_bytes}-bit": run_matmuls(options.seconds)}
    if host().has("avx512f"):
        runs["256-bit"] = run_on_avx2(options.seconds)
    columns = {
        f"{instructions}, {layout}": speeds
        for instructions, layouts in runs.items()
        for layout, speeds in layouts.items()
    }
    parts = [
        f"{setting()} Peers: {versions}.",
        report.main_table(rows),
        "The nine matmuls in both layouts. For 256-bit vectors, both sides are held to AVX2.",
        report.matmul_table(columns),
    ]
    publish("libraries", "\n\n".join(parts))
    report.draw_chart(rows)
    print(parts[-1])


if __name__ == "__main__":
    main()
