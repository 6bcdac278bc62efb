"""ONNX files."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from tilewright.frontends.importing import Imported, memoized, signless
from tilewright.frontends.onnx import reading, wire
from tilewright.ir.constants import Weights


def convert(data: wire.Data, folder: Path, params: Mapping[str, object]) -> Imported:
    model, weights = reading.read(data, folder)
    used = reading.bind_sizes(model.graph, params)

    def make() -> str:
        from tilewright.frontends.onnx.importing import to_linalg  # Deferred: it loads slowly.

        return to_linalg(model, weights)

    text = memoized([onnx.__version__.encode(), model.SerializeToString(deterministic=True)], make)
    bits = {name: signless(array) for name, array in weights.items()}
    return Imported(text, bits, used, functools.partial(_evaluate, model, weights))


def _evaluate(
    model: onnx.ModelProto, weights: Weights, arguments: Sequence[NDArray[Any]]
) -> list[NDArray[Any]]:
    from tilewright.frontends.onnx.running import run  # Deferred: a known verdict needs no run.

    return run(model, weights, arguments)
