"""Makes one op of each stage of a pipeline, and inlines those that are not worth storing."""

from collections.abc import Iterator

from tilewright.errors import Refusal
from tilewright.ir.edit import users
from tilewright.ir.structured import Structured, structured
from tilewright.ir.traits import SLICES
from tilewright.schedule.auto.scope import Scope
from tilewright.schedule.steps.inline import require_inlinable
from tilewright.schedule.steps.shared.producers import is_pointwise
from tilewright.schedule.steps.shared.recomputation import STORING_COST, cost_of
from tilewright.strategy import Step
from tilewright.strategy.steps import FuseElementwise, Inline


def stages_on_tensors(scope: Scope) -> Iterator[Step]:
    if not any(map(_is_read_in_slices, scope.views())):
        return
    if parts := [view.op for view in scope.views() if _has_one_plain_reader(view)]:
        yield FuseElementwise(match=scope.address(parts))
    if stages := [view.op for view in scope.views() if _is_cheaper_inlined(view)]:
        yield Inline(match=scope.address(stages))
    # What `fuse_elementwise` found too wide shares most of its operands with its reader.
    # An op with two readers has one once those are merged, so this takes rounds.
    for _ in scope.views():
        if not (parts := [view.op for view in scope.views() if _is_rest_of_a_stage(view)]):
            break
        yield Inline(match=scope.address(parts))


def _is_read_in_slices(view: Structured) -> bool:
    return any(op.name in SLICES for result in view.op.results for op in users(result))


def _has_one_plain_reader(view: Structured) -> bool:
    readers = {op for result in view.op.results for op in users(result)}
    reader = structured(readers.pop()) if len(readers) == 1 else None
    return reader is not None and is_pointwise(view) and is_pointwise(reader)


def _is_rest_of_a_stage(view: Structured) -> bool:
    if not _has_one_plain_reader(view) or not (reads := _reads_if_inlined(view)):
        return False
    places = {reader.maps[number] for reader, number in reads}
    return len(places) == 1 and len(places.pop()) == reads[0][0].loop_count


def _reads_if_inlined(view: Structured) -> list[tuple[Structured, int]]:
    try:
        return require_inlinable(view)
    except Refusal:
        return []


def _is_cheaper_inlined(view: Structured) -> bool:
    """Whether to compute it again for each place that reads it costs less than to store it."""
    reads = _reads_if_inlined(view) if _is_read_in_slices(view) else []
    if not reads or any(reader.carried_loops for reader, _ in reads):
        return False
    work = cost_of(view)
    loads = len({*zip(view.inputs, view.maps, strict=False)})
    # Each read loads one element as it is, and a second load hides behind the arithmetic.
    return (len(reads) - 1) * max(work, loads - 1) <= STORING_COST and (
        len(reads) == 1 or loads <= 2
    )
