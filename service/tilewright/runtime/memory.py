"""The memory that loaded kernels work in: a pool of blocks, and their constants and globals."""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.backends.llvm.side_tables import Datum
from tilewright.errors import InputError
from tilewright.ir.constants import Weights
from tilewright.ir.types import DTYPES
from tilewright.runtime import native
from tilewright.targets import CACHE_LINE_BYTES

POINTER = ctypes.c_void_p


class Pool:
    """Results and temporary buffers come from here. Any number of kernels may share one."""

    def __init__(self) -> None:
        self.address: int = native.function("tilewright_open_pool", POINTER)()
        close = native.function("tilewright_close_pool", None, POINTER)
        weakref.finalize(self, close, self.address).atexit = False


def adopt(address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A kernel's result, whose block goes back to its pool when the last view of it is gone."""
    block = (ctypes.c_char * (int(np.prod(shape)) * dtype.itemsize)).from_address(address)
    give_back = native.function("tilewright_give_back", None, POINTER)
    weakref.finalize(block, give_back, address).atexit = False
    return np.frombuffer(memoryview(block), dtype).reshape(shape)


def initial_bytes(datum: Datum, weights: Weights) -> NDArray[np.uint8]:
    """A weight is not copied if its elements lie in order already."""
    if datum.weight is None:
        return np.tile(
            np.frombuffer(datum.pattern, np.uint8), datum.byte_size // len(datum.pattern)
        )
    if datum.weight not in weights:
        raise InputError.at("request", f"the weight `{datum.weight}` is missing")
    array, dtype = weights[datum.weight], DTYPES[datum.element]
    if array.dtype != dtype or array.nbytes != datum.byte_size:
        wanted = f"{datum.byte_size // dtype.itemsize} elements of {dtype}"
        message = f"the weight `{datum.weight}` must have {wanted}"
        raise InputError.at("request", f"{message}, but has {array.size} of {array.dtype}")
    return np.require(np.asarray(array), requirements=["C", "A"]).reshape(-1).view(np.uint8)


def place(datum: Datum, initial: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Where the kernel is to find the datum. A constant weight is used where it lies."""
    if datum.weight is not None and not datum.is_variable:
        return initial
    placed = aligned_bytes(initial.size)
    placed[...] = initial
    return placed


def aligned_bytes(count: int) -> NDArray[np.uint8]:
    memory = np.empty(count + CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE_BYTES :][:count]
