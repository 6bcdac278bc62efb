"""Arrays in a GPU's memory, taken from other libraries and given to them by DLPack."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.cuda.machine import Machine, Memory
from tilewright.cuda.plan import Array, row_major

CUDA, DEFAULT_STREAM = 2, 1
CAPSULE_NAME = b"dltensor"
TYPE_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", Deleter),
    )


_open_capsule = ctypes.PYFUNCTYPE(POINTER(ManagedTensor), ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# By the address of each tensor that another library holds: all that must stay alive for it.
_lent: dict[int, object] = {}
_give_back = Deleter(_lent.__delitem__)
# A library may drop a tensor while Python shuts down, after this module has gone.
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_give_back))


@dataclass(frozen=True)
class Borrowed:
    """Another library's array. Its memory is valid while this lives."""

    address: int
    device: int
    element: str
    shape: list[int]
    strides: list[int]
    capsule: object


def is_on_device(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == CUDA


def borrow(value: Any) -> Borrowed:
    """Work that its library has queued for it comes before what the default stream does next."""
    capsule = value.__dlpack__(stream=DEFAULT_STREAM)
    tensor = _open_capsule(capsule, CAPSULE_NAME).contents
    shape = tensor.shape[: tensor.rank]
    strides = tensor.strides[: tensor.rank] if tensor.strides else row_major(shape)
    kind = next((name for name, code in TYPE_CODES.items() if code == tensor.code), "unknown")
    element = kind if kind == "bool" else f"{kind}{tensor.bits}"
    address = (tensor.data or 0) + tensor.byte_offset
    return Borrowed(address, tensor.device_id, element, shape, strides, capsule)


class DeviceArray:
    """A result that stays on the GPU. `torch.from_dlpack` takes it without a copy."""

    def __init__(self, machine: Machine, memory: Memory, type_: Array) -> None:
        self._machine, self._memory = machine, memory
        self.shape, self.dtype = tuple(type_.shape or ()), type_.dtype

    def numpy(self) -> np.ndarray:
        array = np.empty(self.shape, self.dtype)
        self._machine.download(self._memory.address, array)
        return array

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(self, **_: object) -> object:
        """No stream needs to wait: the call that made the array has ended."""
        shape = (c_int64 * len(self.shape))(*self.shape)
        tensor = ManagedTensor(self._memory.address, CUDA, 0, len(self.shape))
        tensor.code = TYPE_CODES[self.dtype.name.rstrip("0123456789")]
        tensor.bits, tensor.lanes = 8 * self.dtype.itemsize, 1
        tensor.shape, tensor.deleter = shape, _give_back
        _lent[ctypes.addressof(tensor)] = tensor, shape, self._memory
        return _new_capsule(ctypes.addressof(tensor), CAPSULE_NAME, _drop_untaken)


_is_capsule_named = ctypes.PYFUNCTYPE(c_int32, c_void_p, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, c_void_p, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _drop_if_untaken(capsule: int) -> None:
    """A library that takes the tensor renames its capsule."""
    if _is_capsule_named(capsule, CAPSULE_NAME):
        del _lent[_pointer_in(capsule, CAPSULE_NAME)]


_drop_untaken = Deleter(_drop_if_untaken)
