"""Sequential structured control flow."""

from functools import partial

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.dialects.cf import emit_region
from tilewright.backends.llvm.elements import register_type
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.expressions import positive
from tilewright.backends.llvm.flattening import assemble, flatten
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.flow.blocks import bind_flat, emit_block
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.flow.loops import emit_loop
from tilewright.backends.llvm.indices import Condition, Index, emitted, known
from tilewright.backends.llvm.instructions import I64, add_incoming, merge, resize
from tilewright.backends.llvm.memory import sweeping
from tilewright.ir.edit import body, integers

SIGN_BIT = -(1 << 63)


def results_of(emitter: Emitter, op: ir.Operation, parts: Values) -> list[Emitted]:
    return assemble(emitter, [result.type for result in op.results], parts)


def check_step(emitter: Emitter, step: Index) -> Index:
    return positive(emitter, step, "has the step")


@emits("scf.for")
def _for(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    builder, math = emitter.builder, emitter.math
    index, *arguments = body(op).arguments
    counter = register_type(index.type)
    signed = "unsignedCmp" not in op.attributes
    start, stop, step = (
        known(resize(builder, emitter.value(op.operands[n]), I64, signed=signed)) for n in range(3)
    )
    # Flipping the sign bit turns the unsigned order into the signed one.
    bias = 0 if signed else SIGN_BIT
    span = math.add(start, bias), math.add(stop, bias), check_step(emitter, step)

    def iteration(position: Index, carried: Values) -> Values:
        value = resize(builder, emitted(math.add(position, bias)), counter, signed=signed)
        emitter.bind([index], [value])
        bind_flat(emitter, arguments, carried)
        return emit_block(emitter, body(op))

    initial = flatten(emitter, list(op.operands)[3:])
    parts = emit_loop(emitter, op, index if signed else None, span, iteration, initial)
    return results_of(emitter, op, parts)


def emit_if(emitter: Emitter, op: ir.Operation, condition: Condition) -> list[Emitted]:
    def branch(region: ir.Region) -> Values:
        return emit_block(emitter, region.blocks[0]) if len(region.blocks) else []

    branches = (partial(branch, region) for region in op.regions)
    return results_of(emitter, op, control.choose(emitter, condition, *branches))


@emits("scf.if")
def _if(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    return emit_if(emitter, op, emitter.index(op.operands[0]))


@emits("scf.index_switch")
def _switch(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    builder = emitter.builder
    blocks = [builder.append_basic_block("case") for _ in op.regions]
    after = builder.append_basic_block("switched")
    switch = builder.switch(emitter.value(op.operands[0]), blocks[0])
    for value, block in zip(integers(op, "cases"), blocks[1:], strict=True):
        switch.add_case(ll.Constant(I64, value), block)
    arms = []
    for region, block in zip(op.regions, blocks, strict=True):
        builder.position_at_end(block)
        with control.within(emitter, None):
            arms.append((emit_block(emitter, region.blocks[0]), builder.block))
        builder.branch(after)
    builder.position_at_end(after)
    return results_of(emitter, op, merge(builder, arms))


@emits("scf.while")
def _while(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    builder = emitter.builder
    since = sweeping.mark(emitter, op)
    initial = flatten(emitter, op.operands), builder.block
    header, again, after = (builder.append_basic_block(name) for name in ("while", "do", "done"))
    builder.branch(header)
    builder.position_at_end(header)
    phis = merge(builder, [initial])
    with control.within(emitter, None):
        bind_flat(emitter, list(body(op).arguments), phis)
        condition, *passed = emit_block(emitter, body(op))
        builder.cbranch(condition, again, after)
        builder.position_at_end(again)
        bind_flat(emitter, list(body(op, 1).arguments), passed)
        yielded = emit_block(emitter, body(op, 1))
        sweeping.sweep(emitter, since, body(op).arguments.types, yielded)
        add_incoming(phis, yielded, builder.block)
    builder.branch(header)
    builder.position_at_end(after)
    return results_of(emitter, op, passed)


@emits("scf.execute_region", "memref.alloca_scope")
def _execute_region(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    return results_of(emitter, op, emit_region(emitter, op.regions[0], op.results.types))
