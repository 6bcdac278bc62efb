"""What it takes to compute an op's elements later, at the place where another op reads them."""

from collections.abc import Iterable, Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Affine, Map
from tilewright.ir.analysis.alias import accesses, may_overlap, same_view
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import defining_op, erase, ops_between, users
from tilewright.ir.structured import Structured
from tilewright.ir.traits import TENSOR_RESHAPES
from tilewright.ir.types import is_memref, shape_of
from tilewright.ir.views import groups_of


def is_pointwise(view: Structured) -> bool:
    """Each iteration computes one element of each output, and each element is computed."""
    is_permutation = (len(results) == view.loop_count for results in view.output_maps)
    return not view.reduction_loops and not view.carried_loops and all(is_permutation)


def indices_for(producer: Structured, element: Map) -> list[Affine]:
    """The indices of a pointwise op's loops at which it computes that element."""
    by_loop = {result.loop: index for result, index in zip(producer.maps[-1], element, strict=True)}
    return [by_loop[loop] for loop in producer.loops]


def compose(results: Map, indices: Sequence[Affine]) -> Map:
    return tuple(result.at(indices) for result in results)


def sizeless_loops(maps: Iterable[Map], loop_count: int) -> list[int]:
    """The loops whose size no operand gives."""
    sized = {result.loop for results in maps for result in results}
    return [loop for loop in range(loop_count) if loop not in sized]


def is_unit_reshape(op: ir.Operation) -> bool:
    """Whether the op only adds or drops dimensions of size 1."""
    if op.name not in TENSOR_RESHAPES:
        return False
    shape = _wide_shape(op)
    return all(sum(shape[d] != 1 for d in group) <= 1 for group in groups_of(op))


def _wide_shape(reshape: ir.Operation) -> list[int | None]:
    return max(shape_of(reshape.operands[0].type), shape_of(reshape.result.type), key=len)


def before_unit_reshapes(value: ir.Value, element: Map) -> tuple[ir.Value, Map]:
    """The same element, in the tensor that it was reshaped from."""
    while (op := defining_op(value)) and is_unit_reshape(op):
        shape = _wide_shape(op)
        kept = [max(group, key=lambda d: shape[d] != 1) for group in groups_of(op)]
        if op.name == "tensor.expand_shape":
            element = tuple(element[d] for d in kept)
        else:
            index_of = dict(zip(kept, element, strict=True))
            element = tuple(index_of.get(d, Affine.of(0)) for d in range(len(shape)))
        value = op.operands[0]
    return value, element


def erase_if_unused(op: ir.Operation) -> None:
    """Erases an op on tensors that only unused reshapes still use."""
    for user in dict.fromkeys(user for result in op.results for user in users(result)):
        if user.name in TENSOR_RESHAPES:
            erase_if_unused(user)
    if not any(map(users, op.results)):
        erase(op)


def require_same_inputs(
    producer: Structured, consumer: Structured, reads: Sequence[tuple[ir.Value, Map]]
) -> list[ir.Operation]:
    """Refuses if buffers that the consumer is to read instead have changed by then.

    Returns the deallocations that have to move behind the consumer.
    """
    bounds = Bounds()
    buffers = [(buffer, element) for buffer, element in reads if is_memref(buffer)]
    releases = []
    for op in ops_between(producer.op, consumer.op):
        written = [access.buffer for access in accesses(op) if access.writes]
        if op.name == "memref.dealloc" and any(root(b) == root(op.operands[0]) for b, _ in buffers):
            releases.append(op)
        elif any(may_overlap(a, b, bounds) for a in written for b, _ in buffers):
            raise Refusal(
                f"a {op.name} in between may overwrite what the {producer.op.name} reads",
                "give that op a buffer of its own",
            )
    for output, written_at in zip(consumer.outputs, consumer.output_maps, strict=True):
        for buffer, element in buffers:
            in_step = is_pointwise(consumer) and element == written_at
            in_place = in_step and same_view(buffer, output, bounds)
            if is_memref(output) and may_overlap(buffer, output, bounds) and not in_place:
                raise Refusal(
                    f"the {consumer.op.name} overwrites what the {producer.op.name} reads",
                    "give it an output of its own",
                )
    return releases
