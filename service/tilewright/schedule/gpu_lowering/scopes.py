"""Which threads run the ops that no loop gives to any."""

from iree.compiler import ir

from tilewright.ir import gpu
from tilewright.ir.analysis.alias import accesses
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, body, children, erase, terminator, walk
from tilewright.ir.structured import is_structured
from tilewright.ir.tags import error_at
from tilewright.ir.traits import CHOOSING, LOOPS
from tilewright.schedule.steps.shared.gpu_loops import SCOPES

# All the threads of a scope go through these together.
UNIFORM = LOOPS | CHOOSING


def unmap_misplaced(function: ir.Operation) -> None:
    """A program's own mapped loops may stand anywhere. Those that no GPU has become plain ones."""
    for op in walk(function):
        level, scope = gpu.level_of(op), gpu.scope_of(op)
        if level is not None:
            is_nested = level == "blocks" and op.parent != function
            if is_nested or scope not in SCOPES[level] or gpu.most_trips(op, Bounds()) is None:
                del op.attributes["mapping"]
        elif gpu.BY_WARP in op.attributes and scope != "warps":
            del op.attributes[gpu.BY_WARP]


def give_to_one_thread(holder: ir.Operation) -> None:
    """In a loop of blocks or warps, what writes memory by itself goes to the first thread."""
    for op in children(holder):
        if op.name == "memref.dealloc":
            erase(op)
        elif gpu.level_of(op) == "threads" or is_structured(op):
            continue
        elif op.name in UNIFORM and (_has_shared_work(op) or len(op.results)):
            give_to_one_thread(op)
        elif any(access.writes for access in accesses(op)):
            _wrap(op)


def _has_shared_work(op: ir.Operation) -> bool:
    return any(gpu.level_of(nested) or is_structured(nested) for nested in walk(op))


def _wrap(op: ir.Operation) -> None:
    if len(op.results):
        reason = "would be run by all the threads of a GPU's block"
        raise error_at(op, f"`{op.name}` {reason}\nput it in a loop of threads")
    with before(op):
        alone = gpu.mapped_loop("threads", [1], [1])
    op.move_before(terminator(body(alone)))
