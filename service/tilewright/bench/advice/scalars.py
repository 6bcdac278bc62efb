"""Work that is done one element at a time."""

import math
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.bench.advice.loops import is_innermost_loop, trips_around
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import walk
from tilewright.ir.structured import structured
from tilewright.ir.tags import position, tag_of, with_name
from tilewright.ir.traits import SCALAR_ACCESSES
from tilewright.ir.types import shape_of
from tilewright.protocol import Advice

# Fewer elements take about a microsecond however they are computed.
FEW_ELEMENTS = 1024
WHOLE_TENSOR_OPS = ("linalg.softmax",)


def scalar_ops(ops: list[ir.Operation], bounds: Bounds) -> Iterator[Advice]:
    for op in ops:
        if (sizes := _own_sizes(op, bounds)) is not None:
            counted, name = op, with_name(op)
            hint = "`tile` it to the size of a few registers, then `vectorize` it"
        elif (access := _scalar_access(op)) is not None:
            counted, name, sizes = access, "this loop", []
            hint = "only linalg ops can be vectorized, and not after `lower`"
        else:
            continue
        if math.prod([*sizes, *trips_around(counted, bounds).values()]) >= FEW_ELEMENTS:
            message = f"{name} is left scalar, so it works on one element at a time; {hint}"
            yield Advice(kind="scalar", message=message, line=position(op)[0])


def _own_sizes(op: ir.Operation, bounds: Bounds) -> list[float] | None:
    """The loop sizes of a linalg op that the back end turns into scalar loops."""
    if op.name in WHOLE_TENSOR_OPS:
        sizes = shape_of(op.operands[0].type)
    elif (view := structured(op)) and not tag_of(op).helper:
        sizes = [bounds.most(size) for size in view.sizes(bounds)]
    else:
        return None
    return [math.inf if size is None else size for size in sizes]


def _scalar_access(op: ir.Operation) -> ir.Operation | None:
    """A load or store of an innermost loop that holds nothing wider."""
    inside = walk(op) if is_innermost_loop(op) else []
    if any(inner.name.startswith(("vector.", "linalg.", "func.call")) for inner in inside):
        return None
    return next((inner for inner in inside if inner.name in SCALAR_ACCESSES), None)
