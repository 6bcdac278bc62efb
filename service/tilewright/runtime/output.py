"""What kernels print, in the forms of MLIR's runner."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tilewright.backends.llvm.flattening import MAX_UNRANKED_RANK
from tilewright.backends.llvm.side_tables import Printout
from tilewright.ir.types import DTYPES
from tilewright.settings import limits

PRINT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p)


class Output:
    """What a kernel has printed and nobody has taken yet."""

    def __init__(self, printouts: Sequence[Printout]) -> None:
        self._printouts = printouts
        self._pieces: list[str] = []
        self._size = 0
        self.is_muted = False
        self.callback = PRINT(self._print)

    def take(self) -> str:
        text, self._pieces, self._size = "".join(self._pieces), [], 0
        return text

    def _print(self, number: int, words: int) -> bool:
        if self.is_muted:
            return True
        text = _text(self._printouts[number], words) + self._printouts[number].ending
        self._size += len(text.encode())
        if self._size > limits().max_output_bytes:
            return False
        self._pieces.append(text)
        return True


def _text(printout: Printout, address: int) -> str:
    match printout.kind:
        case "numbers":
            wide = {"f64": np.float64, "index": np.uint64}.get(printout.element, np.int64)
            words = _words_at(address, math.prod(printout.shape), wide)
            return _vector_text(words.reshape(printout.shape))
        case "flops":
            return f"{_words_at(address, 1, np.float64)[0] / 1e9:f} GFLOPS\n"
        case "memref":
            return _described_memref(address, DTYPES[printout.element])
    return ""


def _words_at(address: int, count: int, dtype: Any = np.int64) -> NDArray[Any]:
    return np.frombuffer(ctypes.string_at(address, 8 * count), dtype)


def _number_text(number: Any) -> str:
    if isinstance(number, np.integer):
        return str(number)
    real = float(number)
    return "-nan" if math.isnan(real) and math.copysign(1, real) < 0 else f"{real:g}"


def _vector_text(array: NDArray[Any]) -> str:
    if array.ndim == 0:
        return _number_text(array[()])
    return "( " + ", ".join(map(_vector_text, array)) + " )"


def _described_memref(address: int, dtype: np.dtype[Any]) -> str:
    """The address is always 0x0, so that the output is repeatable."""
    words = _words_at(address, 3 + 2 * MAX_UNRANKED_RANK).tolist()
    pointer, rank, offset = words[:3]
    sizes, strides = words[3:][:rank], words[3 + MAX_UNRANKED_RANK :][:rank]
    first = np.ctypeslib.as_array((ctypes.c_char * dtype.itemsize).from_address(pointer))
    steps = [stride if size > 1 else 0 for size, stride in zip(sizes, strides, strict=True)]
    bits = first.view(f"u{dtype.itemsize}")
    array = as_strided(bits, sizes, [step * dtype.itemsize for step in steps]).view(dtype)
    return (
        f"Unranked Memref base@ = 0x0 rank = {rank} offset = {offset} sizes = {sizes} "
        f"strides = {strides} data = \n{_memref_text(array)}\n"
    )


def _memref_text(array: NDArray[Any]) -> str:
    width = array.ndim

    def nested(part: Any, depth: int) -> str:
        if depth == width:
            return _number_text(part)
        gap = ", " + (" " * width if depth == width - 1 else "\n" + " " * (depth + 1))
        return "[" + gap.join(nested(inner, depth + 1) for inner in part) + "]"

    return nested(array, 0) if width else f"[{_number_text(array[()])}]"
