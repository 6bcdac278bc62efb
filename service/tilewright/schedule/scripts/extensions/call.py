"""What the function behind an extension's op is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import before
from tilewright.ir.tags import describe

# What the op's result holds: ops of the program, or parameters.
Found = Sequence[ir.Operation | ir.Attribute]


@dataclass
class Call:
    """A function may erase no ops but its targets, and those only if its op consumes them."""

    targets: list[ir.Operation]
    params: list[ir.Attribute]
    attributes: dict[str, ir.Attribute]
    remarks: list[str] = field(default_factory=list)

    def number(self, default: int | None = None) -> int:
        """The op's parameter."""
        if not self.params and default is not None:
            return default
        if len(self.params) != 1 or not isinstance(self.params[0], ir.IntegerAttr):
            raise Refusal(
                "its parameter is not one integer", "give it a `transform.param.constant`"
            )
        return self.params[0].value

    def only_target(self) -> ir.Operation:
        if len(self.targets) != 1:
            raise Refusal(f"it takes one op, not {len(self.targets)}", "use `transform.foreach`")
        return self.targets[0]


Function = Callable[[Call], Found]


def each(rewrite: Callable[[ir.Operation, Call], ir.Operation]) -> Function:
    """Rewrites each target. New ops go before it."""

    def rewrite_one(op: ir.Operation, call: Call) -> ir.Operation:
        try:
            with before(op):
                return rewrite(op, call)
        except Refusal as refusal:
            raise Refusal(f"{describe(op)}: {refusal.reason}", refusal.hint) from None

    return lambda call: [rewrite_one(op, call) for op in call.targets]


def those(is_wanted: Callable[[ir.Operation], bool]) -> Function:
    return lambda call: [op for op in call.targets if is_wanted(op)]


def integer_list(attribute: ir.Attribute | None) -> list[int]:
    if isinstance(attribute, ir.DenseI64ArrayAttr):
        return list(attribute)
    if isinstance(attribute, ir.ArrayAttr):
        numbers = [it.value for it in attribute if isinstance(it, ir.IntegerAttr)]
        if len(numbers) == len(attribute):
            return numbers
    raise Refusal(f"it needs a list of integers, not `{attribute or ''}`", "write one like [4, 8]")
