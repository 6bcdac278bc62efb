"""What a strategy leaves undone: the back end takes only buffers, loops and vectors."""

import contextlib

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.bufferization import bufferize
from tilewright.ir.context import clone_module, run_passes
from tilewright.ir.edit import enclosing_function, functions, walk
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import is_structured, require_structured
from tilewright.ir.tags import retag, tag_of
from tilewright.schedule.cleanups import clean_up
from tilewright.schedule.steps.tile import tile_op
from tilewright.schedule.steps.vectorize import apply_plan
from tilewright.schedule.steps.vectorize.plan import plan_vectors
from tilewright.schedule.tile_sizes.registers import register_tile
from tilewright.strategy.steps import Tile
from tilewright.targets import Target


def lowered(scheduled: ir.Module, target: Target) -> ir.Module:
    """A copy, in which steps' helper ops are vectorized and the user's own are scalar loops."""
    with scheduled.context, ir.Location.unknown():
        module = clone_module(scheduled)
        for function in functions(module):
            bufferize(function)
        helpers = [op for op in _structured_ops(module) if tag_of(op).helper]
        holders = dict.fromkeys(map(enclosing_function, helpers))
        for helper in helpers:
            # What cannot be vectorized, such as a copy within one buffer, is right as loops too.
            with contextlib.suppress(Refusal):
                _vectorize_helper(helper, target)
        for function in holders:
            clean_up(function)
        remaining = _structured_ops(module)
        for op in remaining:
            assert_sizes_agree(op)
        if remaining:
            run_passes(module.operation, "convert-linalg-to-loops")
    return module


def _structured_ops(module: ir.Module) -> list[ir.Operation]:
    return list(filter(is_structured, walk(module.operation)))


def _vectorize_helper(op: ir.Operation, target: Target) -> None:
    tile = register_tile(require_structured(op), Bounds(), target)
    if tile is not None:
        op = tile_op(op, Tile(sizes=tile.sizes, interchange=tile.order))
        plan = plan_vectors(require_structured(op), tile.along, Bounds(), target)
        retag(apply_plan(op, plan), chain=True)
