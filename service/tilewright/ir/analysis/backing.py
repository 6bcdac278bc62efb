"""Follows a buffer back, through views, branches, loops and calls, to the memory that it shows."""

from typing import NamedTuple

from iree.compiler import ir

from tilewright.ir.analysis import flow
from tilewright.ir.edit import behind, body, defining_op, enclosing_function
from tilewright.ir.entry import callee_name, has_body
from tilewright.ir.traits import VIEWS
from tilewright.ir.types import is_tensor

# Past these, a call's result is an backing of its own, about which nothing is known.
MAX_ORIGINS, MAX_CALL_DEPTH = 64, 16


class Backing(NamedTuple):
    """An allocation, a global, an argument, or a value that cannot be followed further."""

    value: ir.Value
    # For a value inside another function: the first result of each call that leads there.
    calls: tuple[ir.Value, ...] = ()


def root(value: ir.Value) -> ir.Value:
    return behind(value, VIEWS)


def backings(buffer: ir.Value) -> set[Backing]:
    return _Search().backings(buffer)


class _Search:
    def __init__(self) -> None:
        # By function and result. None: nothing is known, or not yet, as in a recursion.
        self._returned: dict[tuple[str, int], set[Backing] | None] = {}
        self._depth = 0

    def backings(self, *buffers: ir.Value) -> set[Backing]:
        found: set[Backing] = set()
        pending, seen = list(buffers), set()
        while pending:
            if (value := root(pending.pop())) in seen:
                continue
            seen.add(value)
            op = defining_op(value)
            if (choices := flow.choices(value)) is not None:
                pending += choices
            elif op and op.name == "func.call" and not is_tensor(value):
                made, passed = self._through_call(op, ir.OpResult(value))
                found |= made
                pending += passed
            else:
                found.add(Backing(value))
        return found

    def _through_call(
        self, call: ir.Operation, result: ir.OpResult
    ) -> tuple[set[Backing], list[ir.Value]]:
        """The backings inside the callee, and the operands that it may hand back."""
        module = enclosing_function(call).parent
        assert module is not None
        callee = ir.SymbolTable(module)[callee_name(call)].operation
        key = callee_name(call), result.result_number
        if key not in self._returned and has_body(callee) and self._depth < MAX_CALL_DEPTH:
            self._returned[key] = None
            self._depth += 1
            self._returned[key] = self.backings(*flow.handed_out(callee, result.result_number))
            self._depth -= 1
        inner = self._returned.get(key)
        if inner is None or len(inner) > MAX_ORIGINS:
            return {Backing(result)}, []
        operands: dict[ir.Value, ir.Value] = dict(
            zip(body(callee).arguments, call.operands, strict=True)
        )
        made = {backing for backing in inner if backing.value not in operands}
        # The buffer of a tensor may be one that the caller writes.
        if any(is_tensor(backing.value) for backing in made):
            return {Backing(result)}, []
        passed = [operands[backing.value] for backing in inner - made]
        return {Backing(value, (call.results[0], *calls)) for value, calls in made}, passed
