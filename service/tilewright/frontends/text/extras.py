"""What files carry besides the program: transform scripts."""

import re

from iree.compiler import ir

from tilewright.frontends.text.scanner import WORD_START, Scanner
from tilewright.frontends.text.source import Edit, Source
from tilewright.ir.edit import erase, operations, users, walk
from tilewright.ir.tags import position

SCRIPT = re.compile(rf"{WORD_START}transform\.(?:named_sequence|sequence|with_pdl_patterns)\b")
SCRIPT_HEAD = re.compile(r"[^({]*")


def drop_script_text(source: Source) -> list[int]:
    """Cuts scripts before parsing, as they may use ops that we lack. Returns their lines."""
    edits = []
    offset = 0
    while found := SCRIPT.search(source.text, offset):
        offset = _end_of_script(Scanner(source, found.end(), f"{found[0]} ... {{...}}"))
        edits.append(Edit(found.start(), offset, ""))
    lines = [source.position(edit.start)[0] for edit in edits]
    source.apply(edits)
    return lines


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


def drop_script_ops(module: ir.Operation) -> list[int]:
    """Erases scripts in the generic form, and merges what remains into one module."""
    lines = []
    for op in operations(module.regions[0].blocks[0]):
        if op.name.startswith("transform."):
            if any(users(result) for result in op.results):
                continue
            lines.append(position(op)[0] or 1)
            erase(op)
        elif op.name == "builtin.module":
            lines += drop_script_ops(op)
            for inner in operations(op.regions[0].blocks[0]):
                inner.move_before(op)
            erase(op)
    if "transform.with_named_sequence" in module.attributes:
        del module.attributes["transform.with_named_sequence"]
    return lines


def drop_tensor_deallocations(module: ir.Module) -> None:
    """A tensor's buffer is freed after its last use anyway."""
    for op in [op for op in walk(module.operation) if op.name == "bufferization.dealloc_tensor"]:
        erase(op)
