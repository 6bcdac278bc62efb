"""Loops, branches, calls, assertions and printing."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import TooSlowError, UnsupportedError
from tilewright.verify.reference.integers import signed, unsigned, wrap
from tilewright.verify.reference.interpreter import Instruction, Interpreter, evaluates
from tilewright.verify.reference.reading import Array, element_name, filled_in, integers
from tilewright.verify.reference.shapes import window

MOST_CALLS = 20_000
PRINTS_PUNCTUATION = ("printOpen", "printClose", "printComma", "printNewline")
PRINTS_BARE_NUMBERS = ("printF32", "printF64", "printI64")


def loop_ranges(
    op: Instruction, starts: Sequence[int], stops: Sequence[int], steps: Sequence[int]
) -> list[range]:
    if any(step <= 0 for step in steps):
        raise op.fault(f"the step of {op.name} is not positive")
    return [range(*bounds) for bounds in zip(starts, stops, steps, strict=True)]


@evaluates("scf.for")
def for_loop(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    widen = unsigned if "unsignedCmp" in op.op.attributes else signed
    ranges = loop_ranges(op, *([int(widen(bound))] for bound in operands[:3]))
    carried, region = list(operands[3:]), op.op.regions[0]
    for (index,) in interpreter.grid(ranges):
        carried = interpreter.run(region, [wrap(np.asarray(index), operands[0].dtype), *carried])
    return carried


@evaluates("scf.while")
def while_loop(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    before, after = op.op.regions
    carried = list(operands)
    for _ in interpreter.repeat(itertools.count()):
        goes_on, *carried = interpreter.run(before, carried)
        interpreter.require_known(op, goes_on)
        if not goes_on:
            break
        carried = interpreter.run(after, carried)
    return carried


@evaluates("scf.parallel")
def parallel(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    rank = integers(op.op, "operandSegmentSizes")[0]
    bounds = [list(map(int, operands[n * rank : (n + 1) * rank])) for n in range(3)]
    totals, region = list(operands[3 * rank :]), op.op.regions[0]
    combiners = list(interpreter.decode(region)[-1].op.regions)
    for point in interpreter.grid(loop_ranges(op, *bounds)):
        terms = interpreter.run(region, point)
        totals = [
            interpreter.run(combiner, [total, term])[0]
            for combiner, total, term in zip(combiners, totals, terms, strict=True)
        ]
    return totals


@evaluates("scf.forall")
def forall(interpreter: Interpreter, op: Instruction, *operands: Array) -> list[Array]:
    remaining = iter(operands)
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    bounds = [filled_in(integers(op.op, name), remaining) for name in names]
    shared, region = list(map(interpreter.unknowns.copy, remaining)), op.op.regions[0]
    insertions = interpreter.decode(interpreter.decode(region)[-1].op.regions[0])
    for point in interpreter.grid(loop_ranges(op, *bounds)):
        interpreter.run(region, [*point, *shared])
        for insertion in insertions:
            source, whole, *dynamic = (interpreter.values[value] for value in insertion.operands)
            part = window(insertion, whole, dynamic)
            interpreter.unknowns.assign(part, source.reshape(part.shape))
    return shared


@evaluates("scf.if")
def branch(interpreter: Interpreter, op: Instruction, condition: Array) -> list[Array]:
    region = op.op.regions[0 if condition else 1]
    return interpreter.run(region, []) if len(region.blocks) else []


@evaluates("scf.index_switch")
def switch(interpreter: Interpreter, op: Instruction, index: Array) -> list[Array]:
    cases = integers(op.op, "cases")
    return interpreter.run(op.op.regions[cases.index(int(index)) + 1 if index in cases else 0], [])


@evaluates("scf.execute_region", "memref.alloca_scope")
def scope(interpreter: Interpreter, op: Instruction) -> list[Array]:
    return interpreter.run(op.op.regions[0], [])


@evaluates("cf.assert", pointwise=True)
def check(interpreter: Interpreter, op: Instruction, holds: Array) -> None:
    if not np.all(interpreter.unknowns.replaced(holds, 1)):
        message = ir.StringAttr(op.op.attributes["msg"]).value
        raise op.fault(f"the assertion failed: {message}")


@evaluates("func.call", "stablehlo.composite", moves=True)
def call(interpreter: Interpreter, op: Instruction, *arguments: Array) -> list[Array]:
    key = "callee" if op.name == "func.call" else "decomposition"
    name = ir.FlatSymbolRefAttr(op.op.attributes[key]).value
    interpreter.calls[name] += 1
    if interpreter.calls.total() > MOST_CALLS:
        raise TooSlowError(interpreter.work.operations.total())
    if len((function := interpreter.symbols[name]).regions[0].blocks):
        return interpreter.call(function, arguments)
    if name == "rtclock":  # While a kernel is verified, its clock counts its readings too.
        return [np.asarray(interpreter.calls[name], np.float64)]
    if name == "printFlops" and interpreter.unknowns.of(arguments[0]) is None:
        add_printed(interpreter.printed, f"{arguments[0] / 1e9:f} GFLOPS\n")
        return []
    if not name.startswith(("printMemref", *PRINTS_BARE_NUMBERS, *PRINTS_PUNCTUATION)):
        raise UnsupportedError(f"it calls @{name}")
    for argument in arguments:
        add_printed(interpreter.printed, interpreter.unknowns.copy(argument))
    if name not in PRINTS_BARE_NUMBERS:
        add_printed(interpreter.printed, " ")
    return []


@evaluates("vector.print", moves=True)
def show(interpreter: Interpreter, op: Instruction, *values: Array) -> None:
    attributes = op.op.attributes
    for value, operand in zip(values, op.operands, strict=True):
        is_index = element_name(operand.type) == "index"
        add_printed(interpreter.printed, value.view(np.uint64) if is_index else value)
    if "stringLiteral" in attributes:
        add_printed(interpreter.printed, ir.StringAttr(attributes["stringLiteral"]).value)
    elif "punctuation" not in attributes or "no_punctuation" not in str(attributes["punctuation"]):
        add_printed(interpreter.printed, " ")


def add_printed(printed: list[Array | str], item: Array | str) -> None:
    """Only the numbers in the output are compared, so each must stand apart from the next."""
    neighbours = [*printed[-1:], item]
    texts = [found if isinstance(found, str) else "0" for found in neighbours]
    if len(texts) == 2 and re.fullmatch(r"[-.\de][-.\de]", texts[0][-1:] + texts[1][:1]):
        raise UnsupportedError("it prints numbers with nothing between them")
    printed.append(item)
