"""Writes model.onnx, a small image classifier with random weights, and in.npz, an input for it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
nodes, weights = [], []


def layer(op: str, name: str, source: str, shape: tuple[int, ...] = (), **attributes) -> str:
    """With a `shape`, the layer has a weight of that shape and a bias."""
    own = []
    if shape:
        scale = np.prod(shape[1:]) ** -0.5
        for kind, size in (("weight", shape), ("bias", shape[:1])):
            values = random.normal(0, scale, size).astype(np.float32)
            own.append(numpy_helper.from_array(values, f"{name}.{kind}"))
    weights.extend(own)
    inputs = [source, *(weight.name for weight in own)]
    nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
    return name


x = layer("Conv", "conv1", "image", (32, 3, 3, 3), pads=[1, 1, 1, 1])
x = layer("Relu", "relu1", x)
x = layer("Conv", "conv2", x, (64, 32, 3, 3), strides=[2, 2])
x = layer("Relu", "relu2", x)
x = layer("Flatten", "flat", x)
x = layer("Gemm", "scores", x, (10, 64 * 15 * 15), transB=1)

image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 32, 32])
scores = helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", 10])
graph = helper.make_graph(nodes, "classifier", [image], [scores], weights)
opset = helper.make_opsetid("", 18)
onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=10), "model.onnx")
np.savez("in.npz", image=np.full((1, 3, 32, 32), 0.5, np.float32))
