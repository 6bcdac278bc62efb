"""Python's values as the words of a kernel's C function, and back."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tilewright.backends.cpu.signature import Signature, Slot
from tilewright.backends.llvm.indices import wrapped
from tilewright.errors import InputError
from tilewright.runtime.memory import adopt

INTEGERS = (int, np.integer, np.bool_)
FLOATS = (*INTEGERS, float, np.float32)


def check(signature: Signature, arguments: Sequence[Any]) -> None:
    """Of `carried` values. The C function checks their sizes, strides and overlaps."""
    if len(arguments) != len(signature.parameters):
        counts = f"{len(signature.parameters)} arguments, but got {len(arguments)}"
        raise InputError.at("request", f"the kernel takes {counts}")
    for number, (slot, value) in enumerate(zip(signature.parameters, arguments, strict=True)):
        if isinstance(value, np.ndarray) and not value.dtype.isnative:
            raise swapped(number)
        if not _accepts(slot, value):
            raise _mismatch(number, slot, value)
        if slot.is_written and not value.flags.writeable:
            raise InputError.at("request", f"argument {number} is written, but is read-only")


def swapped(number: int) -> InputError:
    message = f"argument {number} has its bytes swapped\nconvert it with `astype`"
    return InputError.at("request", message)


def _accepts(slot: Slot, value: Any) -> bool:
    if slot.rank is not None:
        is_array = isinstance(value, np.ndarray) and value.ndim == slot.rank
        return is_array and value.dtype == slot.carrier
    if isinstance(value, int):
        return -(1 << 63) <= value < 1 << 64
    return isinstance(value, FLOATS if slot.is_float else INTEGERS)


def _mismatch(number: int, slot: Slot, value: Any) -> InputError:
    if isinstance(value, np.ndarray):
        found = f"a {value.ndim}-D array of {value.dtype}"
    elif isinstance(value, int) and slot.rank is None:
        found = "wider than 64 bits"
    else:
        found = "a list" if isinstance(value, list) else f"of type {type(value).__name__}"
    return InputError.at("request", f"argument {number} must be {slot}, but is {found}")


def carried(signature: Signature, arguments: Sequence[Any]) -> list[Any]:
    """With f16 and bf16 in types that numba knows."""
    values = list(arguments)
    for number, (slot, value) in enumerate(zip(signature.parameters, arguments, strict=False)):
        if slot.is_half_array and isinstance(value, np.ndarray):
            if value.dtype != slot.dtype or value.ndim != slot.rank:
                raise _mismatch(number, slot, value)
            values[number] = value.view(slot.carrier)
        elif slot.is_float and isinstance(value, np.generic) and value.dtype == slot.dtype:
            values[number] = float(value.astype(np.float64))
    return values


def restored(signature: Signature, returned: Any) -> Any:
    """Undoes for results what `carried` does."""
    pairs = zip(signature.results, unbundled(returned), strict=True)
    return bundled([it.view(slot.dtype) if slot.is_half_array else it for slot, it in pairs])


def to_words(signature: Signature, arguments: Sequence[Any]) -> np.ndarray:
    """They are valid while the arguments live."""
    values = carried(signature, arguments)
    check(signature, values)
    words: list[int] = []
    for slot, value in zip(signature.parameters, values, strict=True):
        if slot.rank is not None:
            words += [value.ctypes.data, *value.shape, *value.strides]
        else:
            words.append(
                int(np.float64(value).view("i8")) if slot.is_float else wrapped(int(value))
            )
    return np.array(words, np.int64)


def from_words(signature: Signature, words: np.ndarray) -> Any:
    remaining = iter(words.tolist())
    return bundled([_result(slot, remaining) for slot in signature.results])


def _result(slot: Slot, words: Iterator[int]) -> Any:
    first = next(words)
    if slot.rank is not None:
        return adopt(first, [next(words) for _ in range(slot.rank)], slot.dtype)
    if slot.is_float:
        return float(np.int64(first).view(np.float64))
    return bool(first) if slot.element == "i1" else first


def bundled(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results) or None


def unbundled(returned: Any) -> Sequence[Any]:
    return returned if isinstance(returned, tuple) else [returned] * (returned is not None)
