"""The `inline` step: each reader computes the op's elements itself, wherever it reads them."""

from iree.compiler import ir

from tilewright.errors import LimitRefusal, Refusal
from tilewright.ir import storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import address, before, defining_op, replace, users, walk
from tilewright.ir.structured import (
    Structured,
    body_of,
    index_dimension,
    make_generic,
    require_structured,
    structured,
)
from tilewright.ir.tags import describe, source_location
from tilewright.ir.types import element_type, is_tensor, shape_of
from tilewright.ir.views import kept_dimensions, slice_of
from tilewright.schedule.steps.fuse_elementwise.on_tensors import merge_into, readers_of, retire
from tilewright.schedule.steps.shared.producers import is_pointwise
from tilewright.schedule.steps.shared.recomputation import STORING_COST, cost_of, note_recomputation
from tilewright.schedule.steps.shared.slicing import Window, cut, shift_index
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Inline

# Each level of a pipeline multiplies the body of the last one.
MAX_BODY_OPS = 4096
USE_FUSE = "`fuse` on its reader computes it tile by tile instead"
SLICE = "tensor.extract_slice"


def inline(op: ir.Operation, step: Inline, context: StepContext) -> list[ir.Operation]:
    """Continues on the readers."""
    producer = require_structured(op)
    count = len(require_inlinable(producer))
    if (count - 1) * cost_of(producer) > STORING_COST:
        note_recomputation(op, count, "in place of `inline`, use `fuse` on its reader")
    merged: dict[int, ir.Operation] = {}
    _inline(producer, merged)
    return list(merged.values())


def require_inlinable(producer: Structured) -> list[tuple[Structured, int]]:
    """Returns each reader, with the operand in which it reads."""
    if not producer.on_tensors:
        raise Refusal(
            "it is on buffers", "put `inline` before the first `tile` or `fuse` of a tensor program"
        )
    if not is_pointwise(producer) or len(producer.outputs) != 1:
        raise Refusal("it is a reduction, or has several results", USE_FUSE)
    if any(it.name == "vector.print" or own_accesses(it) for it in walk(producer.op)[1:]):
        raise Refusal("its body prints, calls or touches memory", "leave it out of `match`")
    indices = (index for results in producer.maps for index in results)
    if not all(it.is_linear and min(it.terms.values(), default=1) > 0 for it in indices):
        raise Refusal("one of its indices falls, or has `floordiv` or `mod`", USE_FUSE)
    reads = _reads(producer.op.result, producer)
    if not reads:
        raise Refusal("nothing reads its result", "leave it out of `match`")
    for reader, _ in reads:
        count = sum(other.op == reader.op for other, _ in reads)
        size = len(reader.body.operations) + count * len(producer.body.operations)
        if size > MAX_BODY_OPS:
            message = f"{describe(reader.op)} would get a body of more than {MAX_BODY_OPS} ops"
            raise LimitRefusal(message, USE_FUSE)
    return reads


def _reads(value: ir.Value, producer: Structured) -> list[tuple[Structured, int]]:
    found = []
    for op, operands in readers_of(value).items():
        if op.name == SLICE and op.operands[0] == value and _is_dense_and_filled(op):
            found += _reads(op.result, producer)
        elif (reader := structured(op)) is None:
            raise Refusal(f"its result goes to {describe(op)}, which needs it in memory", USE_FUSE)
        elif max(operands) >= len(reader.inputs):
            raise Refusal(f"it makes the initial value of {describe(op)}", USE_FUSE)
        else:
            found += [(reader, number) for number in operands]
    return found


def _is_dense_and_filled(slicing: ir.Operation) -> bool:
    """Also, its type shows each size that is a constant, as that of a new slice would."""
    bounds, part = Bounds(), slice_of(slicing)
    is_dense = all(stride == 1 for stride in part.strides)
    is_typed = all(isinstance(n, int) or bounds.of(n).constant is None for n in part.sizes)
    return is_dense and is_typed and 0 not in shape_of(slicing.result.type)


def _inline(producer: Structured, merged: dict[int, ir.Operation]) -> None:
    result = producer.op.result
    for slicing in [op for op in users(result) if op.name == SLICE]:
        _inline(_in_place_of(slicing, producer), merged)
    for op, operands in list(readers_of(result).items()):
        merged.pop(address(op), None)
        successor = merge_into(producer, op, operands)
        merged[address(successor)] = successor
    retire(producer)


def _in_place_of(slicing: ir.Operation, producer: Structured) -> Structured:
    """The producer, for that slice alone."""
    bounds, part = Bounds(), slice_of(slicing)
    by_loop = {index.loop: d for d, index in enumerate(producer.maps[-1])}
    window = Window(
        [bounds.of(part.offsets[by_loop[loop]]) for loop in producer.loops],
        [bounds.of(part.sizes[by_loop[loop]]) for loop in producer.loops],
    )
    cuts = [[cut(index, window, bounds) for index in results] for results in producer.maps]
    with before(slicing), source_location(producer.op):
        operands = [
            _slice(value, [it.offset for it in row if it], [it.size for it in row if it])
            for value, row in zip(producer.operands, cuts, strict=True)
        ]
        if not producer.is_read(len(producer.inputs)):
            scalar = element_type(producer.op.result.type)
            operands[-1] = storage.empty([bounds.of(size) for size in part.sizes], scalar)
        maps = [tuple(found.index for found in row if found) for row in cuts]
        op = make_generic(
            operands[:-1], operands[-1:], maps, producer.loop_count, [], body_of(producer)
        )
        value: ir.Value = op.result
        if not part.keeps_rank:
            value = _without_dropped(value, slicing)
    sliced = require_structured(op)
    for index_op in sliced.index_ops():
        shift_index(index_op, window.offsets[index_dimension(index_op)])
    replace(slicing, [value])
    return sliced


def _without_dropped(value: ir.Value, slicing: ir.Operation) -> ir.Value:
    ends = [dimension + 1 for dimension in kept_dimensions(slicing)]
    ends[-1:] = [len(shape_of(value.type))] if ends else []
    return storage.collapse(value, [b - a for a, b in zip([0, *ends], ends, strict=False)])


def _slice(value: ir.Value, offsets: list[Affine], sizes: list[Affine | None]) -> ir.Value:
    if not is_tensor(value) or not offsets:
        return value
    # Slices of slices are composed, so that the clean-ups find those that are equal.
    bounds, known = Bounds(), tuple(size for size in sizes if size is not None)
    while (op := defining_op(value)) and op.name == SLICE and _is_dense_and_filled(op):
        outer = slice_of(op)
        if not outer.keeps_rank:
            break
        offsets = [own + bounds.of(it) for own, it in zip(offsets, outer.offsets, strict=True)]
        value = outer.source
    return storage.part(value, offsets, known)
