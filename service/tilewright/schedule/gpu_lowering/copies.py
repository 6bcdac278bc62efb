"""The copies that the threads of a block make together, and the loops in which they run ahead."""

from iree.compiler import ir

from tilewright.ir import gpu
from tilewright.ir.analysis.alias import accesses, all_users, may_share_root, own_accesses
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_passthrough
from tilewright.ir.edit import ancestors, defining_op, is_defined_inside, owner_op, walk
from tilewright.ir.structured import Structured, structured
from tilewright.ir.tags import error_at
from tilewright.ir.types import element_type, is_memref


def is_cooperative(view: Structured) -> bool:
    """A copy into workgroup memory, which the back end spreads over the threads itself."""
    if gpu.scope_of(view.op) != "blocks" or len(view.operands) != 2 or not is_passthrough(view):
        return False
    source, target = view.operands
    if not is_memref(source) or element_type(source.type) != element_type(target.type):
        return False
    return (
        gpu.is_shared(root(target))
        and not may_share_root(source, target)
        and not view.carried_loops
        and view.has_plain_indices
        and all(view.most_sizes(Bounds()))
    )


def mark_pipelined_loops(blocks: ir.Operation) -> None:
    for op in walk(blocks):
        if (gpu.number_on(op, gpu.STAGES) or 1) > 1:
            loop = _loop_that_fills(op.result)
            if loop is not None:
                loop.attributes[gpu.PIPELINED] = ir.UnitAttr.get()
            else:
                raise error_at(
                    op,
                    "a buffer with `stages` is not filled by one copy at the start of a loop\n"
                    "do not unroll that loop or transform the copy, or leave out `stages`",
                )


def _loop_that_fills(buffer: ir.Value) -> ir.Operation | None:
    """Where one copy comes first, and depends only on the loop's index and on unchanged memory."""
    touching = [op for op in all_users(buffer) if own_accesses(op)]
    writers = [
        op
        for op in touching
        for it in own_accesses(op)
        if it.writes and it.buffer and root(it.buffer) == buffer
    ]
    view = structured(writers[0]) if len(writers) == 1 else None
    if view is None or not is_cooperative(view):
        return None
    copy, loop = view.op, view.op.parent
    if loop is None or loop.name != "scf.for" or len(loop.results):
        return None
    if is_defined_inside(buffer, loop) or not Bounds().of(loop.operands[2]).constant:
        return None
    earlier = gpu.statements(loop)[: gpu.statements(loop).index(copy)]
    is_first = all(loop in ancestors(op) for op in touching) and not any(
        nested in touching for op in earlier for nested in walk(op)
    )
    written = (it.buffer for it in accesses(loop) if it.writes)
    is_unchanged = not any(it is None or may_share_root(it, view.inputs[0]) for it in written)
    is_ready = all(_is_computed(value, loop) for value in view.operands)
    return loop if is_first and is_unchanged and is_ready else None


def _is_computed(value: ir.Value, loop: ir.Operation) -> bool:
    if not is_defined_inside(value, loop) or defining_op(value) is None:
        return True
    op = owner_op(value)
    is_pure = not len(op.regions) and not accesses(op) and not op.name.startswith("memref.alloc")
    return is_pure and all(_is_computed(operand, loop) for operand in op.operands)
