"""Constants, globals and poison."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from iree.compiler import ir

from tilewright.backends.llvm import elements, vector
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.memory import layouts
from tilewright.backends.llvm.memory.buffers import Buffer, dense_buffer
from tilewright.backends.llvm.side_tables import Datum
from tilewright.errors import LimitError
from tilewright.ir.constants import resource_name, to_numpy
from tilewright.ir.tags import error_at
from tilewright.ir.types import dtype_of
from tilewright.settings import passed_limit
from tilewright.targets import CACHE_LINE_BYTES

Globals = Mapping[str, ir.Operation]


@emits("arith.constant")
def _constant(emitter: Emitter, op: ir.Operation) -> Emitted:
    type_, attribute = op.result.type, op.attributes["value"]
    if isinstance(type_, ir.VectorType):
        return vector.constant(emitter, type_, to_numpy(attribute))
    if isinstance(type_, ir.ShapedType):
        return _data(emitter, op, attribute)
    register = elements.register_type(type_)
    if isinstance(type_, ir.FloatType):
        return register(ir.FloatAttr(attribute).value)
    if register.width == 1:
        return bool(ir.IntegerAttr(attribute).value)
    return register(ir.IntegerAttr(attribute).value)


@emits("ub.poison")
def _poison(emitter: Emitter, op: ir.Operation) -> Emitted:
    """Zero, since real poison could slip through a check."""
    type_ = op.result.type
    if isinstance(type_, ir.VectorType):
        return vector.constant(emitter, type_, np.zeros(type_.shape, dtype_of(type_)))
    return elements.register_type(type_)(0.0 if isinstance(type_, ir.FloatType) else 0)


@emits("memref.get_global")
def _global(emitter: Emitter, op: ir.Operation) -> Buffer:
    return _data(emitter, op, ir.FlatSymbolRefAttr(op.attributes["name"]).value)


def _data(emitter: Emitter, op: ir.Operation, key: object) -> Buffer:
    module_builder, type_ = emitter.module_builder, ir.ShapedType(op.result.type)
    initial, constant = _contents(op, module_builder.globals)
    layouts.check_sizes(emitter, type_.shape)
    # A constant weight is used where it lies in its file.
    is_weight = constant and initial is not None and resource_name(initial) is not None
    alignment = elements.storage_bytes(type_.element_type) if is_weight else CACHE_LINE_BYTES
    address = module_builder.add_data(key, lambda: datum_of(op, module_builder.globals), alignment)
    buffer = dense_buffer(emitter.math, type_.element_type, address, type_.shape)
    allocation = dataclasses.replace(buffer.allocation, constant=constant)
    return dataclasses.replace(buffer, allocation=allocation)


def _contents(op: ir.Operation, globals_: Globals) -> tuple[ir.Attribute | None, bool]:
    """What a constant tensor or a global starts out as, and whether it stays so."""
    if op.name == "arith.constant":
        return op.attributes["value"], True
    name = ir.FlatSymbolRefAttr(op.attributes["name"]).value
    attributes, refusal = globals_[name].attributes, f"{op.name} cannot be compiled: @{name}"
    if "initial_value" not in attributes:
        raise error_at(op, f"{refusal} is only declared\ngive it a value, or `uninitialized`")
    if not layouts.is_row_major(op.result.type):
        raise error_at(op, f"{refusal} has a layout\nmake it row-major")
    initial = attributes["initial_value"]
    return None if isinstance(initial, ir.UnitAttr) else initial, "constant" in attributes


def datum_of(op: ir.Operation, globals_: Globals) -> Datum:
    """For an `arith.constant` of a tensor, or a `memref.get_global`."""
    (initial, constant), type_ = _contents(op, globals_), ir.ShapedType(op.result.type)
    element_bytes = elements.storage_bytes(type_.element_type)
    byte_size = element_bytes * math.prod(type_.shape)
    if most := passed_limit("max_buffer_bytes", byte_size):
        raise error_at(op, f"{op.name} has {byte_size} bytes of data, more than {most}", LimitError)
    if initial is None or byte_size == 0:
        return Datum(byte_size, not constant)
    if (weight := resource_name(initial)) is not None:
        return Datum(byte_size, not constant, weight=weight, element=str(type_.element_type))
    bits = to_numpy(initial).reshape(-1).view(f"u{element_bytes}")
    pattern = bits[:1] if (bits == bits[0]).all() else bits
    return Datum(byte_size, not constant, pattern.tobytes())
