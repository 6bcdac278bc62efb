"""Results that are inserted into the tensor from whose slices they are computed.

MLIR would have the op write into that tensor at once, and so copy each slice that it reads.
A buffer for the result costs one copy, whatever the number of slices.
"""

from iree.compiler import ir

from tilewright.ir.bufferization.separation import destination_of
from tilewright.ir.edit import (
    before,
    create,
    defining_op,
    holder_in,
    replace,
    segments,
    users,
    walk,
)
from tilewright.ir.traits import SIZE_QUERIES, TENSOR_RESHAPES

EXTRACT, INSERT = "tensor.extract_slice", "tensor.insert_slice"


def keep_slices_as_views(function: ir.Operation) -> None:
    for insertion in [op for op in walk(function) if op.name == INSERT]:
        if (found := _first_writer(insertion)) and _is_read_meanwhile(insertion, found[0]):
            empty = found[1]
            counts = segments(len(empty.operands), 0, 0)
            with before(empty):
                own = create(
                    "bufferization.alloc_tensor",
                    list(empty.operands),
                    [empty.result.type],
                    operandSegmentSizes=counts,
                )
            replace(empty, [own.result])


def _first_writer(insertion: ir.Operation) -> tuple[ir.Operation, ir.Operation] | None:
    """The op that starts the inserted tensor, and the `tensor.empty` that it writes to."""
    value, writer = insertion.operands[0], None
    while (op := defining_op(value)) is not None:
        if op.name == "tensor.empty":
            return (writer, op) if writer and writer.block == insertion.block else None
        if (earlier := destination_of(ir.OpResult(value), op)) is None:
            return None
        value, writer = earlier, op
    return None


def _is_read_meanwhile(insertion: ir.Operation, writer: ir.Operation) -> bool:
    """Whether another part of the destination than the inserted one is read from `writer` on."""
    pending = [op for op in users(insertion.operands[1]) if not _is_same_part(op, insertion)]
    while pending:
        op = pending.pop()
        if op.name == EXTRACT or op.name in TENSOR_RESHAPES:
            pending += users(op.result)
        elif op.name not in SIZE_QUERIES:
            top = holder_in(writer.block, op) or insertion
            if not top.is_before_in_block(writer) and top.is_before_in_block(insertion):
                return True
    return False


def _is_same_part(op: ir.Operation, insertion: ir.Operation) -> bool:
    names = ("static_offsets", "static_sizes", "static_strides")
    return (
        op.name == EXTRACT
        and list(op.operands) == list(insertion.operands)[1:]
        and all(op.attributes[name] == insertion.attributes[name] for name in names)
    )
