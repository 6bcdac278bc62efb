"""The ops that steps work on, each with the handle that the script has for it."""

from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import enclosing_function, symbol_name
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import names_of
from tilewright.schedule.steps.peel import FIRST, REST

# An op's function and its name. All its copies share that.
Key = tuple[str, str]
PEELED = (f".{REST}", f".{FIRST}")


def key_of(op: ir.Operation) -> Key | None:
    names = [name for name in names_of(op) if not name.endswith(PEELED)]
    return (symbol_name(enclosing_function(op)), names[0]) if names else None


def is_peeled(op: ir.Operation) -> bool:
    return names_of(op)[0].endswith(PEELED)


def needs_program(what: str) -> Refusal:
    return Refusal(f"{what} depends on the program", "give it as `program` (`--program FILE`)")


@dataclass
class Loop:
    handle: str
    # A bound on its trips, and whether its last tile may be partial.
    trips: int | None = None
    has_edge: bool = True
    # The last step that unrolled or peeled it.
    changed_by: object = None


@dataclass
class Subject:
    """Without a program, it stands for all the ops that a `match` takes."""

    name: str
    # None once no op of the script can work on it, for the reason that `fate` gives.
    handle: str | None
    on_tensors: bool = False
    fate: str = "is vectors or loops by now"
    # Those that steps have made around it, outermost first. None: one that is not needed.
    loops: list[Loop | None] = field(default_factory=list)
    # The ops that use its result. None: one that has no name.
    readers: list[Key | None] = field(default_factory=list)
    # Its loops that MLIR must not tile.
    uncuttable: set[int] = field(default_factory=set)
    # With a program: the op as the step that is being written finds it.
    op: ir.Operation | None = None
    # Without one: the kinds that were matched, and by loop the last tile size.
    kinds: list[str] = field(default_factory=list)
    tiles: dict[int, int] = field(default_factory=dict)

    @property
    def live(self) -> str:
        if self.handle is None:
            raise Refusal(f"its op {self.fate}", "put this step earlier")
        return self.handle

    def view(self, what: str) -> Structured:
        if self.op is None:
            raise needs_program(what)
        return require_structured(self.op)

    def require_tensors(self, does: str) -> None:
        if not self.on_tensors:
            raise Refusal(f"MLIR {does} only on tensors", "write the program on tensors")
