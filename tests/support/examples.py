"""The programs in examples/, for tests and benchmarks."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, **params):
    """The program's text. A parameter that is not given stays in it."""
    text = (EXAMPLES / f"{name}.mlir").read_text()
    for key, value in params.items():
        text = text.replace(f"${{{key}}}", str(value))
    return text
