"""Calls of the functions that a program may declare without defining them."""

import time

from iree.compiler import ir

from tilewright.backends.cpu import blas, printing
from tilewright.backends.cpu.elements import Unsupported
from tilewright.backends.cpu.emitter import Emitted, Emitter
from tilewright.backends.cpu.instructions import F64, I32, LLValue, call, load_word
from tilewright.errors import suggestion
from tilewright.ir.entry import callee_name
from tilewright.ir.externals import EXTERNALS, MEMREF_PRINTERS

PUNCTUATION = {"printNewline": "\n", "printComma": ", ", "printOpen": "( ", "printClose": " )"}


def emit_call(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    name = callee_name(op)
    declared = str(emitter.unit.functions[name].attributes["function_type"])
    if name not in EXTERNALS:
        raise Unsupported(f"@{name} has no body\n{suggestion(name, EXTERNALS)}")
    if declared not in EXTERNALS[name]:
        raise Unsupported(f"@{name} has another type\ndeclare it as {EXTERNALS[name][0]}")
    if name == "rtclock":
        return [_clock(emitter)]
    if name in blas.ROUTINES:
        blas.multiply(emitter, name, *op.operands)
    elif name in PUNCTUATION:
        printing.text(emitter, PUNCTUATION[name])
    elif name in MEMREF_PRINTERS:
        emitter.accessed(op.operands[0])
        printing.memref(emitter, emitter.value(op.operands[0]))
    else:
        layout = _flops_text if name == "printFlops" else lambda one: printing.number_text(one[0])
        printing.numbers(emitter, [emitter.value(op.operands[0])], op.operands[0].type, layout)
    return []


def _flops_text(one: list[float]) -> str:
    return f"{one[0] / 1e9:f} GFLOPS\n"


def _clock(emitter: Emitter) -> LLValue:
    builder, moment = emitter.builder, emitter.words([0, 0])
    call(builder, "clock_gettime", I32, I32(time.CLOCK_MONOTONIC), moment)
    seconds, nanoseconds = (builder.sitofp(load_word(builder, moment, n), F64) for n in (0, 1))
    return builder.fadd(seconds, builder.fmul(nanoseconds, F64(1e-9)))
