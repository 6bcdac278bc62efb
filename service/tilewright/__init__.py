"""Tilewright applies codegen strategies to MLIR linalg and runs the result.

MLIR and numba load on the first call, so that importing this package costs nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilewright.errors import InputError

if TYPE_CHECKING:
    from tilewright.backend import Kernel
    from tilewright.models import TransformRequest, TransformResult
    from tilewright.strategy import Strategy

__all__ = ["InputError", "Strategy", "compile", "transform"]


def transform(
    ir: str | Path,
    strategy: str | Path | Mapping[str, Any] | Strategy | None = None,
    params: Mapping[str, bool | int | float | str] | None = None,
    *,
    flags: Sequence[str] | None = None,
    entry: str | None = None,
    threads: int = 1,
    emit: Sequence[str] = (),
) -> TransformResult:
    """Applies the strategy, by default `auto`, and runs nothing. The module is in `.ir`."""
    from tilewright import pipeline

    request = _request(
        ir, strategy, params=params, flags=flags, entry=entry, threads=threads, emit=emit
    )
    return pipeline.transform(request)


def compile(
    ir: str | Path,
    strategy: str | Path | Mapping[str, Any] | Strategy | None = None,
    params: Mapping[str, bool | int | float | str] | None = None,
    *,
    flags: Sequence[str] | None = None,
    entry: str | None = None,
    threads: int = 1,
) -> Kernel:
    """Applies the strategy, by default `auto`, and returns a kernel to call on NumPy arrays."""
    from tilewright import pipeline

    request = _request(ir, strategy, params=params, flags=flags, entry=entry, threads=threads)
    return pipeline.build_kernel(request)


def _request(ir: object, strategy: object, **fields: object) -> TransformRequest:
    from tilewright.models import TransformRequest, build_request
    from tilewright.strategy.files import read_file

    texts = {"ir": ir, "strategy": strategy}
    paths = {key: text for key, text in texts.items() if isinstance(text, Path)}
    texts |= {key: read_file(path) for key, path in paths.items()}
    names = {key: path.name for key, path in paths.items()}
    return build_request(TransformRequest, names=names, **texts, **fields)


def __getattr__(name: str) -> type[Strategy]:
    if name != "Strategy":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tilewright.strategy import Strategy

    return Strategy
