"""The operands that a pipeline gets from memory, or writes there, as it goes along its rows."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir.analysis.alias import box
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, element_count, is_memref
from tilewright.schedule.steps.fuse.buffers import Place
from tilewright.targets import Target

# A smaller buffer is likely to be in the last cache, from which the CPU fetches well by itself.
FAR_IN_L2S = 4


def far_operands(
    stages: Sequence[Structured], temporaries: set[Place], target: Target
) -> list[tuple[int, ...]]:
    """For each stage, in order. A buffer is in the cache for all but the first that uses it."""
    near, found = {root(it.base) for it in temporaries}, []
    most = FAR_IN_L2S * target.l2_bytes
    for stage in stages:
        buffers = {n: it for n, it in enumerate(stage.operands) if is_memref(it)}
        far = {
            n: it for n, it in buffers.items() if root(it) not in near and whole_bytes(it) > most
        }
        found.append(_leading(far))
        near |= {root(it) for it in buffers.values()}
    return found


def whole_bytes(view: ir.Value) -> int:
    """Of the buffer that it is a view of. 0 if that has a dynamic size."""
    return element_count(root(view)) * element_bytes(root(view).type)


def _leading(operands: dict[int, ir.Value]) -> tuple[int, ...]:
    """Of the shifted slices of one plane, the lowest comes to each row first."""
    boxes = {number: box(value, Bounds()) for number, value in operands.items()}
    in_order = sorted(boxes, key=lambda n: [it.offset for it in boxes[n].offsets])
    by_plane = {(boxes[n].base, *boxes[n].offsets[:-2]): n for n in in_order}
    return tuple(sorted(by_plane.values()))
