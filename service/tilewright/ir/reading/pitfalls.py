"""Mistakes on which MLIR's parser crashes, or reports no place. They are caught in the text."""

import re

from tilewright.ir.reading.scanner import WORD_START, Aliases, Scanner
from tilewright.ir.reading.source import Source

NUMBERS = r"\[\s*(?:-?\d{1,9}\s*(?:,\s*-?\d{1,9}\s*)*)?\]"
# Each pattern's group marks the place.
MISTAKES = {
    rf"(?:[^\s{{,]\s+|\))(permutation|dimensions)\s*=(?!\s*{NUMBERS})": (
        "this is no list of dimensions\nwrite it as in `[1, 0]`"
    ),
    r"(indexing_maps)\s*=\s*\[\s*\]": "`indexing_maps` is empty\ngive one map for each operand",
    r'(iterator_types)\s*=\s*\[(?:[^\]]{0,2000}?,)??\s*[^\s"#\]]': (
        '`iterator_types` holds something else than kinds of loops\nwrite "parallel" or "reduction"'
    ),
    r"(tensor\.concat)\s+dim\s*\(\s*-": "the dimension is negative\ncount from 0",
    r"\b(floordiv|ceildiv|mod)\s+(?:0+\b|-\s*\d)": (
        "the divisor is not positive\ndivide by a positive number"
    ),
    r"\b(step)\s+0+\b": "the step is 0\nstep by a positive number",
}
TYPED_OP = re.compile(
    r"linalg\.(?:(map|reduce)\s*\{\s*[\w.]+\s*\}|(select|powf)\b"
    r"|elementwise\s+kind\s*=\s*#linalg\.elementwise_kind\s*<\s*(\w+)\s*>)"
)
BEFORE_OPERANDS = re.compile(r"\s*(?:indexing_maps\s*=)?")
FOR_ANY_NUMBERS = ("add", "sub", "mul", "div", "max_signed", "min_signed")
FOR_INTEGERS = ("div_unsigned", "max_unsigned", "min_unsigned")
FLOAT, INTEGER = r"b?f\d\w*", r"[su]?i(?!1\b)\d+"


def check_pitfalls(source: Source) -> None:
    """In code whose literals are hidden."""
    for pattern, message in MISTAKES.items():
        if found := re.search(pattern, source.text):
            raise source.error(found.start(1), message)
    aliases = Aliases(source)
    for found in TYPED_OP.finditer(source.text):
        if not re.compile(WORD_START).match(source.text, found.start()):
            continue
        name = found[0].split()[0].partition("{")[0]
        scanner = Scanner(source, found.end(), f"{name} ... ins(...) outs(...)")
        if not found[1]:
            scanner.match(BEFORE_OPERANDS, "operands")
            scanner.optional_group("[")
        scanner.optional_group("{")
        types = [*scanner.operands("ins")[1], *scanner.operands("outs")[1]]
        if not types or any(aliases.kind(type_) not in ("memref", "tensor") for type_ in types):
            message = f"`{name}` takes memrefs or tensors\nthe form is `{scanner.form}`"
            raise source.error(found.start(), message)
        function = found[2] or found[3]
        if function and (fault := _type_fault(function, list(map(aliases.element, types)))):
            raise source.error(found.start(), f"`{name}`: {fault}\ncast the operands first")


def _type_fault(function: str, elements: list[str]) -> str | None:
    if function == "select":
        fits = elements[0] == "i1" and len(set(elements[1:])) == 1
        return None if fits else "`select` takes i1, then operands of one element type"
    if len(set(elements)) > 1:
        return f"`{function}` takes operands of one element type"
    pattern = INTEGER if function in FOR_INTEGERS else FLOAT
    if function in FOR_ANY_NUMBERS:
        pattern = f"{FLOAT}|{INTEGER}" + ("" if function in ("sub", "div") else "|i1")
    return None if re.fullmatch(pattern, elements[0]) else f"`{function}` cannot take {elements[0]}"
