"""Runs the table. A whole run also rewrites its part of docs/performance.md."""

import argparse
from importlib.metadata import version

from benchmarks.libraries import report, workloads
from benchmarks.libraries.runs import run, run_on_avx2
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
    parts = [f"{setting()} Peers: {versions}.", report.main_table(rows)]
    parts.append(report.matmul_summary(rows))
    if host().has("avx2"):
        narrow = run_on_avx2(options.seconds)
        parts += ["With both Tilewright and OpenBLAS held to AVX2:", report.narrow_table(narrow)]
    publish("libraries", "\n\n".join(parts))
    report.draw_chart(rows)
    print(report.matmul_summary(rows))


if __name__ == "__main__":
    main()
