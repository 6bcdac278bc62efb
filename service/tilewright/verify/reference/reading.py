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
_SMALL_FLOATS = "8E4M3FN 8E4M3FNUZ 8E4M3B11FNUZ 8E4M3 8E5M2 8E5M2FNUZ 8E3M4 6E2M3FN 6E3M2FN 4E2M1FN"
# Only NumPy's arrays hold these. The plain loops do not.
FURTHER_DTYPES: dict[str, DType] = {
    **{f"f{it}": np.dtype(f"float{it[0]}_{it[1:].lower()}") for it in _SMALL_FLOATS.split()},
    **{f"{sign}i{bits}": np.dtype(f"int{bits}") for sign in ("", "s") for bits in (2, 4)},
    **{f"si{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (2, 4, 8, 16, 32, 64)},
    "complex<f32>": np.dtype(np.complex64),
    "complex<f64>": np.dtype(np.complex128),
}
ELEMENT = re.compile(r"[\w.+-]+")


def element_name(type_: ir.Type) -> str:
    return str(type_.element_type if isinstance(type_, ir.ShapedType) else type_)


def dtype_of(type_: ir.Type) -> DType:
    element = element_name(type_)
    if element not in DTYPES and element not in FURTHER_DTYPES:
        raise UnsupportedError(f"it uses the type {element}")
    return DTYPES[element] if element in DTYPES else FURTHER_DTYPES[element]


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
    shaped, text = ir.ShapedType(attribute.type), str(attribute)
    if text.startswith("dense_resource"):
        weight = weights[_weight_name(attribute)].reshape(shaped.shape)
        weight.flags.writeable = False
        return weight
    return _elements(text, shaped)


def value_of(op: ir.Operation, weights: Mapping[str, Array]) -> Array:
    """Of an op that is a shaped constant. The bindings cannot open one of complex numbers."""
    shaped = ir.ShapedType(op.results[0].type)
    if dtype_of(shaped).kind == "c":
        for text in (repr(op.attributes[number]) for number in range(len(op.attributes))):
            if "(value=dense<" in text:
                return _elements(text, shaped)
    return constant(op.attributes["value"], weights)


def _elements(text: str, shaped: ir.ShapedType) -> Array:
    dtype, count = dtype_of(shaped), int(np.prod(shaped.shape))
    literal = text[text.index("<") + 1 : text.index(">")]
    if literal.startswith('"0x'):
        data = np.frombuffer(bytearray.fromhex(literal[3:-1]), np.uint8)
        if dtype == np.bool_:
            data = np.unpackbits(data, count=count, bitorder="little")
        elements = data.view(dtype)
    else:
        part = np.zeros((), dtype).real.dtype if dtype.kind == "c" else dtype
        words = ELEMENT.findall(literal)
        elements = np.array([_element(word, part) for word in words], part).view(dtype)
    if elements.size == 1:
        return np.full(shaped.shape, elements[0])
    return elements.reshape(shaped.shape)


def _element(word: str, dtype: DType) -> Any:
    if dtype == np.bool_:
        return word == "true"
    if word.startswith("0x"):
        return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)
    return int(word) if "int" in dtype.name else float(word)


def _weight_name(attribute: ir.Attribute) -> str:
    key = str(attribute).removeprefix("dense_resource<").removesuffix(f"> : {attribute.type}")
    is_quoted = key.startswith('"')
    return ir.StringAttr(ir.Attribute.parse(key, attribute.context)).value if is_quoted else key
