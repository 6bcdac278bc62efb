"""MLIR's parser, with ops and errors placed in the user's own text."""

import difflib
import re
from collections.abc import Iterable

from iree.compiler import ir

from tilewright.errors import Diagnostic, InputError, LimitError
from tilewright.frontends.text import rehearsal, trial
from tilewright.frontends.text.culprits import find_culprit, hint_for
from tilewright.frontends.text.known_ops import REWRITTEN_DIALECTS, known_ops, lowering_hint
from tilewright.frontends.text.rehearsal import Fault, Faults, Place, place_of
from tilewright.frontends.text.source import Source, line_starts
from tilewright.frontends.text.type_names import unknown_type_message
from tilewright.ir.context import new_context
from tilewright.ir.edit import walk
from tilewright.ir.tags import file_position, position, tag_of
from tilewright.settings import limits

Position = tuple[int, int]
UNKNOWN_OP = re.compile(r"(?:custom op|unregistered operation) '([^']+)'(?: is unknown| found|$)")
RESULTS_AND_OP = re.compile(r"[ \t]*%[^=\n]*= *(\w+\.[\w.]+)")
OPERAND_COUNT = re.compile(r"custom op '(.+?)' .* region expects (\d+) args, got (\d+)")
MAX_MESSAGE_LENGTH = 400
HINTS = {
    "use of undeclared SSA value": "define the value before this use, or check its spelling",
    "expects different type than prior uses": "write the type that the value was defined with",
    "redefinition of SSA value": "give each value a name of its own",
    "redefinition of symbol": "give each function and global a name of its own",
    "undefined symbol alias": "define the alias above its first use, or check its spelling",
    "does not reference a valid function": "define the function, or check its spelling",
    "expected operation name in quotes": "an op should start here; look for a stray character "
    "or an unbalanced bracket, and write comments with `//`",
    "block with no terminator": "end the block with `return` or the op's own `yield`",
    "expect at least a terminator": "end the block with `return` or the op's own `yield`",
    "inferred input/output operand": "operands that share a loop must agree on its size",
    "symbol declaration cannot have public": "write `func.func private` for a declaration",
}
GENERAL_HINT = "compare this with the op's form in MLIR 22; `mlir-opt` reports the same fault"


class _Places:
    """Turns the parser's lines and byte columns into positions in the user's text."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._starts = line_starts(source.text)
        self._is_ascii = source.text.isascii()

    def offset(self, place: Place) -> int | None:
        if place is None or not 1 <= place[0] <= len(self._starts):
            return None
        start, width = self._starts[place[0] - 1], place[1] - 1
        if not self._is_ascii:
            leading = self.source.text[start : start + width].encode()[:width]
            width = len(leading.decode(errors="ignore"))
        return start + width

    def of(self, place: Place) -> Position | None:
        return None if (offset := self.offset(place)) is None else self.source.position(offset)


def parse(source: Source, own_ops: Iterable[str]) -> ir.Module:
    """Parses and verifies in the current context. `own_ops` are candidates for a misspelt name."""
    places, module = _Places(source), None
    faults = trial.judge(source.text) if trial.judge else []
    if faults == []:
        module, faults = rehearsal.parse(source.text, ir.Context.current)
    if module is not None:
        _relocate(module, places)
        return module
    if not faults or _is_placeless(faults):
        raise _blame_an_op(source, faults)
    raise InputError([_diagnostic(fault, places, own_ops) for fault in faults])


def _is_placeless(faults: Faults) -> bool:
    """So is a fault in the body that MLIR gives a named linalg op."""
    return bool(faults and faults[0][0][1] is None)


def _blame_an_op(source: Source, faults: Faults) -> InputError:
    def is_faulty(text: str) -> bool:
        if trial.judge:
            found = trial.judge(text)
        else:
            _, found = rehearsal.parse(text, new_context(for_any_dialect=True))
        return _is_placeless(found) if faults else found is None

    cause = _shortened(faults[0][0][0]) if faults else "MLIR's parser crashed on it"
    if (culprit := find_culprit(source.text, is_faulty)) is None:
        hint = "look for a malformed attribute or type before the first op"
        return InputError.at("ir", f"this text is malformed: {cause}\n{hint}", 1, 1)
    name, offset = culprit
    return source.error(offset, f"this `{name}` is malformed: {cause}\n{hint_for(name)}")


def verify_as_input(op: ir.Operation) -> None:
    """For an op that reading has built or moved: what is wrong with it is the user's fault."""
    try:
        op.verify()
    except ir.MLIRError as error:
        fault = error.error_diagnostics[0]
        cause = _shortened(fault.message)
        if name := tag_of(op).written_name:
            cause = cause.replace(f"'{op.name}'", f"'{name}'")
        place = file_position(fault.location) or position(op)
        raise InputError.at("ir", f"{cause}\n{_hint(cause)}", *place) from None


def _relocate(module: ir.Module, places: _Places) -> None:
    """An op that the parser made up, such as the body of a named op, stands at the op before."""
    place = (1, 1)
    for count, op in enumerate(walk(module.operation)):
        place = places.of(place_of(op.location)) or place
        if count > limits().max_ops:
            message = f"the program has more ops than {limits().describe('max_ops')}"
            raise LimitError.at("ir", f"{message}\nsend its functions separately", *place)
        op.location = ir.Location.file("ir", *place)


def _diagnostic(fault: Fault, places: _Places, own_ops: Iterable[str]) -> Diagnostic:
    (message, location), *notes = fault
    source, offset = places.source, places.offset(location) or 0
    message, place = message.strip(), source.position(offset)
    if unknown := UNKNOWN_OP.search(message):
        return Diagnostic("ir", unknown_op_message(unknown[1], own_ops), *place)
    first_op = RESULTS_AND_OP.match(source.text, source.text.rfind("\n", 0, offset) + 1)
    written = first_op[1] if first_op else ""
    is_rewritten = written.partition(".")[0] in REWRITTEN_DIALECTS
    if written and not is_rewritten and written not in {*known_ops(), *own_ops}:
        return Diagnostic("ir", unknown_op_message(written, own_ops), *place)
    if "expected non-function type" in message:
        rest = source.text[offset:].partition("\n")[0]
        word = source.position(offset + len(rest) - len(rest.lstrip()))
        return Diagnostic("ir", unknown_type_message(rest.lstrip()), *word)
    if misfit := OPERAND_COUNT.match(message):
        cause = f"`{misfit[1]}` takes {misfit[2]} operands, not {misfit[3]}"
        place = source.position(max(source.text.rfind(misfit[1], 0, offset + 1), 0))
        return Diagnostic("ir", f"{cause}\nlist them in `ins(...)` and `outs(...)`", *place)
    lines = [_shortened(message)]
    for note, location in notes:
        if (noted := places.of(location)) and not note.startswith("see current operation"):
            lines.append(f"line {noted[0]}: {_shortened(note)}")
    return Diagnostic("ir", "\n".join([*lines, _hint(message)]), *place)


def _hint(message: str) -> str:
    return next((hint for cause, hint in HINTS.items() if cause in message), GENERAL_HINT)


def _shortened(message: str) -> str:
    return message if len(message) <= MAX_MESSAGE_LENGTH else message[:MAX_MESSAGE_LENGTH] + "..."


def unknown_op_message(name: str, own_ops: Iterable[str] = ()) -> str:
    choices = sorted({*known_ops(), *own_ops})
    prefixed = [choice for choice in choices if choice.partition(".")[2] == name]
    if close := prefixed or difflib.get_close_matches(name, choices, n=1, cutoff=0.8):
        hint = f"did you mean `{close[0]}`?"
    elif name.startswith("linalg."):
        hint = "write it as `linalg.generic`, or define it under `ops` in the strategy"
    else:
        hint = lowering_hint(name)
    return f"unknown op `{name}`\n{hint}"
