"""Tilewright applies codegen strategies to MLIR linalg and runs the result.

MLIR and numba load on the first call, so that importing this package costs nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tilewright.errors import InputError

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from tilewright.protocol import TransformRequest, TransformResult
    from tilewright.runtime import AnyKernel
    from tilewright.strategy import Strategy

__all__ = ["InputError", "Strategy", "compile", "transform"]

Request = TypeVar("Request", bound="TransformRequest")


def transform(
    ir: str | Path | ExportedProgram,
    strategy: str | Path | Mapping[str, Any] | Strategy | None = None,
    params: Mapping[str, bool | int | float | str] | None = None,
    *,
    weights: str | Path | Mapping[str, Any] | None = None,
    kernel: str | None = None,
    flags: Sequence[str] | None = None,
    entry: str | None = None,
    threads: int = 1,
    target: str | None = None,
    emit: Sequence[str] = (),
) -> TransformResult:
    """Applies the strategy, by default `auto`, and runs nothing. The module is in `.ir`."""
    from tilewright import pipeline, protocol

    program = {"params": params, "weights": weights, "kernel": kernel, "entry": entry}
    options = {"flags": flags, "threads": threads, "target": target, "emit": emit}
    return pipeline.transform(_request(protocol.TransformRequest, ir, strategy, program | options))


def compile(
    ir: str | Path | ExportedProgram,
    strategy: str | Path | Mapping[str, Any] | Strategy | None = None,
    params: Mapping[str, bool | int | float | str] | None = None,
    *,
    weights: str | Path | Mapping[str, Any] | None = None,
    kernel: str | None = None,
    flags: Sequence[str] | None = None,
    entry: str | None = None,
    threads: int = 1,
    target: str | None = None,
    inputs: Mapping[int, Mapping[str, Any]] | None = None,
    verify: bool = True,
) -> AnyKernel:
    """Applies the strategy, by default `auto`. Returns a verified kernel for NumPy arrays."""
    from tilewright import pipeline, protocol

    program = {"params": params, "weights": weights, "kernel": kernel, "entry": entry}
    options = {"flags": flags, "threads": threads, "target": target}
    fields = program | options | {"inputs": inputs, "verify": verify}
    return pipeline.build_kernel(_request(protocol.CompileRequest, ir, strategy, fields))


def _request(
    kind: type[Request], ir: object, strategy: object, fields: Mapping[str, Any]
) -> Request:
    from tilewright.protocol import build_request
    from tilewright.strategy.used_files import with_used_files
    from tilewright.user_files import read_file

    texts = {"ir": ir, "strategy": strategy}
    names = {key: path.name for key, path in texts.items() if isinstance(path, Path)}
    if isinstance(strategy, Path):
        texts["strategy"] = with_used_files(read_file(strategy), strategy.parent)
    if isinstance(fields["weights"], str):
        fields = {**fields, "weights": Path(fields["weights"])}
    return build_request(kind, names=names, **texts, **fields)


def __getattr__(name: str) -> type[Strategy]:
    if name != "Strategy":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tilewright.strategy import Strategy

    return Strategy
