"""What is done on tensors, where producers are plain to see, before the move to buffers."""

from collections.abc import Iterator

from iree.compiler import ir

from tilewright.ir.body import is_cheap, is_passthrough, is_product, is_streamed
from tilewright.ir.bufferization import needs_bufferizing
from tilewright.ir.edit import defining_op, enclosing_function, users
from tilewright.ir.ops.arg_extremes import extreme_of
from tilewright.ir.ops.zero_points import factors_of
from tilewright.ir.structured import Structured, is_structured, structured
from tilewright.schedule.auto.attention import attention_at, online_softmaxes
from tilewright.schedule.auto.scope import Scope
from tilewright.schedule.auto.stages import stages_on_tensors
from tilewright.schedule.steps.fuse_elementwise.on_tensors import readers_of
from tilewright.schedule.steps.shared.producers import before_unit_reshapes, is_pointwise
from tilewright.strategy import Step
from tilewright.strategy.steps import Bufferize, Decompose, Fold, FuseElementwise, Inline

LONG_ROW = 64


def tensor_steps(scope: Scope) -> Iterator[Step]:
    if softmaxes := [op for op in _softmaxes(scope) if not attention_at(op, scope.target)]:
        yield Decompose(match=scope.address(softmaxes))
    if not scope.target.gpu and (wholes := [it.op for it in scope.views() if _has_fast_parts(it)]):
        yield Decompose(match=scope.address(wholes))
    if consumers := [view.op for view in scope.views() if _reads_rearranged(view)]:
        yield Fold(match=scope.address(consumers))
    yield from stages_on_tensors(scope)
    if producers := [view.op for view in scope.views() if _can_merge(view)]:
        yield FuseElementwise(match=scope.address(producers))
    if factors := [view.op for view in scope.views() if _is_made_in_registers(view)]:
        yield Inline(match=scope.address(factors))
    yield from online_softmaxes(scope)
    if softmaxes := _softmaxes(scope):
        yield Decompose(match=scope.address(softmaxes))
    holders = {enclosing_function(op): op for op in scope.ops() if is_structured(op)}
    if lasts := [op for function, op in holders.items() if needs_bufferizing(function)]:
        yield Bufferize(match=scope.address(lasts))


def _softmaxes(scope: Scope) -> list[ir.Operation]:
    return [op for op in scope.ops() if op.name == "linalg.softmax"]


def _has_fast_parts(view: Structured) -> bool:
    """An arg-max along other dimensions has its lanes on the results."""
    if factors_of(view):
        return True
    if not extreme_of(view) or not all(map(users, list(view.op.results)[1:])):
        return False
    (loop,) = view.carried_loops
    return view.maps[0][-1].loop == loop and (view.static_sizes()[loop] or 0) >= LONG_ROW


def _reads_rearranged(view: Structured) -> bool:
    """Whether a reduction reads a transpose or a broadcast. Others take it in by fusion."""
    sources = (before_unit_reshapes(*it)[0] for it in zip(view.inputs, view.maps, strict=False))
    producers = (structured(op) for op in map(defining_op, sources) if op is not None)
    return bool(view.carried_loops) and any(
        producer and producer.op.name != "linalg.fill" and is_passthrough(producer)
        for producer in producers
    )


def _is_made_in_registers(view: Structured) -> bool:
    """Whether it makes a product's factor, which would take longer to store and read."""
    readers = readers_of(view.op.result) if view.on_tensors and len(view.outputs) == 1 else {}
    if len(readers) != 1 or not is_pointwise(view) or is_passthrough(view) or not is_cheap(view):
        return False
    ((op, numbers),) = readers.items()
    reader = structured(op)
    return reader is not None and all(is_streamed(reader, number) for number in numbers)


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
