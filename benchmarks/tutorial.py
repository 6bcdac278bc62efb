"""The speed of each stage in docs/tutorial.md. Rewrites its part of docs/performance.md."""

import re

from benchmarks.libraries import workloads
from benchmarks.libraries.rows import measure
from benchmarks.publishing import DOCS, duration, publish, table


def stages(heading="##"):
    """Each section's title and its strategy. Those for a GPU are one level down."""
    text = (DOCS / "tutorial.md").read_text()
    return dict(
        re.findall(rf"^{heading} ([^\n]+)\n\n```yaml\n(.*?)```", text, re.MULTILINE | re.DOTALL)
    )


if __name__ == "__main__":
    rows = []
    for title, strategy in stages().items():
        row = measure(workloads.matmul(*workloads.CUBE), 3, with_peers=False, strategy=strategy)
        rows.append([title, duration(row.seconds), f"{row.ratios['numpy']:.2g}"])
    text = table(["Stage", "Time", "x NumPy"], rows)
    print(text)
    publish("tutorial", text)
