"""Constant tensors and vectors as NumPy arrays."""

import re
from typing import Any

import ml_dtypes
import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.errors import InputError
from tilewright.ir.types import dtype_of

# A resource's blob starts with its alignment.
BLOB_HEADER_BYTES = 4
NUMBER = re.compile(r"[\w.+-]+")


def is_resource(attribute: ir.Attribute) -> bool:
    return ir.DenseResourceElementsAttr.isinstance(attribute)


def to_numpy(attribute: ir.Attribute) -> NDArray[Any]:
    """The elements of a `dense` or `dense_resource` attribute, in a new array of its shape."""
    shaped = ir.ShapedType(attribute.type)
    if is_resource(attribute):
        return _resource_elements(attribute, shaped)
    if ir.BF16Type.isinstance(shaped.element_type):
        return _bf16_elements(attribute, shaped)
    dense, dtype = ir.DenseElementsAttr(attribute), dtype_of(shaped.element_type)
    if dtype == np.bool_ and dense.is_splat:  # The bindings read on past its one byte.
        return np.full(shaped.shape, ir.BoolAttr(dense.get_splat_value()).value)
    return np.array(dense, dtype, order="C").reshape(shaped.shape)


def _resource_elements(attribute: ir.Attribute, shaped: ir.ShapedType) -> NDArray[Any]:
    """The bindings give no access to a blob, but print it after a top-level op that uses it."""
    location = ir.Location.unknown(attribute.context)
    holder = ir.Operation.create(
        "arith.constant", [shaped], attributes={"value": attribute}, loc=location, ip=False
    )
    blob = str(holder.get_asm()).partition('"0x')[2].partition('"')[0]
    data = bytearray.fromhex(blob[2 * BLOB_HEADER_BYTES :])
    dtype = dtype_of(shaped.element_type)
    needed = int(np.prod(shaped.shape)) * dtype.itemsize
    if len(data) != needed:
        raise InputError.at(
            "ir",
            f"`{attribute}` needs {needed} bytes, but the file holds {len(data)} for it\n"
            "export the program with its weights, or pass them as arguments",
        )
    elements = (
        np.frombuffer(data, np.uint8) != 0 if dtype == np.bool_ else np.frombuffer(data, dtype)
    )
    return elements.reshape(shaped.shape)


def _bf16_elements(attribute: ir.Attribute, shaped: ir.ShapedType) -> NDArray[Any]:
    """Python's buffers have no format for bf16, so this reads the printed form."""
    literal = str(attribute).removeprefix("dense<").partition(">")[0]
    if literal.startswith('"0x'):
        elements = np.frombuffer(bytearray.fromhex(literal[3:-1]), ml_dtypes.bfloat16)
    else:
        elements = np.array([_bf16(text) for text in NUMBER.findall(literal)], ml_dtypes.bfloat16)
    if elements.size == 1:
        return np.full(shaped.shape, elements[0])
    return elements.reshape(shaped.shape)


def _bf16(text: str) -> Any:
    if text.startswith("0x"):  # NaN and the infinities are printed as their bits.
        return np.uint16(int(text, 16)).view(ml_dtypes.bfloat16)
    return float(text)
