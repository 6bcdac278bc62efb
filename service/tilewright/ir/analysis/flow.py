"""Where a value comes from, when a loop, a branch or a `select` only hands it on."""

from iree.compiler import ir

from tilewright.ir.edit import (
    blocks_of,
    body,
    defining_op,
    integers,
    operand_groups,
    owner_op,
    terminator,
)
from tilewright.ir.traits import CHOOSING, SERIAL_LOOPS


def choices(value: ir.Value) -> list[ir.Value] | None:
    """The values of which it is always one. None for a value that is made where it stands."""
    if (op := defining_op(value)) is None:
        return _argument_choices(ir.BlockArgument(value))
    number = ir.OpResult(value).result_number
    if op.name == "arith.select" and not isinstance(op.operands[0].type, ir.ShapedType):
        return list(op.operands)[1:]
    if op.name in SERIAL_LOOPS:
        return _carried(op, number)
    if op.name == "scf.while":
        return [terminator(body(op)).operands[1 + number]]
    return handed_out(op, number) if op.name in CHOOSING else None


def handed_out(op: ir.Operation, number: int) -> list[ir.Value]:
    """What the op's regions yield or return at that position."""
    ends = map(terminator, blocks_of(op))
    return [end.operands[number] for end in ends if not len(end.successors)]


def _carried(loop: ir.Operation, number: int) -> list[ir.Value]:
    start = loop.operands[len(loop.operands) - len(loop.results) + number]
    return [start, terminator(body(loop)).operands[number]]


def _argument_choices(argument: ir.BlockArgument) -> list[ir.Value] | None:
    op, block, number = owner_op(argument), argument.owner, argument.arg_number
    blocks = list(block.region.blocks)
    if block != blocks[0]:
        edges = (edge for other in blocks for edge in edges_of(terminator(other)))
        return [operands[number] for target, operands in edges if target == block]
    if op.name in SERIAL_LOOPS and number > 0:
        return _carried(op, number - 1)
    if op.name != "scf.while":
        return None
    if block == body(op):
        return [op.operands[number], terminator(body(op, 1)).operands[number]]
    return [terminator(body(op)).operands[1 + number]]


def edges_of(branch: ir.Operation) -> list[tuple[ir.Block, list[ir.Value]]]:
    """The blocks that a terminator may go to, each with its arguments."""
    if branch.name == "cf.br":
        arguments = [list(branch.operands)]
    elif branch.name == "cf.cond_br":
        arguments = operand_groups(branch)[1:]
    elif branch.name == "cf.switch":
        _, default, others = operand_groups(branch)
        remaining = iter(others)
        counts = integers(branch, "case_operand_segments")
        arguments = [default, *([next(remaining) for _ in range(count)] for count in counts)]
    else:
        return []
    return list(zip(branch.successors, arguments, strict=True))


def dominates(block: ir.Block, other: ir.Block) -> bool:
    """Whether every way from their region's entry to `other` leads through `block`."""
    pending, seen = [block.region.blocks[0]], {block}
    while pending:
        if (current := pending.pop()) not in seen:
            if current == other:
                return False
            seen.add(current)
            pending += terminator(current).successors
    return True
