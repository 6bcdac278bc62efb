"""What is done on tensors, where producers are plain to see, before the move to buffers."""

from collections.abc import Iterator

from tilewright.ir.body import is_passthrough, is_product
from tilewright.ir.bufferization import needs_bufferizing
from tilewright.ir.edit import defining_op, enclosing_function, users
from tilewright.ir.structured import Structured, is_structured, structured
from tilewright.schedule.auto.pipelines import stages_on_tensors
from tilewright.schedule.auto.scope import Scope
from tilewright.schedule.steps.fuse_elementwise.policy import is_cheap
from tilewright.strategy import Step
from tilewright.strategy.steps import Bufferize, Decompose, Fold, FuseElementwise


def tensor_steps(scope: Scope) -> Iterator[Step]:
    if softmaxes := [op for op in scope.ops() if op.name == "linalg.softmax"]:
        yield Decompose(match=scope.address(softmaxes))
    if consumers := [view.op for view in scope.views() if _reads_rearranged(view)]:
        yield Fold(match=scope.address(consumers))
    yield from stages_on_tensors(scope)
    if producers := [view.op for view in scope.views() if _can_merge(view)]:
        yield FuseElementwise(match=scope.address(producers))
    holders = {enclosing_function(op): op for op in scope.ops() if is_structured(op)}
    if lasts := [op for function, op in holders.items() if needs_bufferizing(function)]:
        yield Bufferize(match=scope.address(lasts))


def _reads_rearranged(view: Structured) -> bool:
    """Whether a reduction reads a transpose or a broadcast. Others take it in by fusion."""
    producers = (structured(op) for op in map(defining_op, view.inputs) if op is not None)
    return bool(view.carried_loops) and any(
        producer and producer.op.name != "linalg.fill" and is_passthrough(producer)
        for producer in producers
    )


def _can_merge(view: Structured) -> bool:
    """The step also drops unused results, which turns an arg-max into a plain maximum."""
    if not all(map(users, view.op.results)):
        return True
    if view.carried_loops or not view.on_tensors:
        return False
    if len(set(users(view.op.results[0]))) > 1 and not is_cheap(view):
        return False
    return any(
        consumer and result in consumer.inputs and not is_product(consumer)
        for result in view.op.results
        for consumer in map(structured, users(result))
    )
