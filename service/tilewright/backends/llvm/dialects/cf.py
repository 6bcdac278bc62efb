"""Assertions, and regions whose blocks branch to each other."""

from collections.abc import Callable, Sequence
from functools import partial

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter, emits
from tilewright.backends.llvm.flattening import flat_types, flatten
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.blocks import bind_flat, emit_block
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.instructions import I64, add_incoming
from tilewright.backends.llvm.memory import heap, sweeping
from tilewright.ir.analysis import flow
from tilewright.ir.edit import integers, operations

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

    heads = (
        _loop_heads(blocks)
        if emitter.module_builder.lifetimes.may_leak(region.owner.operation)
        else []
    )
    marks = {head: emitter.scratch(8) for head in heads}

    def jump(source: ir.Block, target: ir.Block, operands: Sequence[ir.Value]) -> None:
        if target not in landings:
            landings[target] = _Landing(emitter, [argument.type for argument in target.arguments])
            queue.append(target)
        values = flatten(emitter, operands)
        if target in marks and flow.dominates(target, source):
            since = builder.load(marks[target], typ=I64)
            sweeping.sweep(emitter, since, target.arguments.types, values)
        elif target in marks:
            builder.store(heap.last_generation(emitter), marks[target])
        landings[target].arrive(values)

    def leave(terminator: ir.Operation) -> None:
        if len(terminator.successors):
            _branch(emitter, terminator, partial(jump, terminator.block))
        else:
            exit_.arrive(flatten(emitter, terminator.operands))

    def emit(block: ir.Block) -> None:
        emit_block(emitter, block, lambda _: [])
        with emitter.blaming(terminator := operations(block)[-1]):
            leave(terminator)

    with control.within(emitter, None):
        emit(blocks[0])
        for block in queue:
            builder.position_at_end(landings[block].block)
            bind_flat(emitter, list(block.arguments), landings[block].phis)
            emit(block)
    builder.position_at_end(exit_.block)
    return exit_.phis


def _loop_heads(blocks: list[ir.Block]) -> list[ir.Block]:
    edges = ((block, target) for block in blocks for target in operations(block)[-1].successors)
    return list(dict.fromkeys(target for block, target in edges if flow.dominates(target, block)))


class _Landing:
    """An LLVM block that takes arguments."""

    def __init__(self, emitter: Emitter, types: Sequence[ir.Type]) -> None:
        self._builder = builder = emitter.builder
        self.block = builder.append_basic_block("block")
        with builder.goto_block(self.block):
            self.phis = [builder.phi(type_) for type_ in flat_types(emitter.target, types)]

    def arrive(self, values: Values) -> None:
        add_incoming(self.phis, values, self._builder.block)
        self._builder.branch(self.block)


def _branch(emitter: Emitter, op: ir.Operation, jump: Jump) -> None:
    builder, targets = emitter.builder, flow.edges_of(op)
    # Each edge gets a block, in which its arguments are flattened.
    edges = [builder.append_basic_block("edge") for _ in op.successors]
    if op.name == "cf.br":
        builder.branch(edges[0])
    elif op.name == "cf.cond_br":
        builder.cbranch(emitter.value(op.operands[0]), *edges)
    else:
        switch = builder.switch(emitter.value(op.operands[0]), edges[0])
        numbers = integers(op, "case_values") if "case_values" in op.attributes else []
        cases = dict(reversed(list(zip(numbers, edges[1:], strict=True))))
        for value, edge in cases.items():
            switch.add_case(value, edge)
    for edge, (target, operands) in zip(edges, targets, strict=True):
        builder.position_at_end(edge)
        jump(target, operands)
