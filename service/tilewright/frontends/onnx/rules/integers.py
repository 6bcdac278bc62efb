"""Unsigned and small types. The passes get their bits, as signed integers.

So only casts, and ops that look at nothing but bits, may take or give them.
"""

from collections.abc import Callable

import ml_dtypes
import numpy as np
import onnx
from iree.compiler import ir
from onnx import TensorProto

from tilewright.frontends.expansion import small_numbers
from tilewright.frontends.expansion.scalars import (
    apply,
    compare,
    convert,
    elementwise,
    integer,
    resize,
    select,
)
from tilewright.frontends.onnx.elements import CARRIED, mlir_type
from tilewright.frontends.onnx.nodes import ANY_OP, NEWEST_OPSET, Node, rewrites
from tilewright.ir.declared import SMALL_FLOATS, SMALL_INTEGERS, DType
from tilewright.ir.types import is_float

MOVING = (
    *("Concat", "Constant", "ConstantOfShape", "DepthToSpace", "Expand", "Flatten", "Gather"),
    *("GatherElements", "GatherND", "Identity", "If", "Loop", "Pad", "Reshape", "Scan"),
    *("Shape", "Size"),
    *("Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze", "Where"),
)
# They give the same bits for integers with and without a sign.
WRAPPING = (
    *("Add", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Equal", "Mul", "Sub"),
    *("CumSum", "Gemm", "MatMul", "ReduceProd", "ReduceSum", "ReduceSumSquare"),
)
WIDER = ("tensor(int32)", "tensor(float)")
# They only compare.
ORDERING = (
    *("ArgMax", "ArgMin", "Clip", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
    *("Max", "Min", "ReduceMax", "ReduceMin", "TopK"),
)


@rewrites("Cast")
def _cast(node: Node) -> list[str] | None:
    x, target = node.input(0), node.element(node.result)
    elements = {node.element(x), target}
    # The passes cannot convert to int16 either.
    if elements.isdisjoint({*CARRIED, TensorProto.INT16}) or None in map(mlir_type, elements):
        return None
    if len(elements) == 1:
        return [x]
    saturates = bool(node.attributes.get("saturate", 1))
    source, dtype = node.dtype(x), node.dtype(node.result)

    def converted(value: ir.Value) -> ir.Value:
        number, signed = _decoded(value, source)
        return _encoded(number, signed, dtype, _stored(target), saturates)

    return by_element(node, converted, x)


def _decoded(value: ir.Value, dtype: DType) -> tuple[ir.Value, bool]:
    """In one of MLIR's usual types, and whether it has a sign."""
    if dtype in SMALL_FLOATS.values():
        return small_numbers.decode_float(value, dtype), True
    signed = not dtype.name.startswith(("uint", "bool"))
    if dtype in SMALL_INTEGERS.values():
        return small_numbers.decode_integer(value, _bits(dtype), signed=signed), signed
    is_half = is_float(value.type) and dtype.itemsize == 2
    return resize(value, ir.F32Type.get()) if is_half else value, signed


def _encoded(
    number: ir.Value, signed: bool, dtype: DType, stored: ir.Type, saturates: bool
) -> ir.Value:
    if dtype == np.bool_:
        return compare("une" if is_float(number.type) else "ne", number, 0)
    is_small = dtype in SMALL_FLOATS.values()
    if is_small or is_float(stored):
        if not is_float(number.type):
            wide = stored if str(stored) == "f32" else ir.F64Type.get()
            number = convert("sitofp" if signed else "uitofp", number, wide)
        if is_small:
            return small_numbers.encode_float(number, dtype, saturates=saturates)
        return resize(number, stored)
    if is_float(number.type):
        number = apply("math.roundeven", number) if dtype in SMALL_INTEGERS.values() else number
        name = "fptoui" if dtype == np.uint64 else "fptosi"
        number = convert(name, number, integer(64 if dtype.itemsize > 2 else 32))
    whole = resize(number, stored, signed=signed)
    is_narrow = dtype in SMALL_INTEGERS.values()
    return small_numbers.encode_integer(whole, _bits(dtype)) if is_narrow else whole


@rewrites("BitCast")
def _same_bits(node: Node) -> list[str] | None:
    dtypes = node.dtype(node.input(0)), node.dtype(node.result)
    if dtypes[0].itemsize != dtypes[1].itemsize or mlir_type(node.element(node.result)) is None:
        return None

    def converted(value: ir.Value) -> ir.Value:
        stored = _stored(node.element(node.result))
        if np.bool_ in dtypes:
            return resize(value, stored, signed=False)
        return convert("bitcast", value, stored)

    return by_element(node, converted, node.input(0))


@rewrites("BitShift")
def _shift(node: Node) -> list[str]:
    """A shift by the whole width or more leaves nothing but the sign."""
    dtype = node.dtype(node.result)
    last = 8 * dtype.itemsize - 1
    name = "shrui" if dtype.kind == "u" else "shrsi"
    name = "shli" if node.text("direction", "") == "LEFT" else name

    def shifted(value: ir.Value, amount: ir.Value) -> ir.Value:
        moved = apply(name, value, apply("minui", amount, last))
        return moved if name == "shrsi" else select(compare("ugt", amount, last), 0, moved)

    return by_element(node, shifted, *node.proto.input)


@rewrites("Div", "Mod")
def _division(node: Node) -> list[str] | None:
    if node.dtype(node.result).kind != "u":
        return None
    name = "divui" if node.proto.op_type == "Div" else "remui"
    return by_element(node, lambda *both: apply(name, *both), *node.proto.input)


@rewrites("Abs", "Sign")
def _size_and_sign(node: Node) -> list[str] | None:
    x = node.input(0)
    if node.dtype(x).kind != "u":
        return None
    if node.proto.op_type == "Abs":
        return [x]
    return by_element(node, lambda value: apply("minui", value, 1), x)


@rewrites(ANY_OP)
def _in_a_wider_type(node: Node) -> list[str] | None:
    op_type, outputs = node.proto.op_type, [it for it in node.proto.output if it]
    if op_type in MOVING:
        return None
    carried = [it for it in (*node.proto.input, *outputs) if it and node.element(it) in CARRIED]
    wraps = all(node.dtype(it).kind == "u" for it in carried) and op_type in WRAPPING
    if wraps or not set(carried) & set(node.proto.input):
        return None
    # A new op is replaced by its definition, and one that takes only these types is refused.
    if not onnx.defs.has(op_type, NEWEST_OPSET) or _first_types(op_type).isdisjoint(WIDER):
        return None
    # No type is wider than uint64. With the top bit flipped, signed numbers have its order.
    flips = op_type in ORDERING

    def flipped(value: str, original: str) -> str:
        if not flips or node.dtype(original) != np.uint64:
            return value
        return node.op("BitwiseXor", value, node.constant(np.iinfo(np.int64).min))

    inputs = [
        flipped(node.cast(it, _wider(op_type, node.dtype(it))), it) if it in carried else it
        for it in node.proto.input
    ]
    results = node.ops(op_type, inputs, len(outputs), **node.attributes)
    return [
        node.cast(flipped(result, old), node.element(old)) if old in carried else result
        for result, old in zip(results, outputs, strict=True)
    ]


def _first_types(op_type: str) -> set[str]:
    return set(onnx.defs.get_schema(op_type).inputs[0].types)


def _wider(op_type: str, dtype: DType) -> int:
    if dtype in SMALL_FLOATS.values() or "tensor(int32)" not in _first_types(op_type):
        return TensorProto.FLOAT
    return TensorProto.INT64 if dtype.itemsize > 2 else TensorProto.INT32


def _bits(dtype: DType) -> int:
    return int(ml_dtypes.iinfo(dtype).bits)  # type: ignore[no-untyped-call]


def _stored(element: int) -> ir.Type:
    return ir.Type.parse(str(mlir_type(element)))


def by_element(node: Node, compute: Callable[..., ir.Value], *inputs: str) -> list[str]:
    element = node.element(node.result)

    def build(*tensors: ir.Value) -> list[ir.Value]:
        return [elementwise(list(tensors), _stored(element), compute)]

    return node.linalg(build, inputs, (element, node.shape(node.result)))
