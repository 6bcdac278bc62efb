"""Constants, globals and poison."""

import dataclasses
import math
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.backends.cpu import elements, layouts, vector
from tilewright.backends.cpu.buffers import Buffer, dense_buffer
from tilewright.backends.cpu.elements import Unsupported
from tilewright.backends.cpu.emitter import Emitted, Emitter, emits
from tilewright.ir.constants import resource_name, to_numpy
from tilewright.ir.types import DTYPES, dtype_of
from tilewright.settings import limits


@emits("arith.constant")
def _constant(emitter: Emitter, op: ir.Operation) -> Emitted:
    type_, attribute = op.result.type, op.attributes["value"]
    if isinstance(type_, ir.VectorType):
        _check_array(type_)
        return vector.constant(emitter, type_, to_numpy(attribute))
    if isinstance(type_, ir.ShapedType):
        return _data(emitter, attribute, type_, attribute, constant=True)
    register = elements.register_type(type_)
    if isinstance(type_, ir.FloatType):
        return register(ir.FloatAttr(attribute).value)
    if register.width == 1:
        return bool(ir.IntegerAttr(attribute).value)
    # The bindings read 64 bits at most.
    is_wide = register.width > 64
    return register(int(str(attribute).split()[0]) if is_wide else ir.IntegerAttr(attribute).value)


@emits("ub.poison")
def _poison(emitter: Emitter, op: ir.Operation) -> Emitted:
    """Zero, since real poison could slip through a check."""
    type_ = op.result.type
    if isinstance(type_, ir.VectorType):
        _check_array(type_)
        return vector.constant(emitter, type_, np.zeros(type_.shape, dtype_of(type_)))
    return elements.register_type(type_)(0.0 if isinstance(type_, ir.FloatType) else 0)


@emits("memref.get_global")
def _global(emitter: Emitter, op: ir.Operation) -> Buffer:
    unit, name = emitter.unit, ir.FlatSymbolRefAttr(op.attributes["name"]).value
    attributes, type_ = unit.globals[name].attributes, ir.ShapedType(op.result.type)
    if "initial_value" not in attributes:
        raise Unsupported(f"@{name} is only declared\ngive it a value, or `uninitialized`")
    if not layouts.is_row_major(op.result.type):
        raise Unsupported(f"@{name} has a layout\nmake it row-major")
    initial = attributes["initial_value"]
    given = None if isinstance(initial, ir.UnitAttr) else initial
    return _data(emitter, name, type_, given, constant="constant" in attributes)


def _data(
    emitter: Emitter,
    key: object,
    type_: ir.ShapedType,
    initial: ir.Attribute | None,
    *,
    constant: bool,
) -> Buffer:
    def make() -> NDArray[Any]:
        byte_size = elements.storage_bytes(type_.element_type) * math.prod(type_.shape)
        if byte_size > limits().max_buffer_bytes:
            most = limits().describe("max_buffer_bytes")
            raise Unsupported(f"its data has {byte_size} bytes, more than {most}")
        if initial is None:
            return np.zeros(byte_size, np.uint8)
        _check_array(type_)
        return to_numpy(initial, emitter.unit.weights)

    layouts.check_sizes(emitter, type_.shape)
    is_weight = constant and initial is not None and resource_name(initial) is not None
    address = emitter.unit.add_data(key, make, is_variable=not constant, is_borrowed=is_weight)
    buffer = dense_buffer(emitter.math, type_.element_type, address, type_.shape)
    allocation = dataclasses.replace(buffer.allocation, constant=constant)
    return dataclasses.replace(buffer, allocation=allocation)


def _check_array(type_: ir.ShapedType) -> None:
    if str(type_.element_type) not in DTYPES:
        choices = ", ".join(DTYPES)
        raise Unsupported(f"constants of {type_} are not supported\nuse one of {choices}")
