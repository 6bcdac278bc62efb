"""Printed output, in the forms of MLIR's runner. The kernel passes numbers; Python formats them."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tilewright.backends.cpu import vector
from tilewright.backends.cpu.elements import Unsupported
from tilewright.backends.cpu.emitter import Emitter, emits
from tilewright.backends.cpu.flattening import MAX_UNRANKED_RANK, Unranked
from tilewright.backends.cpu.indices import Index
from tilewright.backends.cpu.instructions import F64, I32, I64, LLValue, call, resize
from tilewright.backends.cpu.module_builder import Formatter
from tilewright.errors import LimitError
from tilewright.ir.types import dtype_of, element_type, is_float
from tilewright.settings import limits

PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
PRINT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_void_p)


class Output:
    """What a kernel has printed and nobody has taken yet."""

    def __init__(self, formatters: Sequence[Formatter]) -> None:
        self._formatters = formatters
        self._pieces: list[str] = []
        self._size = 0
        self.is_muted = False
        self.callback = PRINT(self._print)

    def take(self) -> str:
        text, self._pieces, self._size = "".join(self._pieces), [], 0
        return text

    def _print(self, formatter: int, words: int) -> bool:
        if self.is_muted:
            return True
        text = self._formatters[formatter](words)
        self._size += len(text.encode())
        if self._size > limits().max_output_bytes:
            return False
        self._pieces.append(text)
        return True


def _send(emitter: Emitter, formatter: Formatter, words: Sequence[Index] = ()) -> None:
    if emitter.unit.exported:
        raise Unsupported("an exported kernel cannot print\nremove the print, or choose an `entry`")
    number = I64(len(emitter.unit.formatters))
    emitter.unit.formatters.append(formatter)
    accepted = call(emitter.builder, "tilewright_print", I32, number, emitter.words(words))
    _check_limit(emitter, emitter.builder.icmp_signed("!=", accepted, I32(0)))


def _check_limit(emitter: Emitter, holds: LLValue) -> None:
    emitter.check(
        holds, f"prints more bytes than {limits().describe('max_output_bytes')}", kind=LimitError
    )


def _words_at(address: int, count: int, dtype: Any = np.int64) -> NDArray[Any]:
    return np.frombuffer(ctypes.string_at(address, 8 * count), dtype)


def text(emitter: Emitter, fixed: str) -> None:
    _send(emitter, lambda _: fixed)


def numbers(
    emitter: Emitter, values: Sequence[LLValue], element: ir.Type, layout: Callable[[Any], str]
) -> None:
    """Prints what `layout` makes of an array of the values."""
    builder, count = emitter.builder, len(values)
    dtype: type[np.generic]
    if is_float(element):
        dtype, words = np.float64, [builder.fpext(value, F64) for value in values]
    else:
        dtype = np.uint64 if isinstance(element, ir.IndexType) else np.int64
        words = [resize(builder, value, I64, signed=str(element) != "i1") for value in values]
    _send(emitter, lambda address: layout(_words_at(address, count, dtype)), words)


def number_text(number: Any) -> str:
    if isinstance(number, np.integer):
        return str(number)
    real = float(number)
    return "-nan" if math.isnan(real) and math.copysign(1, real) < 0 else f"{real:g}"


@emits("vector.print")
def _print(emitter: Emitter, op: ir.Operation) -> None:
    if "stringLiteral" in op.attributes:
        literal = ir.StringAttr(op.attributes["stringLiteral"])
        return text(emitter, literal.value_bytes.decode(errors="replace"))
    ending = PUNCTUATION[str(op.attributes["punctuation"]).partition("<")[2].removesuffix(">")]
    if not len(op.operands):
        return text(emitter, ending)
    type_, value = op.operands[0].type, emitter.value(op.operands[0])
    is_vector = isinstance(type_, ir.VectorType)
    values = vector.scalars(emitter, value, type_) if is_vector else [value]
    shape = (list(ir.VectorType(type_).shape) or [1]) if is_vector else []
    return numbers(
        emitter,
        values,
        element_type(type_),
        lambda flat: _vector_text(flat.reshape(shape)) + ending,
    )


def _vector_text(array: NDArray[Any]) -> str:
    if array.ndim == 0:
        return number_text(array[()])
    return "( " + ", ".join(map(_vector_text, array)) + " )"


def memref(emitter: Emitter, value: Unranked) -> None:
    """`printMemrefF32` and its kin. The address is always 0x0, so that the output is repeatable."""
    buffer, dtype, index_math = value.buffer, dtype_of(value.buffer.element), emitter.math
    # Each element, and each pair of brackets around none, takes at least a byte.
    count, fits = index_math.exact_product(index_math.max(size, 1) for size in buffer.sizes)
    _check_limit(emitter, index_math.all(fits, index_math.within(count, limits().max_output_bytes)))

    def formatter(address: int) -> str:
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

    words = [buffer.pointer, value.rank, buffer.offset, *buffer.sizes, *buffer.strides]
    _send(emitter, formatter, words)


def _memref_text(array: NDArray[Any]) -> str:
    width = array.ndim

    def nested(part: Any, depth: int) -> str:
        if depth == width:
            return number_text(part)
        gap = ", " + (" " * width if depth == width - 1 else "\n" + " " * (depth + 1))
        return "[" + gap.join(nested(inner, depth + 1) for inner in part) + "]"

    return nested(array, 0) if width else f"[{number_text(array[()])}]"
