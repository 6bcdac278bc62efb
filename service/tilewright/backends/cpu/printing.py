"""Printing. The kernel passes numbers, and the runtime makes text of them."""

import dataclasses
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter, emits
from tilewright.backends.llvm.flattening import Unranked
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import I32, I64, LLValue, call, word_wide
from tilewright.backends.llvm.side_tables import Printout
from tilewright.ir.tags import position
from tilewright.ir.types import element_type, is_float
from tilewright.settings import limits

PRINT = "tilewright_print"
PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


def send(emitter: Emitter, printout: Printout, words: Sequence[Index] = ()) -> None:
    printouts, (line, column) = emitter.module_builder.printouts, position(emitter.op)
    accepted = call(emitter.builder, PRINT, I32, I64(len(printouts)), emitter.words(words))
    printouts.append(dataclasses.replace(printout, line=line, column=column))
    _check_limit(emitter, emitter.builder.icmp_signed("!=", accepted, I32(0)))


def _check_limit(emitter: Emitter, holds: LLValue) -> None:
    message = f"prints more bytes than {limits().describe('max_output_bytes')}"
    emitter.check(holds, message, is_limit=True)


def text(emitter: Emitter, fixed: str) -> None:
    send(emitter, Printout("text", ending=fixed))


def numbers(emitter: Emitter, printed: ir.Value, ending: str = "") -> None:
    """A scalar or a vector."""
    builder, type_, element = emitter.builder, printed.type, element_type(printed.type)
    values, shape = [emitter.value(printed)], []
    if isinstance(type_, ir.VectorType):
        values, shape = values[0].scalars(), list(type_.shape) or [1]
    words = [word_wide(builder, value) for value in values]
    name = "f64" if is_float(element) else str(element)
    send(emitter, Printout("numbers", name, tuple(shape), ending), words)


@emits("vector.print")
def _print(emitter: Emitter, op: ir.Operation) -> None:
    if "stringLiteral" in op.attributes:
        literal = ir.StringAttr(op.attributes["stringLiteral"])
        return text(emitter, literal.value_bytes.decode(errors="replace"))
    ending = PUNCTUATION[str(op.attributes["punctuation"]).partition("<")[2].removesuffix(">")]
    return numbers(emitter, op.operands[0], ending) if len(op.operands) else text(emitter, ending)


def memref(emitter: Emitter, value: Unranked) -> None:
    """`printMemrefF32` and its kin."""
    buffer, math = value.buffer, emitter.math
    # Each element, and each pair of brackets around none, takes at least a byte.
    count, fits = math.exact_product(math.max(size, 1) for size in buffer.sizes)
    _check_limit(emitter, math.all(fits, math.within(count, limits().max_output_bytes)))
    words = [buffer.pointer, value.rank, buffer.offset, *buffer.sizes, *buffer.strides]
    send(emitter, Printout("memref", str(buffer.element)), words)
