"""Lays arguments out in memory as their types say, between guard bands."""

from collections.abc import Sequence

import numpy as np
from iree.compiler import ir

from tilewright.errors import LimitError
from tilewright.ir.types import layout_of
from tilewright.settings import passed_limit
from tilewright.targets import CACHE_LINE_BYTES
from tilewright.verify.reference import Array

GUARD_BYTES = 4096
# A small number in every type, so that adding to it changes it.
GUARD_PATTERN = 0x3C


class Buffer:
    """A copy of `values`, aligned to a cache line. The guard pattern also fills strides' gaps."""

    def __init__(
        self, values: Array, type_: ir.Type | None, guard_bytes: int = GUARD_BYTES
    ) -> None:
        static: list[int | None] = [None] * values.ndim
        offset = None
        if isinstance(type_, ir.MemRefType):
            static, offset = layout_of(type_)
        strides = _strides(values.shape, static)
        reaches = [max(size - 1, 0) * n for size, n in zip(values.shape, strides, strict=True)]
        first = max(offset or 0, -sum(reach for reach in reaches if reach < 0))
        byte_count = (first + sum(reach for reach in reaches if reach > 0) + 1) * values.itemsize
        if limit := passed_limit("max_buffer_bytes", byte_count):
            raise LimitError.at("ir", f"{type_} spans {byte_count} bytes, more than {limit}")
        self._memory = np.full(byte_count + 2 * guard_bytes, GUARD_PATTERN, np.uint8)
        start = guard_bytes and guard_bytes - self._memory.ctypes.data % CACHE_LINE_BYTES
        self._layout = start + first * values.itemsize, [n * values.itemsize for n in strides]
        self.array: Array = np.ndarray(values.shape, values.dtype, self._memory, *self._layout)
        self.array[...] = values

    def guards_are_intact(self) -> bool:
        if self.array.flags.c_contiguous:
            start = self._layout[0]
            guards = self._memory[:start], self._memory[start + self.array.nbytes :]
            return all(bool((guard == GUARD_PATTERN).all()) for guard in guards)
        memory = self._memory.copy()
        pattern = np.full(self.array.itemsize, GUARD_PATTERN, np.uint8).view(
            f"u{self.array.itemsize}"
        )
        np.ndarray(self.array.shape, pattern.dtype, memory, *self._layout)[...] = pattern[0]
        return bool(memory.min() == memory.max() == GUARD_PATTERN)


def call_arguments(buffers: Sequence[Buffer], parameters: Sequence[ir.Value]) -> list[object]:
    """What a kernel takes: arrays, and Python numbers for scalars."""
    return [
        buffer.array if isinstance(parameter.type, ir.ShapedType) else buffer.array.item()
        for buffer, parameter in zip(buffers, parameters, strict=True)
    ]


def _strides(shape: Sequence[int], static: Sequence[int | None]) -> list[int]:
    """Dynamic strides are as dense as the static ones allow."""
    span = max((abs(n) * size for n, size in zip(static, shape, strict=True) if n), default=1)
    strides = []
    for stride, size in zip(reversed(static), reversed(shape), strict=True):
        strides.append(max(span, 1) if stride is None else stride)
        span *= max(size, 1) if stride is None else 1
    return strides[::-1]
