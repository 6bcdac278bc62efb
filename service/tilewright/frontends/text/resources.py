"""Keeps large constants out of MLIR. The module names them, and their data stays in arrays."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.errors import InputError, suggestion
from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.constants import (
    Weights,
    complex_literal,
    from_numpy,
    new_resource,
    resource_name,
    to_numpy,
)
from tilewright.ir.declared import DECLARED, any_dtype_of, as_declared, carrier_of
from tilewright.ir.edit import walk
from tilewright.ir.tags import error_at
from tilewright.ir.types import DTYPES

LARGEST_PRINTED_BYTES = 64 * 1024
VALUE_ATTRIBUTES = {
    "arith.constant": "value",
    "memref.global": "initial_value",
    "stablehlo.constant": "value",
    "tosa.const": "values",
}
SECTION = re.compile(r"\{-#[^#]*?\bdialect_resources\s*:\s*\{[^#]*?\bbuiltin\s*:\s*\{([^{}]*)\}")
ENTRY = re.compile(r'\s*([\w.$-]+|"\d+")\s*:\s*("\d+")\s*(?:,|\Z)')
MOVED_NAME = re.compile(r"constant_[0-9a-f]{16}")
# A blob starts with its alignment.
HEADER_BYTES = 4
MOST_LISTED_NAMES = 12


def take(source: Source, literals: Literals) -> dict[str, NDArray[np.uint8]]:
    """Cuts the resources' data from the text, and returns it by name."""
    blobs = {}
    edits = []
    for section in SECTION.finditer(source.text):
        offset, end = section.span(1)
        while entry := ENTRY.match(source.text, offset, end):
            name = literals.value_of(entry[1]) if entry[1].startswith('"') else entry[1]
            data = _from_hex(literals.text_of(entry[2]))
            if data is None:
                hint = 'write it as "0x", four bytes of alignment and the data, all in hex'
                raise source.error(entry.start(2), f"the resource `{name}` is malformed\n{hint}")
            blobs[name], offset = data, entry.end()
        edits.append(Edit(section.start(1), offset, ""))
    source.apply(edits)
    return blobs


def _from_hex(literal: str) -> NDArray[np.uint8] | None:
    digits = 3 + 2 * HEADER_BYTES
    if not re.fullmatch(r'"0x[0-9A-Fa-f]{8}', literal[:digits]) or not literal.endswith('"'):
        return None
    try:
        return np.frombuffer(bytearray.fromhex(literal[digits:-1]), np.uint8)
    except ValueError:
        return None


def bind(
    module: ir.Module,
    embedded: Mapping[str, NDArray[np.uint8]],
    given: Weights,
    *,
    needs_data: bool,
) -> Weights:
    """Returns the weights that the module names, once each large constant is one."""
    weights: dict[str, NDArray[Any]] = {}
    moved: dict[ir.Attribute, ir.Attribute] = {}
    for op, key in _constants(module):
        if not _is_array(value := op.attributes[key]):
            continue
        type_ = ir.ShapedType(value.type)
        if (name := resource_name(value)) is not None:
            is_embedded = name in embedded
            if not (needs_data or is_embedded or name in given):
                continue
            array = (
                _embedded(op, name, embedded[name], type_)
                if is_embedded
                else _given(op, name, given, type_)
            )
            # MLIR's folders, and the steps, want to see into these.
            is_small = not _is_large(type_) if is_embedded else array.size <= 1
            if (is_small and array.dtype.kind != "c") or ir.VectorType.isinstance(type_):
                op.attributes[key] = from_numpy(array, value.type)
            elif weights.setdefault(name, array).dtype != array.dtype:
                hint = "give each type a resource of its own"
                raise error_at(op, f"the weight `{name}` has two element types\n{hint}")
        elif _is_large(type_) and not ir.DenseElementsAttr(value).is_splat:
            if value not in moved:
                moved[value] = _moved(value, weights)
            op.attributes[key] = moved[value]
    return weights


def names_in(module: ir.Module) -> set[str]:
    """Of its resources, wherever their data is."""
    names = (resource_name(op.attributes[key]) for op, key in _constants(module))
    return {name for name in names if name is not None}


def _constants(module: ir.Module) -> Iterator[tuple[ir.Operation, str]]:
    """Each with the name of the attribute that holds its value."""
    for op in walk(module.operation):
        key = VALUE_ATTRIBUTES.get(op.name)
        if key and key in op.attributes and not complex_literal(op):
            yield op, key


def _is_array(value: ir.Attribute) -> bool:
    """Of a type that we accept. The others are refused later."""
    return (
        (isinstance(value, ir.DenseElementsAttr) or resource_name(value) is not None)
        and (type_ := ir.ShapedType(value.type)).has_static_shape
        and str(type_.element_type) in DTYPES | DECLARED
    )


def _is_large(type_: ir.ShapedType) -> bool:
    size = math.prod(type_.shape) * any_dtype_of(type_).itemsize
    return size > LARGEST_PRINTED_BYTES and not ir.VectorType.isinstance(type_)


def _moved(value: ir.Attribute, weights: dict[str, NDArray[Any]]) -> ir.Attribute:
    array = to_numpy(value)
    digest = hashlib.sha256(str(value.type).encode())
    digest.update(array.reshape(-1).view(np.uint8).data)
    resource = new_resource(f"constant_{digest.hexdigest()[:16]}", value.type)
    weights[str(resource_name(resource))] = array
    return resource


def _embedded(
    op: ir.Operation, name: str, data: NDArray[np.uint8], type_: ir.ShapedType
) -> NDArray[Any]:
    dtype = any_dtype_of(type_)
    if (needed := math.prod(type_.shape) * dtype.itemsize) != data.size:
        cause = f"the weight `{name}` needs {needed} bytes, but the text holds {data.size} for it"
        raise error_at(op, f"{cause}\nexport the program again")
    elements: NDArray[Any] = data != 0 if dtype == np.bool_ else data.view(dtype)
    return elements.reshape(type_.shape)


def _given(op: ir.Operation, name: str, given: Weights, type_: ir.ShapedType) -> NDArray[Any]:
    if name not in given:
        raise _missing(op, name, given)
    array, dtype = given[name], any_dtype_of(type_)
    is_bits = array.dtype != dtype and array.dtype == carrier_of(dtype)
    if is_bits and (dtype.kind != "c" or array.shape[-1:] == (2,)):
        array = as_declared(array, dtype)
    if array.dtype != dtype:
        cause = f"the weight `{name}` is {array.dtype}, but the program needs {type_}"
        raise error_at(op, f"{cause}\nconvert it to {dtype}")
    if list(array.shape) != type_.shape:
        cause = f"the weight `{name}` has the shape {list(array.shape)}"
        hint = "give the weights that were saved with this program"
        raise error_at(op, f"{cause}, but the program needs {type_}\n{hint}")
    return array


def _missing(op: ir.Operation, name: str, given: Weights) -> InputError:
    hint = "give its safetensors file as `weights` (`--weights FILE`)"
    if given:
        hint = suggestion(name, given)
        if len(given) > MOST_LISTED_NAMES and not hint.endswith("?"):
            hint = f"none of the {len(given)} tensors in `weights` has a name like it"
    if MOVED_NAME.fullmatch(name):
        hint = "returned IR leaves out large constants: `tilewright import` of the original "
        hint += "writes them, for `weights`"
    return error_at(op, f"the weight `{name}` is missing\n{hint}")
