"""Follows the elements whose values are unknown: unset, undefined, or left out of a sample.

Each buffer that holds one has a shadow of the same size, so views need no care of their own. A
mark is 0 for a known element, and else the number of the cause.
"""

import functools
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.reading import Array

NOT_SAMPLED = 1
MOST_MARKS = 255
EVERY_BYTE = 0x0101_0101_0101_0101

Marks = Array | None


@dataclass(frozen=True)
class Cause:
    op: ir.Operation | None
    # Completes "depends on ...".
    what: str


class Unknowns:
    def __init__(self) -> None:
        self.causes = {
            NOT_SAMPLED: Cause(None, "work that was left out of the sample"),
            MOST_MARKS: Cause(None, "memory that is never written, or an undefined result"),
        }
        self._numbers: dict[Cause, int] = {}
        # By the id of the array that owns the memory. A number stands for all of it.
        self._shadows: dict[int, Array | int] = {}
        self._watched: dict[int, weakref.ref[Array]] = {}

    def number(self, op: ir.Operation, what: str) -> int:
        cause = Cause(op, what)
        number = self._numbers.setdefault(cause, min(len(self.causes), MOST_MARKS))
        self.causes.setdefault(number, cause)
        return number

    def of(self, array: Array) -> Marks:
        """None if all elements are known."""
        if not self._shadows or (shadow := self._shadows.get(id(owner(array)))) is None:
            return None
        if isinstance(shadow, int):
            return np.broadcast_to(np.uint8(shadow), array.shape) if array.size else None
        words = _same_place(array, shadow)
        return words.astype(np.uint8) if words.any() else None

    def spread(self, arrays: Iterable[Array]) -> Marks:
        """The marks of what is computed from these arrays, element by element."""
        return combined(map(self.of, arrays))

    def marked(self, values: Any, marks: Marks | int) -> Array:
        """For values that were just computed, and share their memory with nothing."""
        array = np.asarray(values)
        if marks is None or not np.any(marks):
            return array
        shape = np.broadcast_shapes(array.shape, np.shape(marks))
        array = array if shape == array.shape else np.broadcast_to(array, shape).copy()
        self.mark(array, marks)
        return array

    def mark(self, array: Array, marks: Marks | int, index: Any = ...) -> None:
        """Replaces the marks of `array[index]`."""
        memory = owner(array)
        key, is_all = id(memory), index is ... and array.nbytes == memory.nbytes
        if not array.size or (marks is None and key not in self._shadows):
            return
        if marks is None and is_all:
            del self._shadows[key]
            return
        if key not in self._watched:
            self._watched[key] = weakref.ref(memory, functools.partial(self._forget, key))
        if isinstance(marks, int) and is_all:
            self._shadows[key] = marks
            return
        shadow = self._shadows.get(key, 0)
        if isinstance(shadow, int):
            self._shadows[key] = shadow = np.full(memory.nbytes, shadow, np.uint8)
        words = _same_place(array, shadow)
        bytewise = np.uint64(EVERY_BYTE).astype(words.dtype)
        words[index] = 0 if marks is None else np.asarray(marks, words.dtype) * bytewise

    def assign(self, target: Array, source: Array, index: Any = ...) -> None:
        marks = self.of(source)
        target[index] = source
        self.mark(target, marks, index)

    def moved(self, function: Callable[..., Any], *sources: Array) -> Array:
        """The result of a function that only picks or rearranges its arguments' elements."""
        result = np.asarray(function(*sources))
        marks = [self.of(source) for source in sources]
        is_view = any(owner(result) is owner(source) for source in sources)
        if is_view or all(each is None for each in marks):
            return result
        pairs = zip(marks, sources, strict=True)
        full = [
            np.zeros(source.shape, np.uint8) if each is None else each for each, source in pairs
        ]
        return self.marked(result, np.asarray(function(*full)))

    def copy(self, array: Array) -> Array:
        whole = self._shadows.get(id(owner(array)))
        return self.marked(array.copy(), whole if isinstance(whole, int) else self.of(array))

    def replaced(self, array: Array, harmless: int) -> Array:
        """For an index or a divisor, whose unknown elements must not make the program fault."""
        marks = self.of(array)
        return array if marks is None else np.where(marks, harmless, array).astype(array.dtype)

    def tidy(self, array: Array) -> None:
        """Drops the shadow of a buffer that has been written piece by piece."""
        key = id(owner(array))
        if key in self._shadows and not np.any(self._shadows[key]):
            del self._shadows[key]

    def _forget(self, key: int, _: object) -> None:
        self._shadows.pop(key, None)
        del self._watched[key]


def combined(marks: Iterable[Marks]) -> Marks:
    present = [each for each in marks if each is not None]
    return np.asarray(functools.reduce(np.maximum, present)) if present else None


def owner(array: Array) -> Array:
    """The array that holds all the memory which `array` is a view of."""
    link: Any = array
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, np.ndarray):
            array = link
    return array


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _same_place(array: Array, shadow: Array) -> Array:
    offset = address(array) - address(owner(array)) if array.size else 0
    return np.ndarray(array.shape, f"u{min(array.itemsize, 8)}", shadow, offset, array.strides)
