"""Refuses arrays in the other byte order, which numba's cache of argument types lets through.

Asking NumPy from Python would cost as much as the rest of the call, so this reads its structs.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import ir as ll
from numba.core import cgutils

from tilewright.backends.cpu.instructions import I8, I32, I64, LLType, LLValue
from tilewright.errors import Diagnostic, InputError

FOREIGN = ord(">" if sys.byteorder == "little" else "<")
# The offsets of PyObject.ob_type, PyArrayObject.descr and PyArray_Descr.byteorder.
TYPE, DESCRIPTOR, BYTE_ORDER = (object.__basicsize__ + offset for offset in (-8, 40, 10))


def check(context: Any, builder: Any, array: Any, number: int) -> None:
    def field(address: LLValue, offset: int, type_: LLType) -> LLValue:
        return builder.load(builder.inttoptr(builder.add(address, I64(offset)), type_.as_pointer()))

    # An array that numba made has no Python object, or one that is no array.
    parent = builder.ptrtoint(array.parent, I64)
    with builder.if_then(cgutils.is_not_null(builder, array.parent)):
        signature = ll.FunctionType(I32, [I64, I64])
        is_subtype = builder.inttoptr(I64(_is_subtype_address()), signature.as_pointer())
        is_array = builder.call(is_subtype, [field(parent, TYPE, I64), I64(id(np.ndarray))])
        with builder.if_then(builder.icmp_signed("!=", is_array, I32(0))):
            order = field(field(parent, DESCRIPTOR, I64), BYTE_ORDER, I8)
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", order, I8(FOREIGN))):
                message = f"argument {number} has its bytes swapped\nconvert it with `astype`"
                diagnostics = (Diagnostic("request", message),)
                context.call_conv.return_user_exc(builder, InputError, (diagnostics,))


def _is_subtype_address() -> int | None:
    return ctypes.cast(ctypes.pythonapi.PyType_IsSubtype, ctypes.c_void_p).value
