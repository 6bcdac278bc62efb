"""Spills and gathers, which show only in what the back end made."""

import re
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.llvm import vector
from tilewright.bench.advice.loops import is_innermost_loop
from tilewright.ir.edit import body, defining_op, terminator
from tilewright.ir.tags import position
from tilewright.protocol import Advice
from tilewright.targets import Target

# The assembly takes as long to print as the kernel to compile. With this many registers to
# spare for operands, it is not worth a look.
SPARE_REGISTERS = 7
# LLVM's comments.
BLOCK_START = re.compile(r"^(?=\.?LBB\w+:|\W+ %bb\.\d+:)", re.MULTILINE)
INNER_LOOP = re.compile(r"Inner Loop Header")
VECTOR_SPILL = re.compile(r"\b(?:16|32|64)-byte (?:Folded )?Spill")


def spills(ops: list[ir.Operation], code: ObjectCode) -> Iterator[Advice]:
    loops = [op for op in ops if is_innermost_loop(op)]
    registers = code.target.vector_registers
    loop = max(loops, key=lambda loop: _accumulators(loop, code.target), default=None)
    if loop is None or (taken := _accumulators(loop, code.target)) <= registers - SPARE_REGISTERS:
        return
    blocks = filter(INNER_LOOP.search, BLOCK_START.split(code.asm))
    if count := max((len(VECTOR_SPILL.findall(block)) for block in blocks), default=0):
        updates = map(defining_op, terminator(body(loop)).operands)
        update = next((op for op in updates if op is not None), loop)
        yield Advice(
            kind="spill",
            message=f"the accumulators take {taken} of the {registers} vector "
            f"registers, and the innermost loop spills {count} to the stack in each trip; "
            "use a smaller register tile",
            line=position(update)[0],
        )


def _accumulators(loop: ir.Operation, target: Target) -> int:
    types = [result.type for result in loop.results if isinstance(result.type, ir.VectorType)]
    return sum(len(vector.part_types(type_, target)) for type_ in types)


def strided_accesses(code: ObjectCode) -> Iterator[Advice]:
    for line, step in code.strided_accesses:
        distance = "not known to be neighbours" if step is None else f"{abs(step):,} elements apart"
        yield Advice(
            kind="strided",
            message=f"a vector's lanes are {distance} in memory, so they are moved one by one; "
            "vectorize `along` a loop that is contiguous, or `promote` the operand",
            line=line,
        )
