"""From a script's text to MLIR's ops, each of which knows where the user wrote it."""

import re
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.text import extras, locations, parsing
from tilewright.frontends.text.characters import check_characters
from tilewright.frontends.text.literals import Literals, strip_comments
from tilewright.frontends.text.nesting import check_aliases, check_expressions, check_nesting
from tilewright.frontends.text.scanner import split_at_commas
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.context import new_context
from tilewright.ir.edit import body, operations, symbol_name, walk
from tilewright.ir.tags import position
from tilewright.schedule.scripts.extensions.stand_ins import (
    name_in_script,
    replace_by_includes,
    why_malformed,
)
from tilewright.schedule.scripts.spellings import ANY, BACK_END_PATTERN, respell
from tilewright.schedule.scripts.support import UNKNOWN, lowers_to_llvm, why_refused
from tilewright.strategy.scripts import COMMENT, script_error
from tilewright.strategy.steps import Script

MAIN = "__transform_main"
NAMED, UNNAMED = "transform.named_sequence", "transform.sequence"
FORM = f"write `{NAMED} @{MAIN}(%root: {ANY}) {{...}}`"
# Neither a type nor an attribute.
OP_NAME = re.compile(r"(?<![!#\w.])transform(?:_ext)?\.(?!readonly|consume|with_named)[\w.]+")
BLOCK_ARGUMENTS = re.compile(r"\^\w+\s*\(([^()]+)\)")
GENERIC_OP = re.compile(r'"(\w+\.[\w.]+)"\s*\(')
UNKNOWN_OP = re.compile(r"unknown op `([^`]+)`")


@dataclass(frozen=True)
class ScriptOp:
    script: Script
    name: str
    line: int
    column: int

    def error(self, message: str, kind: type[InputError] = InputError) -> InputError:
        return script_error(self.script, f"`{self.name}` {message}", self.line, self.column, kind)


@dataclass(frozen=True)
class ParsedScript:
    script: Script
    module: ir.Module
    entry: ir.Operation
    # The ops that run one after the other. From `handover` on, they only lower to LLVM.
    ops: list[ir.Operation]
    handover: ir.Operation | None

    def source_of(self, op: ir.Operation) -> ScriptOp:
        line, column = position(op)
        return ScriptOp(self.script, name_in_script(op), line or 1, column or 1)

    def patterns_left_out(self) -> list[tuple[int, str]]:
        """Their lines and their names."""
        lines = enumerate(COMMENT.sub("", self.script.text).split("\n"), 1)
        return [(n, name) for n, line in lines for name in BACK_END_PATTERN.findall(line)]

    def sequence(self, name: str) -> ir.Operation | None:
        return next((op for op in _sequences(self.module) if symbol_name(op) == name), None)


def parse_script(script: Script) -> ParsedScript:
    """In a context of its own. Refuses what may not run."""
    try:
        with new_context(for_any_dialect=True), ir.Location.unknown():
            module = _parse(script.text)
            entry = _entry(module)
    except InputError as error:
        fault = error.diagnostics[0]
        message, place = fault.message, (fault.line or 1, fault.column or 1)
        if unknown := UNKNOWN_OP.match(message):
            message = f"`{unknown[1]}` {UNKNOWN}"
        elif name := _op_at(script.text, *place):
            message = f"`{name}` cannot be read: {message}"
        raise script_error(script, message, *place, type(error)) from None
    ops = operations(body(entry))[:-1]
    if [op.name for op in ops] == [UNNAMED]:
        ops = operations(body(ops[0]))[:-1]
    end = next((n for n, op in enumerate(ops) if lowers_to_llvm(op)), len(ops))
    parsed = ParsedScript(script, module, entry, ops[:end], next(iter(ops[end:]), None))
    left_out = {position(inner) for op in ops[end:] for inner in walk(op)}
    for op in walk(module.operation):
        if position(op) not in left_out and (reason := why_refused(op) or why_malformed(op)):
            raise parsed.source_of(op).error(reason)
    return parsed


def _op_at(text: str, line: int, column: int) -> str | None:
    """The last one that starts before the place, or right at it."""
    lines = COMMENT.sub("", text).split("\n")
    end = sum(len(it) + 1 for it in lines[: line - 1]) + column
    names = [found[0] for found in OP_NAME.finditer("\n".join(lines)) if found.start() < end]
    return names[-1] if names else None


def _parse(text: str) -> ir.Module:
    source = Source(text)
    strip_comments(source)
    if parts := extras.take_script_text(source, Literals(source)):
        text = extras.in_place(parts)
    source = Source(text)
    strip_comments(source)
    literals = Literals(source)
    for check in (check_nesting, check_characters, check_expressions, check_aliases):
        check(source)
    locations.take(source, literals)
    respell(source)
    if parts:
        _wrap(source, replace_by_includes(source, literals))
    elif f'"{NAMED}"' not in literals.restored(source.text):
        raise InputError.at("strategy", f"this MLIR holds no transform script\n{FORM}")
    literals.restore()
    context = ir.Context.current
    context.get_dialect_descriptor("transform")
    for found in GENERIC_OP.finditer(source.text):
        if not context.is_registered_operation(found[1]):
            raise source.error(found.start(), f"unknown op `{found[1]}`")
    names = set(re.findall(r"transform\.[\w.]+", source.text))
    return parsing.parse(source, list(filter(context.is_registered_operation, names)))


def _wrap(source: Source, declarations: str) -> None:
    """Puts the sequences into a module, and one without a name into the entry point."""
    spans = extras.script_spans(source)
    edits = [
        Edit(spans[0][0], spans[0][0], "module attributes {transform.with_named_sequence} {"),
        Edit(spans[-1][1], spans[-1][1], f"{declarations} }}"),
    ]
    for start, end in spans:
        if source.text.startswith(UNNAMED, start):
            head = _entry_around(source.text[start:end])
            edits.append(Edit(start, start + len(UNNAMED), head))
            edits.append(Edit(end, end, " transform.yield }"))
    source.apply(edits)


def _entry_around(sequence: str) -> str:
    """The start of a named sequence that hands its arguments on to this one."""
    block = BLOCK_ARGUMENTS.search(sequence)
    types = [it.partition(":")[2] for it in split_at_commas(block[1])] if block else [ANY]
    names = [f"%script.{number}" for number in range(len(types))]
    pairs = zip(names, types, strict=True)
    arguments = ", ".join(f"{name}: {type_} {{transform.consumed}}" for name, type_ in pairs)
    return f"{NAMED} @{MAIN}({arguments}) {{ {UNNAMED} {', '.join(names)} : {', '.join(types)}"


def _sequences(module: ir.Module) -> list[ir.Operation]:
    return [op for op in walk(module.operation) if op.name == NAMED and len(op.regions[0].blocks)]


def _entry(module: ir.Module) -> ir.Operation:
    """`__transform_main`, or else the only sequence that no other one uses."""
    sequences = {symbol_name(op): op for op in _sequences(module)}
    used = re.findall(r"@([\w$.]+)", str(module.operation.get_asm(print_generic_op_form=True)))
    roots = [MAIN] if MAIN in sequences else [name for name in sequences if name not in used]
    if len(roots) != 1 or not len(body(sequences[roots[0]]).arguments):
        raise InputError.at("strategy", f"the script has no entry point\n{FORM}")
    return sequences[roots[0]]
