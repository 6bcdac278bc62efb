"""What files carry besides the program: transform scripts."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from iree.compiler import ir

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.scanner import BRACKET, DEPTH_CHANGE, WORD_START, Scanner
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.edit import erase, operations, users, walk
from tilewright.ir.tags import position

SCRIPT = re.compile(rf"{WORD_START}transform\.(?:named_sequence|sequence|with_pdl_patterns)\b")
SCRIPT_HEAD = re.compile(r"[^({]*")
ALIAS = re.compile(r"[#!][\w.$]+")
ALIAS_DEFINITION = re.compile(rf"^[ \t]*({ALIAS.pattern})\s*=\s*", re.MULTILINE)
BRACKET_OR_NEWLINE = re.compile(rf"{BRACKET.pattern}|\n")


class Part(NamedTuple):
    """An op of a script or an alias that it uses, and its place in the user's text."""

    line: int
    column: int
    text: str


def script_spans(source: Source) -> list[tuple[int, int]]:
    spans = []
    offset = 0
    while found := SCRIPT.search(source.text, offset):
        offset = _end_of_script(Scanner(source, found.end(), f"{found[0]} ... {{...}}"))
        spans.append((found.start(), offset))
    return spans


def take_script_text(source: Source, literals: Literals) -> list[Part]:
    """Cuts scripts before parsing, as they may use ops that the program may not."""
    spans = script_spans(source)
    parts = [
        Part(*source.position(start), literals.restored(source.text[start:end]))
        for start, end in _with_aliases(source, list(spans))
    ]
    source.apply(Edit(*span, "") for span in spans)
    return parts


def in_place(parts: Iterable[Part]) -> str:
    """A text in which each part has the line and the column that it had."""
    text = ""
    for line, column, part in sorted(parts):
        text += "\n" * (line - 1 - text.count("\n"))
        text += " " * (column - len(text) + text.rfind("\n")) + part
    return text and f"{text}\n"


def _with_aliases(source: Source, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    definitions = {it[1]: it for it in ALIAS_DEFINITION.finditer(source.text)} if spans else {}
    for span in spans:  # It grows.
        for name in ALIAS.findall(source.text, *span):
            if found := definitions.pop(name, None):
                spans.append((found.start(1), _end_of_alias(source.text, found.end())))
    return spans


def _end_of_alias(text: str, start: int) -> int:
    depth = 0
    for token in BRACKET_OR_NEWLINE.finditer(text, start):
        depth += DEPTH_CHANGE.get(token[0], 0)
        if token[0] == "\n" and depth <= 0:
            return token.start()
    return len(text)


def _end_of_script(scanner: Scanner) -> int:
    while True:
        head = SCRIPT_HEAD.match(scanner.source.text, scanner.offset)
        assert head is not None
        scanner.offset = head.end()
        if scanner.at("("):
            scanner.group("(")
            continue
        scanner.group("{")
        if not head[0].rstrip().endswith("attributes"):
            return scanner.offset


def take_script_ops(module: ir.Operation) -> list[Part]:
    """Erases scripts in the generic form, and merges what remains into one module."""
    parts = []
    for op in operations(module.regions[0].blocks[0]):
        if op.name.startswith("transform."):
            if any(users(result) for result in op.results):
                continue
            parts.append(Part(position(op)[0] or 1, 1, str(op.get_asm(use_local_scope=True))))
            erase(op)
        elif op.name == "builtin.module":
            parts += take_script_ops(op)
            for inner in operations(op.regions[0].blocks[0]):
                inner.move_before(op)
            erase(op)
    if "transform.with_named_sequence" in module.attributes:
        del module.attributes["transform.with_named_sequence"]
    return parts


def drop_tensor_deallocations(module: ir.Module) -> None:
    """A tensor's buffer is freed after its last use anyway."""
    for op in [op for op in walk(module.operation) if op.name == "bufferization.dealloc_tensor"]:
        erase(op)
