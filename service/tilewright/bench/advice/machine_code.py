"""Spills and gathers, which show only in what the back end made."""

import re
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.llvm import vector
from tilewright.bench.advice.loops import accesses_of, is_innermost_loop
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.edit import body, defining_op, terminator, walk
from tilewright.ir.structured import structured
from tilewright.ir.tags import position, shown_name, tag_of
from tilewright.protocol import Advice
from tilewright.targets import Target

# The assembly takes as long to print as the kernel to compile. With this many registers to
# spare for operands, it is not worth a look.
SPARE_REGISTERS = 7
# Of all the loads and stores. Below it, a copy that a step made is not worth the user's time.
SMALL_SHARE = 0.01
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
            message=f"the accumulators{_in_op(walk(loop))} take {taken} of the {registers} vector "
            f"registers, and the innermost loop spills {count} to the stack in each trip; "
            "use a smaller register tile",
            line=position(update)[0],
        )


def _accumulators(loop: ir.Operation, target: Target) -> int:
    types = [result.type for result in loop.results if isinstance(result.type, ir.VectorType)]
    return sum(len(vector.part_types(type_, target)) for type_ in types)


def strided_accesses(ops: list[ir.Operation], bounds: Bounds, code: ObjectCode) -> Iterator[Advice]:
    total = sum(accesses_of(op, bounds) for op in ops) if code.strided_accesses else 0
    for line, step in code.strided_accesses:
        own = [op for op in ops if position(op)[0] == line]
        moving = [op for op in own if accesses_of(op, bounds) and not _is_contiguous(op)]
        is_ours = bool(moving) and all(tag_of(op).helper for op in moving)
        if is_ours and sum(accesses_of(op, bounds) for op in moving) < SMALL_SHARE * total:
            continue
        distance = "not known to be neighbours" if step is None else f"{abs(step):,} elements apart"
        yield Advice(
            kind="strided",
            message=f"a vector's lanes{_in_op(own)} are {distance} in memory, so they are moved "
            "one by one; vectorize `along` a loop that is contiguous, or `promote` the operand",
            line=line,
        )


def _in_op(ops: list[ir.Operation]) -> str:
    """Vector ops go first: they do the work, and the others are loops, copies and fills."""
    ranked = sorted(ops, key=lambda op: not op.name.startswith(("vector.", "arith.")))
    return next((f" in %{name}" for op in ranked if (name := shown_name(op))), "")


def _is_contiguous(op: ir.Operation) -> bool:
    """Whether it is a structured op whose last loop of several trips has no stride."""
    if (view := structured(op)) is None:
        return False
    last = [loop for loop, size in enumerate(view.static_sizes()) if size != 1][-1:]
    strides = (stride_along(view, n, loop) for n in range(len(view.operands)) for loop in last)
    return all(stride in (0, 1) for stride in strides)
