"""Ops whose formulas in the passes fail far from 1, where no random input shows it."""

from iree.compiler import ir

from tilewright.frontends.expansion.scalars import apply, compare, select
from tilewright.frontends.onnx.nodes import Node, rewrites
from tilewright.frontends.onnx.rules.integers import by_element
from tilewright.ir.types import DTYPES

FLOATS = [DTYPES[name] for name in ("f16", "bf16", "f32", "f64")]


@rewrites("Softplus")
def _softplus(node: Node) -> list[str]:
    def compute(x: ir.Value) -> ir.Value:
        small = apply("math.exp", apply("negf", apply("math.absf", x)))
        return apply("addf", apply("maximumf", x, 0), apply("math.log1p", small))

    return by_element(node, compute, node.input(0))


@rewrites("ReduceLogSumExp")
def _log_of_sum(node: Node) -> list[str] | None:
    op, (x, *axes) = node.op, node.proto.input
    if node.dtype(x) not in FLOATS:
        return None
    largest = op("ReduceMax", x, *axes, **node.attributes | {"keepdims": 1})
    shift = op("Where", op("IsInf", largest), node.constant(0, node.dtype(x)), largest)
    shifted = op("ReduceLogSum", op("Exp", op("Sub", x, shift)), *axes, **node.attributes)
    return [op("Add", shifted, op("ReduceMax", shift, *axes, **node.attributes))]


@rewrites("MeanVarianceNormalization")
def _standardized(node: Node) -> list[str]:
    """The standard's own definition subtracts two squares, which cancel."""
    op, x = node.op, node.input(0)
    axes = node.constant(node.attributes.get("axes", [0, 2, 3]))
    centered = op("Sub", x, op("ReduceMean", x, axes))
    deviation = op("Sqrt", op("ReduceMean", op("Mul", centered, centered), axes))
    epsilon = node.constant(node.attributes.get("epsilon", 1e-9), node.dtype(x))
    return [op("Div", centered, op("Add", deviation, epsilon))]


@rewrites("Mod")
def _remainder(node: Node) -> list[str] | None:
    """The passes subtract a rounded product."""
    if node.dtype(node.result) not in FLOATS or not node.attributes.get("fmod"):
        return None
    return by_element(node, lambda *both: apply("remf", *both), *node.proto.input)


@rewrites("Sign")
def _sign(node: Node) -> list[str] | None:
    """The passes make 0 of NaN."""
    if node.dtype(node.result) not in FLOATS:
        return None

    def compute(x: ir.Value) -> ir.Value:
        return select(compare("one", x, 0), apply("math.copysign", 1, x), x)

    return by_element(node, compute, node.input(0))
