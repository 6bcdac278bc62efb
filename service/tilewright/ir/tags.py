"""What we remember about an op. It rides on a name location, since passes drop attributes."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from tilewright.errors import InputError

PREFIX = "tilewright:"
MARKER_ATTRIBUTE = "__internal_linalg_transform__"


@dataclass(frozen=True)
class Tag:
    marker: str | None = None
    # The name in the user's text, where reading or a step turned the op into another one.
    written_name: str | None = None
    # The next step without a `match` continues on this op.
    chain: bool = False
    # The ids of the loops that steps made around the op, outermost first.
    loops: tuple[int, ...] = ()
    # On a loop: its id.
    loop_id: int | None = None
    # On a loop of the user's: nothing that is hoisted from it can run without it.
    guarded: bool = False
    # The markers that the op has had during the current `greedy`.
    past_markers: tuple[str | None, ...] = ()
    # A copy or fill that a step made. It is vectorized even if no step asks for that.
    helper: bool = False
    # A helper that `promote` made, which `vectorize` may take back.
    promotes: bool = False
    # What `auto` has in mind for the op.
    plan: str | None = None
    # Some operand is stored in panels, which later tiles must not straddle.
    panels: bool = False
    # On a function: the arguments that its callers may make overlap. None until worked out.
    shared_arguments: tuple[int, ...] | None = None


UNTAGGED = Tag()
_loop_ids = itertools.count()


def new_loop_id() -> int:
    return next(_loop_ids)


def tag_of(op: ir.Operation) -> Tag:
    location = op.location
    if not _is_tag(location):
        return UNTAGGED
    op_name, tag = _decode(location.name_str)
    # A pass that expands an op gives all the new ops its location; they are not that op.
    return tag if op_name == op.name else UNTAGGED


def set_tag(op: ir.Operation, tag: Tag) -> None:
    location = source_location(op)
    if tag != UNTAGGED:
        name = PREFIX + json.dumps([op.name, vars(tag)])
        location = ir.Location.name(name, location, context=op.context)
    op.location = location


def retag(op: ir.Operation, **changes: Any) -> None:
    set_tag(op, dataclasses.replace(tag_of(op), **changes))


def markers_of(ops: Iterable[ir.Operation]) -> set[str]:
    return {marker for op in ops if (marker := tag_of(op).marker) is not None}


def record_loops(op: ir.Operation, loops: Sequence[ir.Operation]) -> None:
    """Notes the loops that a step has made around the op, outermost first."""
    ids = [new_loop_id() for _ in loops]
    for loop, loop_id in zip(loops, ids, strict=True):
        set_tag(loop, Tag(loop_id=loop_id))
    retag(op, loops=(*tag_of(op).loops, *ids))


def source_location(op: ir.Operation) -> ir.Location:
    """The op's place in the user's text, without its tag: the location for ops derived from it."""
    location = op.location
    return location.child_loc if _is_tag(location) else location


def position(op: ir.Operation) -> tuple[int | None, int | None]:
    """Line and column in the user's text. Folded constants have none, and take their parent's."""
    if found := file_position(op.location):
        return found
    return position(op.parent) if op.parent else (None, None)


def written_name(op: ir.Operation) -> str:
    """The name that the user knows the op by."""
    return tag_of(op).written_name or op.name


def describe(op: ir.Operation) -> str:
    """For messages: the op's name as it was written, and its place."""
    line, column = position(op)
    name = written_name(op)
    return f"{name} at ir:{line}:{column}" if line else name


def error_at(op: ir.Operation, message: str, kind: type[InputError] = InputError) -> InputError:
    return kind.at("ir", message, *position(op))


def file_position(location: ir.Location) -> tuple[int, int] | None:
    if location.is_a_file():
        return location.start_line, location.start_col
    if location.is_a_name():
        return file_position(location.child_loc)
    if location.is_a_callsite():
        return file_position(location.callee)
    if location.is_a_fused():
        return next(filter(None, map(file_position, location.locations)), None)
    return None


def _is_tag(location: ir.Location) -> bool:
    return location.is_a_name() and location.name_str.startswith(PREFIX)


@functools.lru_cache(maxsize=4096)
def _decode(name: str) -> tuple[str, Tag]:
    op_name, fields = json.loads(name.removeprefix(PREFIX))
    frozen: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
    return op_name, Tag(**frozen)
