"""Checks a call's values against what a plan takes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewright.cuda.dlpack import Borrowed, borrow, is_on_device
from tilewright.cuda.plan import Array
from tilewright.errors import InputError

ALIGNMENT = 16
Given = np.ndarray | Borrowed


def checked(types: Sequence[Array], values: Sequence[Any]) -> list[Given]:
    if len(values) != len(types):
        counts = f"{len(types)} arguments, but got {len(values)}"
        raise InputError.at("request", f"the kernel takes {counts}")
    given = [
        _checked(f"argument {n}", *pair) for n, pair in enumerate(zip(types, values, strict=True))
    ]
    for written, other in itertools.permutations(range(len(given)), 2):
        if types[written].is_written and _overlap(given, types, written, other):
            message = f"argument {written} is written and overlaps argument {other}"
            raise InputError.at("request", f"{message}\npass a copy of one")
    return given


def _checked(name: str, type_: Array, value: Any) -> Given:
    if type_.shape is None:
        return _scalar(name, type_, value)
    if is_on_device(value):
        return _on_device(name, type_, borrow(value))
    if not isinstance(value, np.ndarray):
        raise _mismatch(name, type_, f"of type {type(value).__name__}")
    if value.dtype != type_.dtype or list(value.shape) != type_.shape:
        raise _mismatch(name, type_, f"{value.dtype}{list(value.shape)}")
    if type_.is_written and not value.flags.writeable:
        raise InputError.at("request", f"{name} is written, but is read-only")
    return value


def _on_device(name: str, type_: Array, array: Borrowed) -> Borrowed:
    if (array.element, array.shape) != (type_.element, type_.shape):
        raise _mismatch(name, type_, f"{array.element}{array.shape}")
    if array.device != 0:
        message = f"{name} is on GPU {array.device}, and the kernel on GPU 0"
        raise InputError.at("request", f"{message}\nchoose the GPU with CUDA_VISIBLE_DEVICES")
    strides = zip(array.shape, array.strides, type_.steps, strict=True)
    is_laid_out = 0 in array.shape or all(size == 1 or own == it for size, own, it in strides)
    if not is_laid_out or array.address % ALIGNMENT:
        layout = f"have the strides {type_.strides}" if type_.strides else "be row-major"
        message = f"{name} must {layout}, and start at a multiple of {ALIGNMENT} bytes"
        raise InputError.at("request", f"{message}\npass such a copy of it")
    return array


def _scalar(name: str, type_: Array, value: Any) -> np.ndarray:
    dtype, is_integer = type_.dtype, isinstance(value, int | np.integer | np.bool_)
    if dtype.kind not in "bi":
        is_own = isinstance(value, np.generic) and value.dtype == dtype
        if is_integer or is_own or isinstance(value, float | np.floating):
            return np.array(float(value)).astype(dtype)
    elif is_integer:
        # Integers have no sign of their own, so both readings are welcome.
        bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
        if not -(1 << (bits - 1)) <= int(value) < 1 << bits:
            raise InputError.at("request", f"{name} is {value}, which does not fit i{bits}")
        return np.array(int(value) % (1 << bits), np.uint64).astype(dtype)
    raise _mismatch(name, type_, f"of type {type(value).__name__}")


def _mismatch(name: str, type_: Array, found: str) -> InputError:
    wanted = f"a number of {type_.dtype}" if type_.shape is None else f"{type_.dtype}{type_.shape}"
    return InputError.at("request", f"{name} must be {wanted}, but is {found}")


def _overlap(given: list[Given], types: Sequence[Array], *pair: int) -> bool:
    first, second = (given[n] for n in pair)
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return bool(np.may_share_memory(first, second))
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return False
    ends = (it.address + types[n].byte_count for n, it in zip(pair, (first, second), strict=True))
    return max(first.address, second.address) < min(ends)
