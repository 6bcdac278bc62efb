"""What an ONNX model computes, by other code than ours."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, shape_inference

from tilewright.frontends.importing import SourceError
from tilewright.frontends.onnx.reading import replace
from tilewright.ir.constants import Weights

# The positions of each operand and of its zero point, and of the result's zero point.
BYTE_PRODUCTS: dict[str, list[tuple[int, ...]]] = {
    **{name: [(0, 2), (1, 3)] for name in ("ConvInteger", "MatMulInteger")},
    **{name: [(0, 2), (3, 5), (7,)] for name in ("QLinearConv", "QLinearMatMul")},
}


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
        _without_signed_bytes(model).SerializeToString(),
        options,
        providers=["CPUExecutionProvider"],
    )
    return list(session.run(None, feeds))


def _without_signed_bytes(model: onnx.ModelProto) -> onnx.ModelProto:
    """On most x86 CPUs, the runtime's products with int8 saturate. Those of uint8 are exact.

    So such operands and their zero points are all raised by 128.
    """
    if BYTE_PRODUCTS.keys().isdisjoint(node.op_type for node in model.graph.node):
        return model
    model = shape_inference.infer_shapes(model)
    graph, nodes = model.graph, []
    values = (*graph.input, *graph.value_info, *graph.output)
    signed = {it.name for it in values if it.type.tensor_type.elem_type == TensorProto.INT8}
    signed |= {it.name for it in graph.initializer if it.data_type == TensorProto.INT8}

    def shift(old: str, new: str, amount: int) -> str:
        target = TensorProto.UINT8 if amount > 0 else TensorProto.INT8
        number = helper.make_tensor("", TensorProto.INT32, [], [amount])
        nodes.append(helper.make_node("Constant", [], [f"{new} by"], value=number))
        if old:
            nodes.append(helper.make_node("Cast", [old], [f"{new} wide"], to=TensorProto.INT32))
            nodes.append(helper.make_node("Add", [f"{new} wide", f"{new} by"], [f"{new} sum"]))
        nodes.append(
            helper.make_node("Cast", [f"{new} {'sum' if old else 'by'}"], [new], to=target)
        )
        return new

    for node in graph.node:
        pairs, result = BYTE_PRODUCTS.get(node.op_type, []), node.output[0]
        for position in (n for pair in pairs if node.input[pair[0]] in signed for n in pair):
            node.input.extend([""] * (position + 1 - len(node.input)))
            node.input[position] = shift(node.input[position], f"{result} input {position}", 128)
        nodes.append(node)
        if pairs and result in signed:
            node.output[0] = f"{result} raised"
            shift(node.output[0], result, -128)
    replace(graph.node, nodes)
    return model


def _in_reference(model: onnx.ModelProto, feeds: Weights) -> list[NDArray[Any]]:
    """The standard's own implementation, which is far slower."""
    from onnx.reference import ReferenceEvaluator

    with warnings.catch_warnings(action="ignore"):
        return [np.asarray(it) for it in ReferenceEvaluator(model).run(None, dict(feeds))]
