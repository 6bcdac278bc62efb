"""What an ONNX model computes, by other code than ours."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from tilewright.frontends.importing import SourceError
from tilewright.ir.constants import Weights


def run(
    model: onnx.ModelProto, weights: Weights, arguments: Sequence[NDArray[Any]]
) -> list[NDArray[Any]]:
    """The weights are the model's last inputs, so none is copied."""
    names = [value.name for value in model.graph.input]
    feeds = dict(zip(names, [*arguments, *weights.values()], strict=True))
    try:
        return _in_runtime(model, feeds)
    except Exception:  # It lacks bf16, new opsets, and many ops for f64. Its errors share no class.
        try:
            return _in_reference(model, feeds)
        except Exception as error:
            raise SourceError(str(error).partition("\n")[0]) from None


def _in_runtime(model: onnx.ModelProto, feeds: Weights) -> list[NDArray[Any]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_cpu_mem_arena = False
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return list(session.run(None, feeds))


def _in_reference(model: onnx.ModelProto, feeds: Weights) -> list[NDArray[Any]]:
    """The standard's own implementation, which is far slower."""
    from onnx.reference import ReferenceEvaluator

    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(it) for it in ReferenceEvaluator(model).run(None, dict(feeds))]
