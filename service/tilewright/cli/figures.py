"""Figures as people read them."""

from tilewright.protocol import Expectation

TIME_UNITS = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
BYTE_UNITS = ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"))
MISSING = "-"


def number(value: float | None) -> str:
    """Three digits, and no exponent for a large one."""
    if value is None:
        return MISSING
    return f"{value:.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    size, unit = next((entry for entry in TIME_UNITS if seconds >= entry[0]), TIME_UNITS[-1])
    return f"{number(seconds / size)} {unit}"


def byte_size(size: int) -> str:
    unit, name = next((entry for entry in BYTE_UNITS if size >= entry[0]), (1, "bytes"))
    return f"{number(size / unit) if unit > 1 else size} {name}"


def ratio(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return MISSING
    return f"{number(value)}x" + (f" ({' to '.join(map(number, interval))})" if interval else "")


def count(amount: int, noun: str) -> str:
    return f"{amount} {noun}" + "s" * (amount != 1)


def describe_expectation(expectation: Expectation) -> str:
    measured = "nothing" if expectation.measured is None else f"{expectation.measured:.4g}"
    if expectation.reason:
        measured += f": {expectation.reason}"
    return f"{expectation.name}: wanted {expectation.wanted:g}, measured {measured}"
