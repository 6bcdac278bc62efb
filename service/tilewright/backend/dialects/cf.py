"""Assertions, and regions whose blocks branch to each other."""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.backend import control
from tilewright.backend.blocks import bind_flat, blaming, emit_block
from tilewright.backend.control import Values
from tilewright.backend.elements import Unsupported
from tilewright.backend.emitter import Emitter, emits
from tilewright.backend.flattening import flat_types, flatten
from tilewright.ir.edit import integers, operand_groups, operations

Jump = Callable[[ir.Block, Sequence[ir.Value]], None]


@emits("cf.assert")
def _assert(emitter: Emitter, op: ir.Operation) -> None:
    message = ir.StringAttr(op.attributes["msg"]).value_bytes.decode(errors="replace")
    emitter.check(emitter.value(op.operands[0]), f"failed: {message}")


def emit_region(emitter: Emitter, region: ir.Region, result_types: Sequence[ir.Type]) -> Values:
    """A region whose blocks may branch to each other. Its entry's arguments are already bound."""
    blocks = list(region.blocks)
    if len(blocks) == 1:
        return emit_block(emitter, blocks[0])
    builder = emitter.builder
    exit_ = _Landing(emitter, result_types)
    landings: dict[ir.Block, _Landing] = {}
    # A block is queued by a predecessor, so after all the blocks that dominate it.
    queue: list[ir.Block] = []

    def jump(target: ir.Block, operands: Sequence[ir.Value]) -> None:
        if target not in landings:
            landings[target] = _Landing(emitter, [argument.type for argument in target.arguments])
            queue.append(target)
        landings[target].arrive(flatten(emitter, operands))

    def leave(terminator: ir.Operation) -> None:
        if len(terminator.successors):
            _branch(emitter, terminator, jump)
        else:
            exit_.arrive(flatten(emitter, terminator.operands))

    def emit(block: ir.Block) -> None:
        emit_block(emitter, block, lambda _: [])
        with blaming(emitter, terminator := operations(block)[-1]):
            leave(terminator)

    with control.within(emitter, None):
        emit(blocks[0])
        for block in queue:
            builder.position_at_end(landings[block].block)
            bind_flat(emitter, list(block.arguments), landings[block].phis)
            emit(block)
    builder.position_at_end(exit_.block)
    return exit_.phis


class _Landing:
    """An LLVM block that takes arguments."""

    def __init__(self, emitter: Emitter, types: Sequence[ir.Type]) -> None:
        self._builder = builder = emitter.builder
        current, self.block = builder.block, builder.append_basic_block("block")
        builder.position_at_end(self.block)
        self.phis = [builder.phi(type_) for type_ in flat_types(types)]
        builder.position_at_end(current)

    def arrive(self, values: Values) -> None:
        control.add_incoming(self.phis, values, self._builder.block)
        self._builder.branch(self.block)


def _branch(emitter: Emitter, op: ir.Operation, jump: Jump) -> None:
    builder, targets = emitter.builder, list(op.successors)
    # Each edge gets a block, in which its arguments are flattened.
    edges = [builder.append_basic_block("edge") for _ in targets]
    if op.name == "cf.br":
        arguments = [list(op.operands)]
        builder.branch(edges[0])
    elif op.name == "cf.cond_br":
        (condition,), *arguments = operand_groups(op)
        builder.cbranch(emitter.value(condition), *edges)
    elif op.name == "cf.switch":
        (flag,), default, others = operand_groups(op)
        remaining = iter(others)
        counts = integers(op, "case_operand_segments")
        arguments = [default, *([next(remaining) for _ in range(count)] for count in counts)]
        switch = builder.switch(emitter.value(flag), edges[0])
        cases = dict(reversed(list(zip(_case_values(op), edges[1:], strict=True))))
        for value, edge in cases.items():
            switch.add_case(value, edge)
    else:
        raise Unsupported("the back end does not know this branch\nuse `cf.br` or `cf.cond_br`")
    for edge, target, operands in zip(edges, targets, arguments, strict=True):
        builder.position_at_end(edge)
        jump(target, operands)


def _case_values(op: ir.Operation) -> list[int]:
    return integers(op, "case_values") if "case_values" in op.attributes else []
