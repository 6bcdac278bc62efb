"""Every step that rewrites one op, and what the engine must do for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from tilewright.schedule.steps.decompose import decompose
from tilewright.schedule.steps.double_buffer import double_buffer
from tilewright.schedule.steps.fold import fold
from tilewright.schedule.steps.fuse import fuse
from tilewright.schedule.steps.fuse_elementwise import fuse_elementwise
from tilewright.schedule.steps.generalize import generalize
from tilewright.schedule.steps.im2col import im2col
from tilewright.schedule.steps.inline import inline
from tilewright.schedule.steps.interchange import interchange
from tilewright.schedule.steps.lower import lower
from tilewright.schedule.steps.online_softmax import online_softmax
from tilewright.schedule.steps.pack import pack
from tilewright.schedule.steps.pad import pad
from tilewright.schedule.steps.peel import peel
from tilewright.schedule.steps.prefetch import prefetch
from tilewright.schedule.steps.promote import promote
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.schedule.steps.skew import skew
from tilewright.schedule.steps.skip_masked import skip_masked
from tilewright.schedule.steps.specialize import specialize
from tilewright.schedule.steps.split_reduction import split_reduction
from tilewright.schedule.steps.tile import tile
from tilewright.schedule.steps.unroll import unroll
from tilewright.schedule.steps.vectorize import vectorize
from tilewright.schedule.steps.winograd import winograd


@dataclass(frozen=True)
class Pattern:
    # Checks, raises `Refusal` or rewrites, and returns the ops that the chain continues on.
    rewrite: Callable[[ir.Operation, Any, StepContext], list[ir.Operation]]
    # It takes a structured op, and the op's function is put on buffers first.
    on_buffers: bool = False
    # It changes ops before the one that it is given, so the last op goes first.
    backwards: bool = False
    # A filter that names no op or interface looks at all ops, not only at linalg's.
    any_op: bool = False
    # On buffers, it takes an `scf.for` as well as a structured op.
    takes_loops: bool = False


def _select(op: ir.Operation, step: Any, context: StepContext) -> list[ir.Operation]:
    return [op]


PATTERNS = {
    "bufferize": Pattern(_select, on_buffers=True),
    "fuse": Pattern(fuse, on_buffers=True, backwards=True),
    "decompose": Pattern(decompose),
    "double_buffer": Pattern(double_buffer, on_buffers=True, takes_loops=True),
    "fold": Pattern(fold),
    "fuse_elementwise": Pattern(fuse_elementwise, backwards=True),
    "generalize": Pattern(generalize),
    "im2col": Pattern(im2col, on_buffers=True),
    "inline": Pattern(inline, backwards=True),
    "interchange": Pattern(interchange),
    "lower": Pattern(lower, on_buffers=True),
    "mark": Pattern(_select, any_op=True),
    "online_softmax": Pattern(online_softmax),
    "pack": Pattern(pack),
    "pad": Pattern(pad, on_buffers=True),
    "peel": Pattern(peel, backwards=True, any_op=True),
    "prefetch": Pattern(prefetch, on_buffers=True),
    "promote": Pattern(promote, on_buffers=True),
    "skew": Pattern(skew, on_buffers=True, takes_loops=True),
    "skip_masked": Pattern(skip_masked, on_buffers=True),
    "specialize": Pattern(specialize, on_buffers=True),
    "split_reduction": Pattern(split_reduction, on_buffers=True),
    "tile": Pattern(tile, on_buffers=True, takes_loops=True),
    "unroll": Pattern(unroll, backwards=True, any_op=True),
    "vectorize": Pattern(vectorize, on_buffers=True),
    "winograd": Pattern(winograd, on_buffers=True),
}
