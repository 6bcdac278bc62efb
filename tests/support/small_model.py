"""An ONNX model of one product."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

WEIGHT = np.random.default_rng(0).standard_normal((64, 48)).astype(np.float32)


def save_model(path, location=None):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 64])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", 48])
    node = helper.make_node("MatMul", ["x", "w"], ["y"], name="linear")
    graph = helper.make_graph([node], "model", [x], [y], [numpy_helper.from_array(WEIGHT, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    (Path(path).parent / (location or "")).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=bool(location), location=location)
    return path
