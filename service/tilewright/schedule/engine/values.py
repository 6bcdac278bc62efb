"""Compares a filter's types and attribute values, as YAML spells them, with MLIR's."""

import math

from iree.compiler import ir

from tilewright.ir.types import element_type

ARRAYS = (
    ir.ArrayAttr,
    ir.DenseBoolArrayAttr,
    ir.DenseI32ArrayAttr,
    ir.DenseI64ArrayAttr,
    ir.DenseIntElementsAttr,
    ir.DenseFPElementsAttr,
)
# YAML's 0.1 is a double; an f32 attribute holds the nearest f32.
F32_ROUNDING = 2.0**-24


def has_type(value: ir.Value, text: str) -> bool:
    wanted, actual = ir.Type.parse(text), value.type
    if isinstance(wanted, ir.RankedTensorType) and isinstance(actual, ir.MemRefType):
        return (wanted.shape, wanted.element_type) == (actual.shape, actual.element_type)
    return wanted in (actual, element_type(actual))


def has_attribute(op: ir.Operation, name: str, wanted: object) -> bool:
    return name in op.attributes and _equals(op.attributes[name], wanted)


def _equals(actual: object, wanted: object) -> bool:
    if isinstance(actual, ARRAYS) and not isinstance(wanted, str):
        return _array_equals(actual, wanted)
    if isinstance(actual, ir.DictAttr) and isinstance(wanted, dict):
        return len(actual) == len(wanted) and all(
            key in actual and _equals(actual[key], item) for key, item in wanted.items()
        )
    if isinstance(actual, ir.UnitAttr):
        return wanted is None or wanted is True or wanted == "unit"
    if isinstance(actual, ir.Attribute) and isinstance(wanted, str):
        return _is_spelt(actual, wanted)
    if isinstance(actual, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr):
        actual = actual.value
    if isinstance(actual, float) and isinstance(wanted, int | float):
        return math.isclose(actual, wanted, rel_tol=F32_ROUNDING)
    return actual == wanted


def _array_equals(actual: ir.Attribute, wanted: object) -> bool:
    items = [actual[n] for n in range(len(actual))]  # type: ignore[index, arg-type]
    if isinstance(wanted, list):
        return len(items) == len(wanted) and all(map(_equals, items, wanted))
    # `strides: 2` stands for `dense<2>`.
    is_dense = isinstance(actual, ir.DenseElementsAttr)
    return is_dense and all(_equals(item, wanted) for item in items)


def _is_spelt(actual: ir.Attribute, text: str) -> bool:
    if isinstance(actual, ir.StringAttr | ir.FlatSymbolRefAttr) and actual.value == text:
        return True
    # An enumeration such as `#linalg.iterator_type<parallel>` answers to its last word.
    if str(actual).startswith("#") and str(actual).endswith(f"<{text}>"):
        return True
    try:
        return ir.Attribute.parse(text) == actual
    except ir.MLIRError:
        return False
