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
    """With ONNX Runtime, which takes the weights as inputs and so copies none."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_cpu_mem_arena = False
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    names = [value.name for value in model.graph.input]
    return list(session.run(None, dict(zip(names, [*arguments, *weights.values()], strict=True))))
