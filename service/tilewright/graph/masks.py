"""Masks that follow from their own indices, as a causal one does."""

from iree.compiler import ir

from tilewright.ir.edit import defining_op, literal_of, operations
from tilewright.ir.structured import structured
from tilewright.ir.types import is_tensor

# A shorter row has too few tiles for a kernel to skip any.
LEAST_SIDE = 256
INDEX_OPS = frozenset(
    {"linalg.index", "linalg.yield"}
    | {f"arith.{it}" for it in ("constant", "index_cast", "addi", "subi", "cmpi", "select", "andi")}
)


def is_index_mask(op: ir.Operation, depth: int = 2) -> bool:
    """Whether its reader does better to compute it, and so sees what it hides, than to load it."""
    view = structured(op)
    if view is None or not depth or view.carried_loops or len(view.outputs) != 1:
        return False
    sides = [size or 0 for size in view.static_sizes()[-2:]]
    if len(sides) < 2 or min(sides) < LEAST_SIDE or view.is_read(len(view.inputs)):
        return False
    computed = [defining_op(it) for it in view.inputs if is_tensor(it) and not _is_splat(it)]
    return (
        all(inner.name in INDEX_OPS for inner in operations(view.body))
        and bool(computed or view.index_ops())
        and all(it is not None and is_index_mask(it, depth - 1) for it in computed)
    )


def _is_splat(tensor: ir.Value) -> bool:
    return isinstance(value := literal_of(tensor), ir.DenseElementsAttr) and value.is_splat
