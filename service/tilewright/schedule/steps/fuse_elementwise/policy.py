"""Which consumers may take an elementwise op, and when to compute it twice is worth it."""

from tilewright.errors import Refusal
from tilewright.ir.affine import Map
from tilewright.ir.body import contraction, is_cheap
from tilewright.ir.structured import Structured
from tilewright.ir.tags import tag_of
from tilewright.schedule.steps.shared.producers import is_pointwise

# Past these, a loop body no longer fits the registers, and a long chain is better cut.
MAX_BODY_OPS = 256
MAX_OPERANDS = 32
USE_FUSE = "`fuse` on the consumer computes it tile by tile instead"


def require_consumer(producer: Structured, consumer: Structured, operands: list[int]) -> None:
    """`operands` are those of the consumer that the producer makes."""
    name = consumer.op.name
    # A sum that has just taken in a product was not written as a contraction.
    if consumer.reduction_loops and contraction(consumer) and not tag_of(consumer.op).chain:
        raise Refusal(f"its consumer, a {name}, is a contraction", USE_FUSE)
    if max(operands) >= len(consumer.inputs) and not is_pointwise(consumer):
        raise Refusal(f"it makes the initial value of a {name}", USE_FUSE)
    elements = [consumer.maps[number] for number in operands]
    if any(index.loop is None and index.constant is None for at in elements for index in at):
        raise Refusal(f"its consumer, a {name}, reads it through a window", USE_FUSE)
    body_ops = len(consumer.body.operations) + len(producer.body.operations) * len(set(elements))
    if body_ops > MAX_BODY_OPS or len(consumer.maps) + len(producer.maps) > MAX_OPERANDS:
        limit = f"{MAX_BODY_OPS} ops or {MAX_OPERANDS} operands"
        raise Refusal(f"the merged op would have more than {limit}", USE_FUSE)
    if _repeats(consumer, elements) and not is_cheap(producer):
        reason = f"it is costly, and its consumer, a {name}, reads each element several times"
        raise Refusal(reason, USE_FUSE)


def require_worth_repeating(producer: Structured) -> None:
    """For an op with several users, each of which would compute it again."""
    whole_inputs = {
        operand
        for number, operand in enumerate(producer.operands)
        if producer.is_read(number) and not _repeats(producer, [producer.maps[number]])
    }
    if not is_cheap(producer) or len(whole_inputs) > 1:
        raise Refusal(
            "it has several users, and to compute it for each costs more than to store it",
            "leave it out of `match`, or add `optional: true`",
        )


def _repeats(view: Structured, elements: list[Map]) -> bool:
    """Whether an operand that is read at these places has elements that are read twice."""
    spanned = {index.loop for index in elements[0]}
    sizes = view.static_sizes()
    return len(set(elements)) > 1 or any(sizes[n] != 1 for n in view.loops if n not in spanned)
