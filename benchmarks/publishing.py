"""Puts a benchmark's table into docs/performance.md, between its two comment lines."""

import re
import sys
from pathlib import Path

from tilewright.bench.timing import thread_pools
from tilewright.targets import host
from tilewright.targets.cores import usable_cores

DOCS = Path(__file__).parents[1] / "docs"


def cpu():
    return f"CPU: {host().cpu}, {usable_cores()} cores."


def setting():
    """OPENBLAS_CORETYPE can hold OpenBLAS to slower kernels, so the ones in use are named."""
    (blas, *_) = thread_pools().select(user_api="blas").info()
    kernels = (
        f"{blas['internal_api']} {blas['version']} with its {blas.get('architecture')} kernels"
    )
    return f"{cpu()} NumPy calls {kernels}."


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def publish(name, text):
    page = DOCS / "performance.md"
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, _, after = re.split(f"{start}(.*){end}", page.read_text(), flags=re.DOTALL)
    page.write_text(f"{before}{start}\n{text}\n{end}{after}")


def report_limits(name, summary, rows):
    """A row is a figure's name, its value and its upper limit. Returns the exit status."""
    lines = [
        [figure, f"{value:.3g}", f"{most:g}" if value <= most else f"{most:g}, **missed**"]
        for figure, value, most in rows
    ]
    text = f"{summary}\n\n{table(['Figure', 'Measured', 'At most'], lines)}"
    print(text)
    is_standard_run = len(sys.argv) == 1
    if is_standard_run:
        publish(name, text)
    return 0 if all(value <= most for _, value, most in rows) else 1


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def verdict(measured, target):
    return f"{target:g}" if measured >= target else f"{target:g}, **missed**"
