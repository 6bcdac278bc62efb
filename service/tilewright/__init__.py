"""Tilewright applies codegen strategies to MLIR linalg and runs the result.

MLIR and numba load on the first call, so that importing this package costs nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tilewright.errors import InputError

if TYPE_CHECKING:
    from tilewright.protocol import TransformRequest, TransformResult
    from tilewright.runtime import Kernel
    from tilewright.strategy import Strategy

__all__ = ["InputError", "Strategy", "compile", "transform"]

Request = TypeVar("Request", bound="TransformRequest")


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
    from tilewright import pipeline, protocol

    fields = {"params": params, "flags": flags, "entry": entry, "threads": threads, "emit": emit}
    return pipeline.transform(_request(protocol.TransformRequest, ir, strategy, fields))


def compile(
    ir: str | Path,
    strategy: str | Path | Mapping[str, Any] | Strategy | None = None,
    params: Mapping[str, bool | int | float | str] | None = None,
    *,
    flags: Sequence[str] | None = None,
    entry: str | None = None,
    threads: int = 1,
    inputs: Mapping[int, Mapping[str, Any]] | None = None,
    verify: bool = True,
) -> Kernel:
    """Applies the strategy, by default `auto`. Returns a verified kernel for NumPy arrays."""
    from tilewright import pipeline, protocol

    fields = {"params": params, "flags": flags, "entry": entry, "threads": threads}
    checking = {"inputs": inputs, "verify": verify}
    return pipeline.build_kernel(_request(protocol.CompileRequest, ir, strategy, fields | checking))


def _request(
    kind: type[Request], ir: object, strategy: object, fields: Mapping[str, Any]
) -> Request:
    from tilewright.protocol import build_request
    from tilewright.strategy.files import read_file

    texts = {"ir": ir, "strategy": strategy}
    paths = {key: text for key, text in texts.items() if isinstance(text, Path)}
    texts |= {key: read_file(path) for key, path in paths.items()}
    names = {key: path.name for key, path in paths.items()}
    return build_request(kind, names=names, **texts, **fields)


def __getattr__(name: str) -> type[Strategy]:
    if name != "Strategy":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tilewright.strategy import Strategy

    return Strategy
