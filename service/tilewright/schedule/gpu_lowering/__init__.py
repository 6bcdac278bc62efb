"""What a strategy leaves undone for a GPU: one function, in which every op has its threads.

The result is only for the back end. In it all threads of a block run the ops outside the loops of
warps and threads, and a private buffer is each thread's own.
"""

import contextlib

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, gpu
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import is_passthrough
from tilewright.ir.bufferization import bufferize
from tilewright.ir.context import clone_module, run_passes
from tilewright.ir.edit import walk
from tilewright.ir.entry import find_entry
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import is_structured, require_structured
from tilewright.ir.tags import retag, tag_of
from tilewright.schedule.cleanups import clean_up
from tilewright.schedule.gpu_lowering import barriers, boundary, copies, registers, scopes
from tilewright.schedule.steps.lower import replace_by_loops
from tilewright.schedule.steps.tile import tile_op
from tilewright.schedule.steps.vectorize import apply_plan
from tilewright.schedule.steps.vectorize.plan import plan_vectors
from tilewright.schedule.tile_sizes.gpu import BLOCK_THREADS, block_tile, thread_tile
from tilewright.strategy.steps import Tile
from tilewright.targets import Target


def lowered(scheduled: ir.Module, entry: str | None, target: Target) -> ir.Module:
    """A copy that holds the entry alone."""
    with scheduled.context, ir.Location.unknown():
        module = clone_module(scheduled)
        boundary.inline_into(module, find_entry(module, entry))
        function = find_entry(module, None)
        bufferize(function)
        boundary.require_static(function)
        boundary.return_allocations(function)
        scopes.unmap_misplaced(function)
        _spread_helpers(function, target)
        clean_up(function)
        _lower_what_is_left(function)
        run_passes(function, "cse")
        for blocks in _block_loops(function):
            registers.keep_in_registers(blocks)
            scopes.give_to_one_thread(blocks)
            copies.mark_pipelined_loops(blocks)
            barriers.place_barriers(blocks)
    return module


def _block_loops(function: ir.Operation) -> list[ir.Operation]:
    return [op for op in walk(function) if gpu.level_of(op) == "blocks"]


def _spread_helpers(function: ir.Operation, target: Target) -> None:
    """The copies and fills that steps made go to as many threads as their place has."""
    for blocks in _block_loops(function):
        blocks.attributes[gpu.THREADS] = build.integer_attribute(gpu.threads_of(blocks, Bounds()))
    for op in list(filter(is_structured, walk(function))):
        view = require_structured(op)
        is_helper = tag_of(op).helper or (gpu.scope_of(op) and is_passthrough(view))
        if is_helper and gpu.BY_WARP not in op.attributes and not copies.is_cooperative(view):
            with contextlib.suppress(Refusal):
                _spread(op, target)


def _spread(op: ir.Operation, target: Target) -> None:
    if gpu.scope_of(op) is None:
        sizes = block_tile(require_structured(op))
        op = tile_op(op, Tile(sizes=sizes, loop="blocks", threads=BLOCK_THREADS))
    if gpu.scope_of(op) != "threads":
        op = tile_op(op, Tile(sizes=thread_tile(require_structured(op)), loop="threads"))
    retag(op, chain=True)
    retag(apply_plan(op, plan_vectors(require_structured(op), None, Bounds(), target)), chain=True)


def _lower_what_is_left(function: ir.Operation) -> None:
    for op in list(filter(is_structured, walk(function))):
        view = require_structured(op)
        if gpu.BY_WARP in op.attributes or copies.is_cooperative(view):
            assert_sizes_agree(op)
        else:
            replace_by_loops(view, list(view.loops), "for")
