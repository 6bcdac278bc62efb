"""The `online_softmax` step: attention in one pass, with no more than a tile of scores stored."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.edit import before, body, erase, inside, replace, users
from tilewright.ir.ops.attention import Attention, attention_around
from tilewright.ir.tags import describe
from tilewright.schedule.steps.online_softmax.packing import is_scattered, packed
from tilewright.schedule.steps.online_softmax.running import RunningSums, is_nan_guard
from tilewright.schedule.steps.online_softmax.tiles import Rows, filler_of
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import OnlineSoftmax


def online_softmax(
    op: ir.Operation, step: OnlineSoftmax, context: StepContext
) -> list[ir.Operation]:
    """Continues on the products."""
    found = attention_around(op)
    keys = min(step.columns or found.keys, found.keys)
    if keys < found.keys and (obstacle := needs_whole_rows(found)):
        raise Refusal(
            f"{describe(obstacle)} needs whole rows, and a block of columns has only part of each",
            "leave out `columns`",
        )
    if step.pack and not is_scattered(found):
        context.remark("`pack` copies nothing, since each head's keys and values lie together")
    product, products = found.product.view.op, list[ir.Operation]()
    height = min(step.rows, found.queries)
    full = found.queries // height * height
    with before(product):
        found, result = packed(found) if step.pack else found, _destination(found)
        # The last rows get a loop of their own, so that every tile has constant sizes.
        for starts in filter(None, [range(0, full, height), range(full, found.queries, height)]):
            loop = build.forall(
                [0, starts.start], [found.batches, starts.stop], [1, height], result
            )
            batch, start, whole = body(loop).arguments
            count = min(height, found.queries - starts.start)
            with inside(body(loop)):
                sums = RunningSums(found, Rows(Affine.of(batch), Affine.of(start), count))
                sums.add_blocks(keys)
                sums.store(whole)
            result, products = loop.result, products + sums.products
    replace(product, [result])
    for member in found.replaced:
        if not any(map(users, member.results)):
            erase(member)
    return products


def needs_whole_rows(found: Attention) -> ir.Operation | None:
    """An op that keeps the keys from being taken in blocks."""
    for member in found.members.values():
        op = member.view.op
        if member.key in member.view.carried_loops:
            return op
        if op in found.after_softmax and not is_nan_guard(member.view):
            return op
    return None


def _destination(found: Attention) -> ir.Value:
    """Each tile adds what a fill would have put there."""
    start = found.product.view.outputs[0]
    return start if filler_of(start) is None else storage.empty_like(start)
