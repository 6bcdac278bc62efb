"""ONNX files."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

from tilewright.errors import InputError
from tilewright.frontends import files
from tilewright.frontends.importing import Imported, memoized, signless
from tilewright.frontends.onnx import reading, wire
from tilewright.ir.constants import Weights

LONGEST_CAUSE = 400


def convert(data: wire.Data, path: Path, params: Mapping[str, object]) -> Imported:
    try:
        model, weights = reading.read(data, path)
    except UnicodeDecodeError:
        cause = "the ONNX file is damaged: a name is not UTF-8"
        raise InputError.at("ir", f"{cause}\n{files.GET_AGAIN}") from None
    sizes = reading.bind_sizes(model.graph, params)

    def make() -> str:
        from tilewright.frontends.onnx.importing import to_linalg  # Deferred: it loads slowly.

        try:
            return to_linalg(model, weights)
        except InputError:
            raise
        except Exception:
            _check_is_valid(model)
            raise

    text = memoized([onnx.__version__.encode(), model.SerializeToString(deterministic=True)], make)
    bits = {name: signless(array) for name, array in weights.items()}
    check = functools.partial(_evaluate, model, weights)
    return Imported(text, bits, set(sizes.values()), check, sizes)


def _check_is_valid(model: onnx.ModelProto) -> None:
    """Only after a failure: many models that import well break some rule of the checker."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        cause = " ".join(str(error).split())[:LONGEST_CAUSE]
        raise InputError.at(
            "ir", f"this is no valid ONNX model: {cause}\nexport it again"
        ) from None


def _evaluate(
    model: onnx.ModelProto, weights: Weights, arguments: Sequence[NDArray[Any]]
) -> list[NDArray[Any]]:
    from tilewright.frontends.onnx.running import run  # Deferred: a known verdict needs no run.

    return run(model, weights, arguments)
