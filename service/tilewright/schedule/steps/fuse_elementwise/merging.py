"""Builds the one generic that stands for a producer and a consumer."""

from collections.abc import Mapping

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, Map, Variable
from tilewright.ir.edit import before, clone, operations, replace, terminator
from tilewright.ir.structured import Structured, index_dimension, make_generic
from tilewright.ir.tags import retag, tag_of
from tilewright.ir.types import is_tensor
from tilewright.schedule.steps.shared.producers import compose, indices_for, sizeless_loops
from tilewright.schedule.steps.shared.slicing import loop_value

# An operand, and where it is read.
Read = tuple[ir.Value, Map]


def reads_of(producer: Structured, element: Map) -> dict[int, Read]:
    """What the producer reads for one element, by operand."""
    indices = indices_for(producer, element)
    return {
        number: (operand, compose(producer.maps[number], indices))
        for number, operand in enumerate(producer.operands)
        if producer.is_read(number)
    }


def merged_inputs(
    producer: Structured, consumer: Structured, elements: Mapping[int, Map]
) -> list[Read]:
    """`elements` says, for some of the consumer's operands, which of the producer's they are."""
    reads: list[Read] = []
    for number, operand in enumerate(consumer.operands):
        if number in elements and consumer.is_read(number):
            reads += reads_of(producer, elements[number]).values()
        elif number < len(consumer.inputs) and number not in elements:
            reads.append((operand, consumer.maps[number]))
    if sizeless_loops([*(at for _, at in reads), *consumer.output_maps], consumer.loop_count):
        reads += [(_shape_giver(producer, consumer, n), consumer.maps[n]) for n in elements]
    return list(dict.fromkeys(reads))


def _shape_giver(producer: Structured, consumer: Structured, operand: int) -> ir.Value:
    """Stands in for the consumer's operand where only its sizes matter."""
    value = consumer.operands[operand]
    is_direct = is_tensor(value) and value == producer.op.result
    return producer.outputs[0] if is_direct else value


def merge(producer: Structured, consumer: Structured, elements: Mapping[int, Map]) -> ir.Operation:
    """Replaces the consumer. The merged op has its loops and outputs."""
    reads = merged_inputs(producer, consumer, elements)
    outputs = [
        _shape_giver(producer, consumer, number) if number in elements else output
        for number, output in enumerate(consumer.outputs, len(consumer.inputs))
    ]

    def compute(arguments: list[ir.Value]) -> list[ir.Value]:
        values = dict(zip(reads, arguments, strict=False))
        produced: dict[Map, ir.Value] = {}
        for number, argument in enumerate(consumer.arguments):
            if not consumer.is_read(number):
                continue
            if (element := elements.get(number)) is not None:
                if element not in produced:
                    produced[element] = _produce(producer, element, values)
                argument.replace_all_uses_with(produced[element])
            elif number < len(consumer.inputs):
                argument.replace_all_uses_with(
                    values[consumer.inputs[number], consumer.maps[number]]
                )
            else:
                argument.replace_all_uses_with(arguments[number - len(consumer.maps)])
        # Moved, not copied: a chain's body grows with each merge.
        block = ir.InsertionPoint.current.block
        for op in operations(consumer.body)[:-1]:
            block.append(op)
        return list(terminator(consumer.body).operands)

    with before(consumer.op):
        merged = make_generic(
            [value for value, _ in reads],
            outputs,
            [*(at for _, at in reads), *consumer.output_maps],
            consumer.loop_count,
            consumer.reduction_loops,
            compute,
        )
    retag(merged, loops=tag_of(consumer.op).loops, chain=True)
    replace(consumer.op, list(merged.results))
    return merged


def _produce(producer: Structured, element: Map, values: Mapping[Read, ir.Value]) -> ir.Value:
    arguments = producer.arguments
    mapping = {arguments[n]: values[read] for n, read in reads_of(producer, element).items()}
    indices = indices_for(producer, element)
    for op in operations(producer.body)[:-1]:
        if op.name == "linalg.index":
            mapping[op.result] = build.index(indices[index_dimension(op)].substitute(_value_of))
        else:
            clone(op, mapping)
    return mapping.get(producer.yielded[0], producer.yielded[0])


def _value_of(variable: Variable) -> Affine:
    return loop_value(variable.number) if isinstance(variable, Loop) else Affine.of(variable)
