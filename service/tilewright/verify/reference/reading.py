"""The reference's own reading of types and attributes, so that no misreading is shared."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.verify.reference.failures import UnsupportedError

Array = NDArray[Any]
DType = np.dtype[Any]

DTYPES: dict[str, DType] = {
    "i1": np.dtype(np.bool_),
    "index": np.dtype(np.int64),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
ELEMENT = re.compile(r"[\w.+-]+")


def element_name(type_: ir.Type) -> str:
    return str(type_.element_type if isinstance(type_, ir.ShapedType) else type_)


def dtype_of(type_: ir.Type) -> DType:
    element = element_name(type_)
    if element not in DTYPES:
        raise UnsupportedError(f"it uses the type {element}")
    return DTYPES[element]


def is_dynamic(number: int) -> bool:
    return ir.ShapedType.is_dynamic_size(number)


def filled_in(static: Iterable[int], dynamic: Iterator[Array]) -> list[int]:
    """Static numbers, with operands in their dynamic places."""
    return [int(next(dynamic)) if is_dynamic(number) else number for number in static]


def integers(op: ir.Operation, name: str) -> list[int]:
    """An attribute that lists integers, in whichever of MLIR's three ways."""
    items: Any = op.attributes[name]
    return [item if isinstance(item, int) else ir.IntegerAttr(item).value for item in items]


def symbols(module: ir.Module) -> dict[str, ir.Operation]:
    """The module's functions and globals."""
    ops = [op.operation for op in module.body.operations]
    return {ir.StringAttr(op.attributes["sym_name"]).value: op for op in ops}


def constant(attribute: ir.Attribute, weights: Mapping[str, Array]) -> Array:
    """A shaped constant, from the text that MLIR prints for it. A weight is not copied."""
    shaped = ir.ShapedType(attribute.type)
    dtype, count = dtype_of(shaped), int(np.prod(shaped.shape))
    text = str(attribute)
    if text.startswith("dense_resource"):
        weight = weights[_weight_name(attribute)].reshape(shaped.shape)
        weight.flags.writeable = False
        return weight
    literal = text[text.index("<") + 1 : text.index(">")]
    if literal.startswith('"0x'):
        data = np.frombuffer(bytearray.fromhex(literal[3:-1]), np.uint8)
        if dtype == np.bool_:
            data = np.unpackbits(data, count=count, bitorder="little")
        elements = data.view(dtype)
    else:
        elements = np.array([_element(word, dtype) for word in ELEMENT.findall(literal)], dtype)
    if elements.size == 1:
        return np.full(shaped.shape, elements[0])
    return elements.reshape(shaped.shape)


def _element(word: str, dtype: DType) -> Any:
    if dtype == np.bool_:
        return word == "true"
    if word.startswith("0x"):
        return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)
    return int(word) if dtype.kind == "i" else float(word)


def _weight_name(attribute: ir.Attribute) -> str:
    key = str(attribute).removeprefix("dense_resource<").removesuffix(f"> : {attribute.type}")
    is_quoted = key.startswith('"')
    return ir.StringAttr(ir.Attribute.parse(key, attribute.context)).value if is_quoted else key
