"""Computes in f32 where the passes would round to f16 or bf16 more often than the runtimes do."""

from onnx import TensorProto

from tilewright.frontends.onnx.nodes import Node, rewrites

HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


@rewrites(
    *("AveragePool", "GlobalAveragePool", "GlobalLpPool", "InstanceNormalization", "LRN"),
    *("LogSoftmax", "LpNormalization", "LpPool", "Softmax", "CumSum", "BatchNormalization"),
    *("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSum"),
    *("ReduceSumSquare", "MeanVarianceNormalization", "Attention", "GridSample", "Resize"),
    "Softplus",
)
def _in_single_precision(node: Node) -> list[str] | None:
    """The passes would round each of its steps."""
    if node.element(node.input(0)) not in HALVES or len(node.proto.output) > 1:
        return None
    return [node.cast(_widened(node, node), node.element(node.input(0)))]


@rewrites("MatMul")
def _weighted_by_a_softmax(node: Node) -> list[str] | None:
    """An attention that is spelled out keeps its weights in f32, as the op `Attention` does.

    Those of a long row are too small for f16.
    """
    half = node.element(node.input(0))
    if half not in HALVES:
        return None
    weights = _original(node, node.input(0))
    # Rows that a mask hides entirely are often replaced afterwards.
    choice = node.maker(weights, "Where")
    sides = choice.proto.input[1:] if choice else [weights]
    softmaxes = [node.maker(_original(node, side), "Softmax") for side in sides]
    if not any(it and node.element(it.input(0)) == half for it in softmaxes):
        return None
    wide = [
        _widened(node, softmax) if softmax else node.cast(side, TensorProto.FLOAT)
        for softmax, side in zip(softmaxes, sides, strict=True)
    ]
    weights = node.op("Where", choice.input(0), *wide) if choice else wide[0]
    values = node.cast(node.input(1), TensorProto.FLOAT)
    return [node.cast(node.op("MatMul", weights, values), half)]


def _original(node: Node, value: str) -> str:
    """The value before the ops that only copy it."""
    seen = {value}  # A damaged graph may have a cycle.
    while copy := node.maker(value, "Identity") or node.maker(value, "Cast"):
        if copy.input(0) in seen or node.element(copy.input(0)) != node.element(value):
            break
        seen.add(value := copy.input(0))
    return value


def _widened(writer: Node, node: Node) -> str:
    inputs = [
        writer.cast(it, TensorProto.FLOAT) if it and node.element(it) in HALVES else it
        for it in node.proto.input
    ]
    return writer.op(node.proto.op_type, *inputs, **node.attributes)
