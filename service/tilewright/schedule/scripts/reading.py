"""From a script's text to MLIR's ops, each of which knows where the user wrote it."""

import re
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.text import extras, locations, parsing
from tilewright.frontends.text.characters import check_characters
from tilewright.frontends.text.literals import Literals, strip_comments
from tilewright.frontends.text.nesting import check_aliases, check_expressions, check_nesting
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.context import new_context
from tilewright.ir.edit import body, operations, symbol_name, walk
from tilewright.ir.tags import position
from tilewright.schedule.scripts.spellings import ANY, respell
from tilewright.schedule.scripts.support import lowers_to_llvm, why_refused
from tilewright.strategy.scripts import script_error
from tilewright.strategy.steps import Script

MAIN = "__transform_main"
NAMED, UNNAMED = "transform.named_sequence", "transform.sequence"
FORM = f"write `{NAMED} @{MAIN}(%root: {ANY}) {{...}}`"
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
        return ScriptOp(self.script, op.name, line or 1, column or 1)

    def sequence(self, name: str) -> ir.Operation | None:
        return next((op for op in _sequences(self.module) if symbol_name(op) == name), None)


def parse_script(script: Script) -> ParsedScript:
    """In a context of its own. Refuses what may not run."""
    try:
        with new_context(), ir.Location.unknown():
            module = _parse(script.text)
            entry = _entry(module)
    except InputError as error:
        fault = error.diagnostics[0]
        message = fault.message
        if unknown := UNKNOWN_OP.match(message):
            hint = "it is no op of MLIR 22 for linalg, loops, tensors, memrefs or vectors"
            message = f"`{unknown[1]}` is not supported\n{hint}"
        place = fault.line or 1, fault.column or 1
        raise script_error(script, message, *place, type(error)) from None
    ops = operations(body(entry))[:-1]
    if [op.name for op in ops] == [UNNAMED]:
        ops = operations(body(ops[0]))[:-1]
    end = next((n for n, op in enumerate(ops) if lowers_to_llvm(op)), len(ops))
    parsed = ParsedScript(script, module, entry, ops[:end], next(iter(ops[end:]), None))
    left_out = {position(inner) for op in ops[end:] for inner in walk(op)}
    for op in walk(module.operation):
        if position(op) not in left_out and (reason := why_refused(op)):
            raise parsed.source_of(op).error(reason)
    return parsed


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
        _wrap(source)
    elif f'"{NAMED}"' not in literals.restored(source.text):
        raise InputError.at("strategy", f"this MLIR holds no transform script\n{FORM}")
    literals.restore()
    context = ir.Context.current
    context.get_dialect_descriptor("transform")
    names = set(re.findall(r"transform\.[\w.]+", source.text))
    return parsing.parse(source, list(filter(context.is_registered_operation, names)))


def _wrap(source: Source) -> None:
    """Puts the sequences into a module, and one without a name into the entry point."""
    spans = extras.script_spans(source)
    edits = [
        Edit(spans[0][0], spans[0][0], "module attributes {transform.with_named_sequence} {"),
        Edit(spans[-1][1], spans[-1][1], "}"),
    ]
    for start, end in spans:
        if source.text.startswith(UNNAMED, start):
            head = f"{NAMED} @{MAIN}(%script.root: {ANY} {{transform.consumed}}) {{"
            edits.append(
                Edit(start, start + len(UNNAMED), f"{head} {UNNAMED} %script.root : {ANY}")
            )
            edits.append(Edit(end, end, " transform.yield }"))
    source.apply(edits)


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
