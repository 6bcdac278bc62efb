"""Puts a benchmark's table into docs/performance.md, between its two comment lines."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def publish(name, text):
    page = DOCS / "performance.md"
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    before, _, after = re.split(f"{start}(.*){end}", page.read_text(), flags=re.DOTALL)
    page.write_text(f"{before}{start}\n{text}\n{end}{after}")


def duration(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def verdict(measured, target):
    return f"{target:g}" if measured >= target else f"{target:g}, **missed**"
