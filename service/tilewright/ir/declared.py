"""Element types that a program may declare, and that compiled code holds in plainer ones.

An argument or a result of such a type keeps it in an attribute. Its array is the same memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import ml_dtypes
import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.ir.entry import function_type
from tilewright.ir.types import DTYPES, element_type

DType = np.dtype[Any]
TYPE_ATTRIBUTE = "tilewright.type"

_FLOATS = ("8E4M3FN", "8E4M3FNUZ", "8E4M3B11FNUZ", "8E4M3", "8E5M2", "8E5M2FNUZ", "8E3M4")
# These and the small integers take a byte for each element, as they do in NumPy.
SMALL_FLOATS: dict[str, DType] = {
    f"f{name}": np.dtype(getattr(ml_dtypes, f"float{name[0]}_{name[1:].lower()}"))
    for name in (*_FLOATS, "6E2M3FN", "6E3M2FN", "4E2M1FN")
}
SMALL_INTEGERS: dict[str, DType] = {
    f"{sign}i{bits}": np.dtype(getattr(ml_dtypes, f"{sign.strip('s')}int{bits}"))
    for sign in ("s", "", "u")
    for bits in (2, 4)
}
WITH_SIGN: dict[str, DType] = {
    f"{sign}i{bits}": np.dtype(f"{sign.strip('s')}int{bits}")
    for sign in "su"
    for bits in (8, 16, 32, 64)
}
# The two parts of each element lie along a further dimension.
COMPLEX: dict[str, DType] = {f"complex<f{n}>": np.dtype(f"complex{2 * n}") for n in (32, 64)}
DECLARED = SMALL_FLOATS | SMALL_INTEGERS | WITH_SIGN | COMPLEX


def any_dtype_of(type_: ir.Type) -> DType:
    name = str(element_type(type_))
    return DECLARED[name] if name in DECLARED else DTYPES[name]


def carrier_of(dtype: DType) -> DType:
    """The type in which compiled code holds it."""
    if dtype not in DECLARED.values():
        return dtype
    return np.dtype(f"f{dtype.itemsize // 2}" if dtype.kind == "c" else f"i{dtype.itemsize}")


def as_carried(array: NDArray[Any]) -> NDArray[Any]:
    parts = array[..., np.newaxis] if array.dtype.kind == "c" else array
    return parts.view(carrier_of(array.dtype))


def as_declared(array: NDArray[Any], dtype: DType | None) -> NDArray[Any]:
    if dtype is None:
        return array
    return (
        np.ascontiguousarray(array).view(dtype)[..., 0] if dtype.kind == "c" else array.view(dtype)
    )


@dataclass(frozen=True)
class Interface:
    """The declared types of a function's arguments and results. None for a plain one."""

    parameters: Sequence[DType | None] = ()
    results: Sequence[DType | None] = ()

    @classmethod
    def of(cls, function: ir.Operation) -> Self:
        type_ = function_type(function)
        return cls(
            _declared(function, "arg_attrs", len(type_.inputs)),
            _declared(function, "res_attrs", len(type_.results)),
        )

    @property
    def is_plain(self) -> bool:
        return all(dtype is None for dtype in (*self.parameters, *self.results))


def _declared(function: ir.Operation, attribute: str, count: int) -> list[DType | None]:
    if attribute not in function.attributes:
        return [None] * count
    entries = map(ir.DictAttr, ir.ArrayAttr(function.attributes[attribute]))
    return [
        DECLARED.get(str(entry[TYPE_ATTRIBUTE])) if TYPE_ATTRIBUTE in entry else None
        for entry in entries
    ]
