"""Constant tensors and vectors as NumPy arrays."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.ir.declared import DECLARED, any_dtype_of, carrier_of
from tilewright.ir.types import dtype_of

# The data of each `dense_resource<NAME>`, which MLIR never holds.
Weights = Mapping[str, NDArray[Any]]
NO_WEIGHTS: Weights = MappingProxyType({})

NUMBER = re.compile(r"[\w.+-]+")
RESOURCE = re.compile(r'dense_resource<("[^"]*"|[^">]*)>')


def resource_name(attribute: ir.Attribute) -> str | None:
    """The weight that the attribute names, if it is a `dense_resource`."""
    if not ir.DenseResourceElementsAttr.isinstance(attribute):
        return None
    found = RESOURCE.match(str(attribute))
    assert found
    if not found[1].startswith('"'):
        return found[1]
    return ir.StringAttr(ir.Attribute.parse(found[1], attribute.context)).value


def new_resource(name: str, type_: ir.Type) -> ir.Attribute:
    """Names a weight. MLIR renames it if its context has seen the name: ask `resource_name`."""
    key = ir.StringAttr.get(name, type_.context)
    return ir.Attribute.parse(f"dense_resource<{key}> : {type_}", type_.context)


def from_numpy(array: NDArray[Any], type_: ir.Type) -> ir.Attribute:
    """A `dense` attribute of that shaped type."""
    if array.size == 0:
        literal = ""
    elif array.dtype != np.bool_:
        literal = f'"0x{array.tobytes().hex()}"'
    elif array.all() or not array.any():
        literal = "true" if array.all() else "false"
    else:
        literal = f'"0x{np.packbits(array, bitorder="little").tobytes().hex()}"'
    return ir.Attribute.parse(f"dense<{literal}> : {type_}", type_.context)


def to_numpy(attribute: ir.Attribute, weights: Weights = NO_WEIGHTS) -> NDArray[Any]:
    """The elements of a `dense` attribute in a new array, or a view of the weight that it names."""
    shaped = ir.ShapedType(attribute.type)
    if (name := resource_name(attribute)) is not None:
        return weights[name].reshape(shaped.shape)
    if str(shaped.element_type) in (*DECLARED, "bf16"):
        return printed_elements(str(attribute), shaped)
    dense, dtype = ir.DenseElementsAttr(attribute), dtype_of(shaped.element_type)
    if dtype == np.bool_ and dense.is_splat:  # The bindings read on past its one byte.
        return np.full(shaped.shape, ir.BoolAttr(dense.get_splat_value()).value)
    return np.array(dense, dtype, order="C").reshape(shaped.shape)


def complex_literal(op: ir.Operation) -> str | None:
    """The text of its `dense` complex numbers. The bindings abort if they open those."""
    types = (*op.results.types, *([op.attributes["type"]] if op.name == "memref.global" else []))
    if not any("complex<" in str(type_) for type_ in types):
        return None
    texts = (repr(op.attributes[number]).partition("=")[2] for number in range(len(op.attributes)))
    return next((text for text in texts if text.startswith("dense<")), None)


def printed_elements(text: str, shaped: ir.ShapedType) -> NDArray[Any]:
    """Python's buffers have no format for these types, so this reads the printed form."""
    dtype = any_dtype_of(shaped)
    literal = text.removeprefix("dense<").partition(">")[0]
    if literal.startswith('"0x'):
        elements = np.frombuffer(bytearray.fromhex(literal[3:-1]), dtype)
    else:
        part = carrier_of(dtype) if dtype.kind == "c" else dtype
        numbers = [_number(word, part) for word in NUMBER.findall(literal)]
        elements = np.array(numbers, part).view(dtype)
    if elements.size == 1:
        return np.full(shaped.shape, elements[0])
    return elements.reshape(shaped.shape)


def _number(text: str, dtype: np.dtype[Any]) -> Any:
    if text.startswith("0x"):  # NaN and the infinities are printed as their bits.
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)
    return int(text) if "int" in dtype.name else float(text)
