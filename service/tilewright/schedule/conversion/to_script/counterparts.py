"""Which step is written by what."""

from collections.abc import Callable
from typing import Any

from tilewright.errors import InputError, Refusal
from tilewright.schedule.conversion.to_script import loops, ops
from tilewright.schedule.conversion.to_script.subjects import Subject
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.strategy import Step

COUNTERPARTS: dict[str, Callable[[Writer, Subject, Any], None]] = {
    "decompose": ops.decompose,
    "fuse": loops.fuse,
    "generalize": ops.generalize,
    "im2col": ops.im2col,
    "interchange": ops.interchange,
    "lower": loops.lower,
    "pack": ops.pack,
    "pad": ops.pad,
    "peel": loops.peel,
    "promote": ops.promote,
    "split_reduction": ops.split_reduction,
    "tile": loops.tile,
    "unroll": loops.unroll,
    "vectorize": ops.vectorize,
}
# These write nothing where they stand.
SELECTORS = ("mark", "bufferize")


def require_counterpart(step: Step) -> None:
    if step.kind not in (*COUNTERPARTS, *SELECTORS):
        message = f"`{step.kind}` has no counterpart in MLIR's transform dialect\nleave it out"
        raise step.error(message)


def refused(step: Step, refusal: Refusal) -> InputError:
    message = f"`{step.kind}` cannot be written as a script: {refusal}"
    return step.error(message)
