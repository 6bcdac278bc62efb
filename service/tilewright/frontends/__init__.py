"""From what users have to an MLIR module and its weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilewright.frontends import files
from tilewright.frontends.program import Program
from tilewright.frontends.text import read
from tilewright.frontends.weights import load as load_weights
from tilewright.targets import Target

__all__ = ["Program", "load"]


def load(
    source: str | Path,
    weights: Path | Mapping[str, Any] | None = None,
    params: Mapping[str, object] | None = None,
    *,
    ops: str | None = None,
    ops_line: int = 1,
    target: Target | None = None,
) -> Program:
    """`ops` holds the strategy's op definitions, which start on its line `ops_line`."""
    if isinstance(source, Path):
        source = files.decoded(files.mapped(source, "the program")[:])
    return read(
        source,
        params or {},
        weights=load_weights(weights),
        ops=ops,
        ops_line=ops_line,
        target=target,
    )
