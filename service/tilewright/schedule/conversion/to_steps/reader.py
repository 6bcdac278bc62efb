"""What the translations of a script's ops share."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import body, integers
from tilewright.ir.types import DYNAMIC
from tilewright.schedule.conversion.to_steps.handles import Entry, Handle, Ops, Unknown
from tilewright.schedule.scripts import ParsedScript

Wanted = TypeVar("Wanted")
LINALG = {"interface": "linalg"}


@dataclass
class Reader:
    script: ParsedScript
    program: ir.Module | None
    handles: dict[ir.Value, Handle] = field(default_factory=dict)
    matched: list[Ops] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    lowering: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    # The names of the ops that need no step.
    idle: list[str] = field(default_factory=list)
    # MLIR has dropped or merged loops, which steps keep and count.
    is_renumbered: bool = False
    ops_read: int = 0

    def items(self, value: ir.Value, kind: type[Wanted], what: str) -> list[Wanted]:
        found: list[Wanted] = []
        for item in self.handles[value]:
            if isinstance(item, Unknown):
                raise item.refusal()
            if not isinstance(item, kind):
                raise Refusal(f"as a step it takes {what}", "give it such a handle")
            found.append(item)
        return found

    def sequence(self, symbol: ir.Attribute) -> ir.Block:
        if (found := self.script.sequence(str(symbol).removeprefix("@"))) is None:
            raise Refusal(f"`{symbol}` has no body", "put the whole sequence into the script")
        return body(found)

    def targets(self, op: ir.Operation) -> list[Ops]:
        return self.items(op.operands[0], Ops, "linalg ops")

    def add(self, op: ir.Operation, ops: Ops, kind: str, **keys: Any) -> Entry:
        if ops.match is None:
            raise Refusal(
                "which op it works on depends on the program",
                "give it as `program` (`--program FILE`)",
            )
        if self.is_renumbered and keys.keys() & {"sizes", "order", "multiples", "loop"}:
            raise Refusal("an op before it has dropped or merged loops", "put that op later")
        given = {key: value for key, value in keys.items() if value is not None}
        self.entries.append(Entry(kind, given, ops, self.script.source_of(op)))
        return self.entries[-1]

    def everywhere(self, op: ir.Operation, kind: str, function: str | None, **keys: Any) -> None:
        """On all the linalg ops that take the step."""
        match = LINALG | ({"function": function} if function else {})
        self.add(op, Ops(match, len(self.entries)), kind, **keys, optional=True)

    def numbers(self, op: ir.Operation, name: str, skip: int = 1) -> list[int]:
        """A list in which parameters may stand: the operands after the first `skip`."""
        given = iter(list(op.operands)[skip:])
        found = integers(op, name) if name in op.attributes else []
        return [
            self.items(next(given), int, "constant sizes")[0] if number == DYNAMIC else number
            for number in found
        ]

    def leave_out(self, op: ir.Operation, *names: str) -> None:
        """Attributes that change neither the result nor the loops."""
        for name in names:
            if name in op.attributes and str(op.attributes[name]) not in ("[]", "false"):
                self.remark(f"the steps do without `{name}` of `{op.name}`")

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


def text_of(op: ir.Operation, name: str) -> str | None:
    return ir.StringAttr(op.attributes[name]).value if name in op.attributes else None


def number_of(op: ir.Operation, name: str) -> int:
    return ir.IntegerAttr(op.attributes[name]).value if name in op.attributes else 0


def is_set(op: ir.Operation, name: str) -> bool:
    return name in op.attributes and str(op.attributes[name]) != "false"


def is_any_set(op: ir.Operation, name: str) -> bool:
    return name in op.attributes and "true" in str(op.attributes[name])
