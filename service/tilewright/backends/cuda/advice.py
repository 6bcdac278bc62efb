"""What holds a GPU's kernel back, from its launches."""

import math

from iree.compiler import ir

from tilewright.backends.cuda.launches import Stage
from tilewright.ir import gpu
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import walk
from tilewright.ir.tags import position
from tilewright.ir.traits import LOOPS
from tilewright.protocol import Advice, LaunchReport

# One thread goes through a loop this short in the time that a launch takes anyway.
FEW_TRIPS = 256


def advise(stages: list[Stage], reports: list[LaunchReport]) -> list[Advice]:
    found: dict[tuple[str, int | None], str] = {}
    for stage, report in zip(stages, reports, strict=True):
        for op in (nested for each in stage.work for nested in walk(each)):
            if op.name in LOOPS and not gpu.level_of(op) and _is_lonely(op):
                level = "threads" if stage.blocks else "blocks"
                where = "of each block" if stage.blocks else "of the whole GPU"
                found["one_thread", position(op)[0]] = (
                    f"one thread {where} runs this; give its tiles to {level} with `loop: {level}`"
                )
        if report.spill_bytes:
            found["spills", position(stage.work[0])[0]] = (
                f"each thread spills {report.spill_bytes} bytes of registers; "
                "give threads smaller tiles, or a block fewer threads"
            )
    return [Advice(kind=kind, line=line, message=text) for (kind, line), text in found.items()]


def _is_lonely(loop: ir.Operation) -> bool:
    """Whether it is a long nest that one thread runs while the others wait."""
    scope, parent = gpu.scope_of(loop), loop.parent
    is_wrapped = scope == "threads" and parent is not None and parent.name == "scf.forall"
    if scope and not (is_wrapped and parent and gpu.most_trips(parent, Bounds()) == [1]):
        return False
    trips = 1
    for nested in (op for op in walk(loop) if op.name in LOOPS):
        counts = gpu.most_trips(nested, Bounds()) if nested.name.startswith("scf.for") else None
        trips *= math.prod(counts) if counts else FEW_TRIPS + 1
    return trips > FEW_TRIPS
