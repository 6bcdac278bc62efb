"""What a script's handles stand for, as far as steps can say it."""

from dataclasses import dataclass, field
from typing import Any

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.structured import structured
from tilewright.schedule.conversion.named_ops import loops_by_name
from tilewright.schedule.scripts import ScriptOp


@dataclass(frozen=True)
class Scope:
    """The module or its functions."""

    function: str | None = None


@dataclass(eq=False)
class Ops:
    """Some ops, through all the steps that rewrite them."""

    # None for a producer that only the program could name.
    match: dict[str, Any] | None
    # How many steps came before they were matched.
    since: int
    # The program's own ops, where those are known.
    originals: list[ir.Operation] | None = None
    # Outermost first.
    loops: list["Loop"] = field(default_factory=list)
    # The loops that have been tiled.
    bounded: set[int] = field(default_factory=set)
    # How many loops they have once they are packed.
    packed_loops: int = 0

    @property
    def kinds(self) -> list[str]:
        return list((self.match or {}).get("op", []))

    @property
    def loop_count(self) -> int:
        """0 if it is not known."""
        if self.packed_loops:
            return self.packed_loops
        counts = {view.loop_count for view in map(structured, self.originals or ()) if view}
        named = loops_by_name(self.kinds)
        return counts.pop() if len(counts) == 1 else named[1] if named else 0


@dataclass(eq=False)
class Entry:
    """A step whose `match` and `mark` are still to be decided."""

    kind: str
    keys: dict[str, Any]
    ops: Ops
    source: ScriptOp
    producers: list[Ops] = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    maker: Entry


@dataclass(frozen=True)
class Peeled:
    """The trip that `peel` has split off, with the suffix of its ops' names."""

    suffix: str


@dataclass(frozen=True)
class Operand:
    ops: Ops
    number: int


@dataclass(frozen=True)
class Unknown:
    """A result that no step can continue on."""

    maker: ScriptOp

    def refusal(self) -> Refusal:
        return Refusal(
            f"steps cannot continue on this result of `{self.maker.name}`",
            "find the ops again with `transform.structured.match`",
        )


Item = Scope | Ops | Loop | Peeled | Operand | Unknown | int
Handle = tuple[Item, ...]
