"""How MLIR's scalar types are held in registers and in memory.

In registers f16 and bf16 are f32 values that the narrow type can represent, so that arithmetic and
`math` need no case for them. In memory they are 16 bits, and i1 is a byte. The conversions work on
a scalar or a 1-D vector alike.
"""

import math

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import half_floats
from tilewright.backends.llvm.instructions import (
    F32,
    F64,
    I8,
    I16,
    I64,
    Builder,
    LLType,
    LLValue,
    constant,
    shaped_like,
)

HALVES = ("f16", "bf16")
FLOAT_REGISTERS = {"f16": F32, "bf16": F32, "f32": F32, "f64": F64}


class Unsupported(Exception):
    """Something that cannot be compiled. The emitter adds the op and its place."""


def register_type(element: ir.Type) -> LLType:
    if isinstance(element, ir.IndexType):
        return I64
    if isinstance(element, ir.IntegerType):
        return ll.IntType(element.width)
    if register := FLOAT_REGISTERS.get(str(element)):
        return register
    raise Unsupported(f"the type {element} is not supported\nuse an integer, f16, bf16, f32 or f64")


def storage_type(element: ir.Type) -> LLType:
    if isinstance(element, ir.VectorType):
        return ll.ArrayType(storage_type(element.element_type), math.prod(element.shape))
    if str(element) in HALVES:
        return I16
    return I8 if str(element) == "i1" else register_type(element)


def storage_bytes(element: ir.Type) -> int:
    if isinstance(element, ir.VectorType):
        return storage_bytes(element.element_type) * math.prod(element.shape)
    stored = storage_type(element)
    return {F32: 4, F64: 8}.get(stored) or int(stored.width) // 8


def from_storage(builder: Builder, stored: LLValue, element: ir.Type) -> LLValue:
    match str(element):
        case "f16":
            return half_floats.widen_f16(builder, stored)
        case "bf16":
            return half_floats.widen_bf16(builder, stored)
        case "i1":
            return builder.icmp_unsigned("!=", stored, constant(stored.type, 0))
    return stored


def to_storage(builder: Builder, value: LLValue, element: ir.Type) -> LLValue:
    match str(element):
        case "f16":
            return half_floats.narrow_f16(builder, value)
        case "bf16":
            return half_floats.narrow_bf16(builder, value)
        case "i1":
            return builder.zext(value, shaped_like(I8, value.type))
    return value


def rounded(builder: Builder, value: LLValue, element: ir.Type) -> LLValue:
    """The result of f32 arithmetic, rounded to `element` if that is f16 or bf16."""
    if str(element) not in HALVES:
        return value
    return from_storage(builder, to_storage(builder, value, element), element)
