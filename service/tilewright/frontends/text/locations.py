"""`loc(...)` says where an op came from. It leaves the text, so that errors point into the text."""

import bisect
import re
from collections.abc import Iterator, Mapping

from iree.compiler import ir

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.scanner import WORD_START, Scanner
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.edit import walk
from tilewright.ir.structured import is_structured
from tilewright.ir.tags import position

# After `=`, a location is an alias or an attribute, which places nothing by itself.
LOCATION = re.compile(rf"(?:(?P<alias>#[\w.$-]+)\s*)?(?P<value>=\s*)?{WORD_START}loc\s*(?=\()")
STRUCTURE = re.compile(r"[{}\n]")
# What a location starts with: an alias, or a name, which is a file's if a line follows.
FIRST_PART = re.compile(r'(?P<alias>#[\w.$-]+)|(?P<name>"\d+")(?P<line>:\d+)?')


def take(source: Source, literals: Literals) -> dict[int, str]:
    """Returns the locations' names, by the line on which each one's statement starts."""
    aliases: dict[str, str] = {}
    edits = []
    offset = 0
    while found := LOCATION.search(source.text, offset):
        scanner = Scanner(source, found.end(), 'loc("file":line:column)')
        scanner.group("(")
        offset = scanner.offset
        if not found["value"]:
            edits.append(Edit(found.end("alias") if found["alias"] else found.start(), offset, ""))
        elif found["alias"]:
            aliases[found["alias"]] = source.text[found.end() : offset]
    names = {
        source.position(start)[0]: name
        for start, edit in zip(_statement_starts(source.text, edits), edits, strict=True)
        if (name := _name(source.text[edit.start : edit.end], aliases, literals))
    }
    source.apply(edits)
    return names


def by_op(module: ir.Module, names: Mapping[int, str]) -> dict[int, str]:
    """A statement that was broken into lines belongs to the op that starts it.

    The body of a linalg op has that op's source.
    """
    if not names:
        return {}
    ops = walk(module.operation)
    lines = sorted({position(op)[0] or 1 for op in ops})
    found = {lines[max(bisect.bisect(lines, line) - 1, 0)]: name for line, name in names.items()}
    for op in filter(is_structured, ops):
        if name := found.get(position(op)[0] or 1):
            for inner in walk(op):
                found.setdefault(position(inner)[0] or 1, name)
    return found


def _statement_starts(text: str, edits: list[Edit]) -> Iterator[int]:
    """A location follows its op's regions, so the op starts on the line that opened them."""
    start, done, opened = 0, 0, []
    for edit in edits:
        for found in STRUCTURE.finditer(text, done, edit.start):
            if found[0] == "\n":
                start = found.end()
            elif found[0] == "{":
                opened.append(start)
            elif opened:
                start = opened.pop()
        done = edit.end
        yield start


def _name(location: str, aliases: Mapping[str, str], literals: Literals) -> str | None:
    seen = set()
    while (found := FIRST_PART.search(location)) and found["alias"] not in seen:
        if found["name"]:
            return literals.value_of(found["name"]) + (found["line"] or "")
        seen.add(found["alias"])
        location = aliases.get(found["alias"], "")
    return None
