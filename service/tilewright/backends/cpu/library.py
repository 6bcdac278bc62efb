"""Calls of the functions that a program may declare without defining them."""

import time

from iree.compiler import ir

from tilewright.backends.cpu import amx, blas, linked_calls, printing
from tilewright.backends.llvm.dialects.func import EXTERNAL_CALL
from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.instructions import F64, I32, LLValue, call, load_word
from tilewright.backends.llvm.side_tables import Printout
from tilewright.errors import suggestion
from tilewright.ir.entry import LINKED, callee_name
from tilewright.ir.ops.amx import ROUTINES as AMX_ROUTINES
from tilewright.ir.ops.externals import EXTERNALS, MEMREF_PRINTERS

PUNCTUATION = {"printNewline": "\n", "printComma": ", ", "printOpen": "( ", "printClose": " )"}


@emits(EXTERNAL_CALL)
def _call(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    name = callee_name(op)
    attributes = emitter.module_builder.functions[name].attributes
    if LINKED in attributes:
        linked_calls.emit_call(emitter, op)
        return []
    declared = str(attributes["function_type"])
    if name not in EXTERNALS:
        raise Unsupported(f"@{name} has no body\n{suggestion(name, EXTERNALS)}")
    if declared not in EXTERNALS[name]:
        raise Unsupported(f"@{name} has another type\ndeclare it as {EXTERNALS[name][0]}")
    if name == "rtclock":
        return [_clock(emitter)]
    if name in blas.ROUTINES:
        blas.multiply(emitter, name, *op.operands)
    elif name in AMX_ROUTINES:
        amx.multiply(emitter, name, *op.operands)
    elif name in PUNCTUATION:
        printing.text(emitter, PUNCTUATION[name])
    elif name in MEMREF_PRINTERS:
        emitter.accessed(op.operands[0])
        printing.memref(emitter, emitter.value(op.operands[0]))
    elif name == "printFlops":
        printing.send(emitter, Printout("flops"), [emitter.value(op.operands[0])])
    else:
        printing.numbers(emitter, op.operands[0])
    return []


def _clock(emitter: Emitter) -> LLValue:
    builder, moment = emitter.builder, emitter.words([0, 0])
    call(builder, "clock_gettime", I32, I32(time.CLOCK_MONOTONIC), moment)
    seconds, nanoseconds = (builder.sitofp(load_word(builder, moment, n), F64) for n in (0, 1))
    return builder.fadd(seconds, builder.fmul(nanoseconds, F64(1e-9)))
