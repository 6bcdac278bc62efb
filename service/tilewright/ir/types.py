"""Facts about MLIR types."""

import math

import ml_dtypes
import numpy as np
from iree.compiler import ir

DYNAMIC = ir.ShapedType.get_dynamic_size()

DTYPES: dict[str, np.dtype[np.generic]] = {
    "i1": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "index": np.dtype(np.int64),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}


def element_type(type_: ir.Type) -> ir.Type:
    """The scalar type of a shaped type; a scalar type is its own."""
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def dtype_of(type_: ir.Type) -> np.dtype[np.generic]:
    return DTYPES[str(element_type(type_))]


def element_bytes(type_: ir.Type) -> int:
    return dtype_of(type_).itemsize


def is_float(type_: ir.Type) -> bool:
    return isinstance(element_type(type_), ir.FloatType)


def is_memref(value: ir.Value) -> bool:
    return isinstance(value.type, ir.MemRefType | ir.UnrankedMemRefType)


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType | ir.UnrankedTensorType)


def shape_of(type_: ir.Type) -> list[int | None]:
    """None stands for a dynamic size. A scalar has no dimensions."""
    if not isinstance(type_, ir.ShapedType):
        return []
    return [static(size) for size in type_.shape]


def layout_of(type_: ir.Type) -> tuple[list[int | None], int | None]:
    """A memref's strides and offset, in elements."""
    strides, offset = ir.MemRefType(type_).get_strides_and_offset()
    return [static(stride) for stride in strides], static(offset)


def static(number: int) -> int | None:
    return None if number == DYNAMIC else number


def encoded(number: int | None) -> int:
    return DYNAMIC if number is None else number


def times(left: int | None, right: int | None) -> int | None:
    """The product of two sizes, strides or offsets. None is dynamic."""
    if left == 0 or right == 0:
        return 0
    return None if left is None or right is None else left * right


def element_count(value: ir.Value) -> int:
    """0 if a size is dynamic."""
    return math.prod(size or 0 for size in shape_of(value.type))
