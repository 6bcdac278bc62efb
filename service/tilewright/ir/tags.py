"""What we remember about an op. It rides on a name location, since passes drop attributes."""

import dataclasses
import fnmatch
import functools
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from iree.compiler import ir

from tilewright.errors import InputError

PREFIX = "tilewright:"
ORIGIN_PREFIX = "origin:"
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
    # On a function: what the text calls its arguments.
    argument_names: tuple[str, ...] = ()
    # On a function: advice on what steps compute several times, each with its line.
    recomputations: tuple[tuple[str, int | None], ...] = ()


class Origin(NamedTuple):
    """The op of the program that an op comes from. All that is derived from it shares this."""

    op_name: str
    # The one to show comes first.
    names: tuple[str, ...]
    line: int | None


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


def origin_of(op: ir.Operation) -> Origin | None:
    location = source_location(op)
    return _decode_origin(location.name_str) if _is_origin(location) else None


def set_origin(op: ir.Operation, origin: Origin) -> None:
    tag, place = tag_of(op), source_location(op)
    place = place.child_loc if _is_origin(place) else place
    op.location = ir.Location.name(ORIGIN_PREFIX + json.dumps(origin), place, context=op.context)
    set_tag(op, tag)


def name_part(
    op: ir.Operation, suffix: str, *, of_whole: bool = False, becomes: str | None = None
) -> ir.Operation:
    """For one of several ops that are made from one. `of_whole`: it keeps that one's names too."""
    if origin := origin_of(op):
        names = tuple(f"{name}.{suffix}" for name in origin.names) + origin.names * of_whole
        set_origin(op, Origin(becomes or op.name, names, origin.line))
    return op


def hand_over(op: ir.Operation, heir: ir.Operation) -> None:
    """The heir stands for the op from now on, with its tag and its names."""
    if origin := origin_of(op):
        origin = origin._replace(op_name=heir.name, names=names_of(op))
        set_origin(heir, origin)
        set_origin(op, origin)
    set_tag(heir, tag_of(op))
    set_tag(op, UNTAGGED)


def names_of(op: ir.Operation) -> tuple[str, ...]:
    """Those of its origin, if it does that op's work: the slices and loops around it have none."""
    origin, tag = origin_of(op), tag_of(op)
    if origin is None or tag.loop_id is not None:
        return ()
    if tag.promotes or (tag.helper and op.name != origin.op_name):
        suffix = "fill" if op.name == "linalg.fill" else "copy"
        return (f"{origin.names[0]}.{suffix}",)
    is_linalg = op.name.startswith("linalg.") and op.name not in ("linalg.yield", "linalg.index")
    is_vectorized = op.name.startswith("vector.") and tag != UNTAGGED
    return origin.names if is_linalg or is_vectorized or op.name == origin.op_name else ()


def answers_to(op: ir.Operation, pattern: str) -> bool:
    """`*` in the pattern is a wildcard."""
    if "*" not in pattern:
        return pattern in names_of(op)
    return any(fnmatch.fnmatchcase(name, pattern) for name in names_of(op))


def unanswered(patterns: Iterable[str], ops: Sequence[ir.Operation]) -> list[str]:
    return [it for it in patterns if not any(answers_to(op, it) for op in ops)]


def shown_name(op: ir.Operation) -> str | None:
    """None if it tells no more than the op's kind and place do."""
    name = next(iter(names_of(op)), "")
    kind = written_name(op).rpartition(".")[2]
    return None if re.fullmatch(rf"\d*|{re.escape(kind)}(_\d+)?", name) else name


def position(op: ir.Operation) -> tuple[int | None, int | None]:
    """Line and column in the user's text. Folded constants have none, and take their parent's."""
    if found := file_position(op.location):
        return found
    return position(op.parent) if op.parent else (None, None)


def written_name(op: ir.Operation) -> str:
    """The name that the user knows the op by."""
    return tag_of(op).written_name or op.name


def with_name(op: ir.Operation, place: str = "") -> str:
    name = shown_name(op)
    return written_name(op) + place + (f" (%{name})" if name else "")


def describe(op: ir.Operation) -> str:
    """For messages: the op's kind as it was written, its place and its name."""
    line, column = position(op)
    return with_name(op, f" at ir:{line}:{column}" if line else "")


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


def _is_origin(location: ir.Location) -> bool:
    return location.is_a_name() and location.name_str.startswith(ORIGIN_PREFIX)


@functools.lru_cache(maxsize=4096)
def _decode_origin(text: str) -> Origin:
    op_name, names, line = json.loads(text.removeprefix(ORIGIN_PREFIX))
    return Origin(op_name, tuple(names), line)


@functools.lru_cache(maxsize=4096)
def _decode(name: str) -> tuple[str, Tag]:
    op_name, fields = json.loads(name.removeprefix(PREFIX))
    frozen: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
    return op_name, Tag(**frozen)
