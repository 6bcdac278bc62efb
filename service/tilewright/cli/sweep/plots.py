"""A sweep as a picture: the first parameter that varies runs along the bottom."""

import io
from collections import defaultdict
from pathlib import Path

from tilewright.cli import terminal
from tilewright.cli.sweep.tables import Row, written
from tilewright.errors import InputError

MAKER = "Made by a Tilewright sweep"
SIGNATURE = rb"(?s).*" + MAKER.encode()
FORMATS = (".svg", ".png", ".pdf")


def require_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        message = f"cannot tell the format of {path}\nend its name with {', '.join(FORMATS)}"
        raise InputError.at("request", message)


def drawn(rows: list[Row], path: Path) -> bytes:
    """GFLOP/s if all rows have arithmetic, and otherwise time. Sizes are evenly spaced."""
    import matplotlib as mpl  # Deferred: it takes half a second.
    from matplotlib.figure import Figure

    names = list(rows[0].params)
    along = next((it for it in names if len({row.params[it] for row in rows}) > 1), names[0])
    ticks = list(dict.fromkeys(row.params[along] for row in rows))
    has_rates = all(row.benchmark.gflops for row in rows if row.benchmark)
    lines: dict[str, list[float]] = defaultdict(lambda: [float("nan")] * len(ticks))
    for row in rows:
        others = [f"{it}={written(row.params[it])}" for it in names if it != along]
        heights = lines[terminal.printable(", ".join([row.strategy, *others]))]
        if it := row.benchmark:
            heights[ticks.index(row.params[along])] = it.gflops or 0 if has_rates else it.median_s

    with mpl.rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        drawn_lines = [axes.plot(heights, marker="o")[0] for heights in lines.values()]
        axes.set_xticks(range(len(ticks)), map(written, ticks))
        axes.set(xlabel=along, ylabel="GFLOP/s" if has_rates else "seconds", ylim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend(drawn_lines, list(lines))
        picture = io.BytesIO()
        figure.savefig(
            picture, format=path.suffix.lower()[1:], dpi=150, metadata={"Creator": MAKER}
        )
    return picture.getvalue()
