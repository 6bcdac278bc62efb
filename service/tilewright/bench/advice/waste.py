"""Work that the program does not ask for: copies, and what is computed more than once."""

from collections.abc import Iterator

from iree.compiler import ir

from tilewright.bench.advice.loops import accesses_of, iterations_of, trips_around
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_passthrough
from tilewright.ir.structured import structured
from tilewright.ir.tags import names_of, position, tag_of
from tilewright.ir.types import element_bytes, is_memref
from tilewright.protocol import Advice
from tilewright.targets import Target

# Of all the loads and stores.
LARGE_SHARE = 0.15


def large_copies(ops: list[ir.Operation], bounds: Bounds, target: Target) -> Iterator[Advice]:
    """Those that bufferization made, and that do not stay in the cache."""
    total = sum(accesses_of(op, bounds) for op in ops)
    for op in ops:
        view, tag = structured(op), tag_of(op)
        if not (view and tag.helper and is_passthrough(view) and is_memref(view.inputs[0])):
            continue
        size = iterations_of(op, bounds) * element_bytes(view.outputs[0].type)
        share = accesses_of(op, bounds) / (total or 1)
        if not tag.promotes and size > target.l2_bytes and share >= LARGE_SHARE:
            name = "".join(f" (%{it})" for it in names_of(op)[:1])
            hint = "`fuse` on its reader keeps it in the cache"
            if trips_around(op, bounds):
                hint = "in a time loop, `double_buffer` removes it and `skew` keeps it in the cache"
            message = (
                f"a copy of {size / 2**20:.1f} MiB{name} makes {share:.0%} of the loads and "
                f"stores; {hint}"
            )
            yield Advice(kind="copy", message=message, line=position(op)[0])


def recomputations(ops: list[ir.Operation]) -> Iterator[Advice]:
    for function in (op for op in ops if op.name == "func.func"):
        for message, line in tag_of(function).recomputations:
            yield Advice(kind="recomputation", message=message, line=line)
