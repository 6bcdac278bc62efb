"""Finds the consumers of a tensor, through reshapes, and merges its producer into them."""

from collections import defaultdict

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import users
from tilewright.ir.structured import Structured, require_structured, structured
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.schedule.steps.fuse_elementwise.merging import merge
from tilewright.schedule.steps.fuse_elementwise.policy import (
    USE_FUSE,
    require_consumer,
    require_worth_repeating,
)
from tilewright.schedule.steps.fuse_elementwise.reshapes import remove_reshape
from tilewright.schedule.steps.fuse_elementwise.results import drop_unused_results
from tilewright.schedule.steps.shared.producers import (
    before_unit_reshapes,
    erase_if_unused,
    is_unit_reshape,
)
from tilewright.schedule.steps.shared.step_context import StepContext


def fuse_on_tensors(producer: Structured, context: StepContext) -> list[ir.Operation]:
    readers = readers_of(producer.op.result)
    if not readers:
        raise Refusal("nothing reads its result", "leave it out of `match`")
    if len(readers) > 1:
        require_worth_repeating(producer)
    elif (reshape := next(iter(readers))).name in TENSOR_RESHAPES:
        producer = _across(producer, reshape, context)
        readers = readers_of(producer.op.result)
    consumers, obstacles = [], []
    for reader, operands in readers.items():
        try:
            consumers.append(_consumer(producer, reader, operands))
        except Refusal as refusal:
            obstacles.append(refusal)
    if not consumers:
        raise obstacles[0]
    if obstacles:
        context.remark(f"it also stays for another user: {obstacles[0].reason}")
    made = (merge_into(producer, consumer.op, readers[consumer.op]) for consumer in consumers)
    merged = [drop_unused_results(require_structured(op)) or op for op in made]
    retire(producer)
    return merged


def retire(producer: Structured) -> None:
    """Erases it unless its elements are still read. Its output has the same sizes."""
    for user in users(producer.op.result):
        if user.name == "tensor.dim":
            user.operands[0] = producer.outputs[0]
    erase_if_unused(producer.op)


def readers_of(value: ir.Value) -> dict[ir.Operation, list[int]]:
    """The ops that use the elements, and in which operands."""
    readers: dict[ir.Operation, list[int]] = defaultdict(list)
    pending = [value]
    while pending:
        for use in pending.pop().uses:
            user = use.owner.operation
            if is_unit_reshape(user):
                pending.append(user.result)
            elif user.name != "tensor.dim":
                readers[user].append(use.operand_number)
    return readers


def _consumer(producer: Structured, reader: ir.Operation, operands: list[int]) -> Structured:
    consumer = structured(reader)
    if consumer is None:
        raise Refusal(
            f"its result goes to a {reader.name}, not to an elementwise or reducing op",
            "leave it out of `match`, or add `optional: true`",
        )
    if reader.block != producer.op.block:
        raise Refusal("its consumer stands in another loop or branch", USE_FUSE)
    require_consumer(producer, consumer, operands)
    return consumer


def _across(producer: Structured, reshape: ir.Operation, context: StepContext) -> Structured:
    """Makes the producer and its only consumer agree on their loops."""
    uses = list(reshape.result.uses)
    if len(set(users(reshape.result))) != 1 or reshape.operands[0] != producer.op.result:
        raise Refusal("a reshape of its result has several users, or none", USE_FUSE)
    operands = [use.operand_number for use in uses]
    consumer = _consumer(producer, uses[0].owner.operation, operands)
    op = remove_reshape(producer, reshape, consumer, operands)
    context.remark(f"the merged op has the loops of the collapsed shape {op.result.type}")
    return require_structured(op)


def merge_into(producer: Structured, reader: ir.Operation, operands: list[int]) -> ir.Operation:
    # An earlier merge may have replaced one of this consumer's operands.
    consumer = require_structured(reader)
    elements = {
        number: before_unit_reshapes(consumer.operands[number], consumer.maps[number])[1]
        for number in operands
    }
    return merge(producer, consumer, elements)
