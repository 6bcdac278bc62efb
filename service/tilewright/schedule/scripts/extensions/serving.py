"""Answers the calls of the extensions' sequences, in the interpreter's process and while it waits.

The interpreter shows us none of its handles. So ops go both ways as attributes on the program, and
we write the ops that find a function's results into the script, just ahead of the interpreter.
"""

import itertools
import re

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import (
    ancestors,
    attributes_of,
    before,
    create,
    erase,
    operations,
    ops_after,
    ops_between,
    symbol_name,
    terminator,
    walk,
)
from tilewright.schedule.scripts.extensions.call import Call, Found
from tilewright.schedule.scripts.extensions.stand_ins import APPLY, CALLING, DONE, TARGET
from tilewright.schedule.scripts.extensions.table import EXTENSIONS
from tilewright.schedule.scripts.support import REMARK

GIVEN, FOUND = "tilewright.given.", "tilewright.found."
FAILURE = re.compile(r'"failure (\d+)"')
Fault = list[tuple[str, str]]


class Server:
    """`root` holds the program's module, then the script's."""

    def __init__(self, root: ir.Module) -> None:
        self._root, self._program = root.operation, operations(root.body)[0]
        remarks = (op for op in walk(operations(root.body)[1]) if op.name == REMARK)
        self._remarks = {ir.StringAttr(op.attributes["message"]).value: op for op in remarks}
        self._numbers = itertools.count()
        # The attributes that hand over the operands, each with whether it marks a target.
        self._given: dict[str, bool] = {}
        self._marks: list[tuple[ir.Operation, str]] = []
        self._failures: list[Exception] = []

    def answer(self, message: str) -> list[str] | None:
        """Gives remarks for the user, or None if the message is no call."""
        if not message.startswith(CALLING):
            return None
        head, _, step = message.rpartition(" ")
        with self._root.context, ir.Location.unknown():
            if step == APPLY:
                return self._apply(self._remarks[message], self._remarks[f"{head} {DONE}"])
            if step == DONE:
                while self._marks:
                    op, name = self._marks.pop()
                    del op.attributes[name]
            else:
                name = f"{GIVEN}{next(self._numbers)}"
                next(ops_after(self._remarks[message])).attributes["name"] = ir.StringAttr.get(name)
                self._given[name] = step == TARGET
        return []

    def explain(self, fault: Fault) -> Fault:
        """The interpreter knows only that a function has failed."""
        if not fault or (found := FAILURE.search(fault[0][1])) is None:
            return fault
        if not isinstance(failure := self._failures[int(found[1])], Refusal):
            raise failure
        return [(failure.reason, fault[0][1]), (failure.hint, "")]

    def _apply(self, start: ir.Operation, end: ir.Operation) -> list[str]:
        """What an earlier call has written between the two is replaced."""
        ops, last = operations(start.block), terminator(start.block)
        module, nothing = start.operands[0], ops[ops.index(start) - 1].result
        last.operands[0] = nothing
        for op in reversed(ops_between(start, end)):
            erase(op)
        sequence = next(op for op in ancestors(start) if op.name == "transform.named_sequence")
        function = EXTENSIONS[symbol_name(sequence).split("$")[1]].function
        assert function is not None
        call = self._take_call(ir.DictAttr(sequence.attributes["tilewright.attributes"]))
        try:
            found = function(call)
        except Exception as failure:  # MLIR would swallow it.
            place = ir.Location.name(f"failure {len(self._failures)}", start.location)
            self._failures.append(failure)
            with before(end), place:
                create("transform.match.operation_empty", [module])
            return []
        with before(end):
            handles = [nothing, *self._handles(found, module, nothing.type)]
            last.operands[0] = create("transform.merge_handles", handles, [nothing.type]).result
        return call.remarks

    def _take_call(self, attributes: ir.DictAttr) -> Call:
        named = (attributes[number] for number in range(len(attributes)))
        call = Call([], [], {it.name: it.attr for it in named})
        ops = [self._root, *walk(self._program)]
        holders = {name: op for op in ops for name in attributes_of(op) if name in self._given}
        for name, is_target in self._given.items():
            if is_target:
                call.targets.append(holders[name])
            else:
                call.params.append(holders[name].attributes[name])
            del holders[name].attributes[name]
        self._given = {}
        return call

    def _handles(self, found: Found, module: ir.Value, type_: ir.Type) -> list[ir.Value]:
        handles: list[ir.Value] = []
        for item in found:
            if isinstance(item, ir.Attribute):
                handles.append(create("transform.param.constant", [], [type_], value=item).result)
                continue
            name, unit = f"{FOUND}{next(self._numbers)}", ir.UnitAttr.get()
            item.attributes[name] = unit
            self._marks.append((item, name))
            wanted = ir.DictAttr.get({name: unit})
            match = create("transform.structured.match", [module], [type_], 0, op_attrs=wanted)
            handles.append(match.result)
        return handles
