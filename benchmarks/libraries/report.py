"""The table and the chart."""

import statistics

from benchmarks.libraries.workloads import MATMUL_SIZES, MEAN_TARGET, WORST_TARGET
from benchmarks.publishing import DOCS, duration, table, verdict

PEERS = {"numpy": "NumPy", "iree": "IREE", "onnx": "ONNX Runtime"}
YARDSTICKS = PEERS | {"rate": "NumPy's f32 rate"}


def main_table(rows):
    heads = ["Work", "Time", "Of peak", *(f"x {name}" for name in PEERS.values())]
    return table([*heads, "Target", "Compile, s", "IREE's, s"], [cells(row) for row in rows])


def cells(row):
    ratios = {name: f"{ratio:.2f}" for name, ratio in row.ratios.items()}
    if "rate" in ratios:
        ratios["numpy"] = f"{ratios['rate']} (f32 rate)"
    measured = row.ratios.get(row.against)
    target = "" if None in (measured, row.target) else verdict(measured, row.target)
    is_slower = row.iree_compile_s and row.compile_s > row.iree_compile_s
    return [
        row.name,
        duration(row.seconds),
        f"{row.peak_share:.0%}" if row.peak_share else "",
        *(ratios.get(name, "") for name in PEERS),
        target and f"{YARDSTICKS[row.against]}: {target}",
        f"{row.compile_s:.2f}{', **slower**' if is_slower else ''}",
        f"{row.iree_compile_s:.2f}" if row.iree_compile_s else "",
    ]


def matmul_table(columns):
    """Each column has a title, and a speed for each of the sizes."""
    sizes = ["x".join(map(str, it)) for it in MATMUL_SIZES]
    rows = [
        [size, *(f"{speeds[n]:.2f}" for speeds in columns.values())] for n, size in enumerate(sizes)
    ]
    for name, summarize, target in (
        ("Geometric mean", statistics.geometric_mean, MEAN_TARGET),
        ("Worst", min, WORST_TARGET),
    ):
        found = map(summarize, columns.values())
        cells = (f"{it:.2f}{', **missed**' * (it < target)}" for it in found)
        rows.append([f"{name} (target {target})", *cells])
    return table(["x NumPy", *columns], rows)


def draw_chart(rows):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.36 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    for (name, label), marker in zip(PEERS.items(), "os^", strict=True):
        points = [(row.ratios[name], n) for n, row in enumerate(rows) if name in row.ratios]
        axes.scatter(*zip(*points, strict=True), label=label, marker=marker, zorder=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("How many times faster Tilewright is (left of the line: slower)")
    axes.grid(color="#e4e4e4")
    figure.legend(loc="outside upper right", ncols=len(PEERS), frameon=False)
    figure.savefig(DOCS / "images" / "libraries.png", dpi=110)
