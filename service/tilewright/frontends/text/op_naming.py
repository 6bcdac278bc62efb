"""Names each op as the text does: by its result, its `loc` or its loop index."""

import re
from collections.abc import Mapping

from iree.compiler import ir

from tilewright.ir.edit import body, functions
from tilewright.ir.naming import nameable_ops, unique_names
from tilewright.ir.tags import Origin, position, retag, set_origin

VALUE = r"%([\w$.-]+)"
RESULTS = re.compile(rf"{VALUE}(?::\d+)?(?:\s*,\s*%[\w$.:-]+)*\s*=\s*$")
LOOP_INDEX = re.compile(rf"\w+\.for\s+(?:unsigned\s+)?{VALUE}")
FILE_AND_LINE = re.compile(r".*:\d+")
# No more of a line is searched, since one line can hold a whole program.
REACH = 300


def name_ops(module: ir.Module, text: str, sources: Mapping[int, str]) -> None:
    """`sources` holds the name in each `loc`, by its op's line."""
    lines = text.split("\n")
    for function in functions(module):
        wanted = {op: _written_names(op, lines, sources) for op in nameable_ops(function)}
        for op, names in unique_names(wanted).items():
            set_origin(op, Origin(op.name, tuple(names), position(op)[0]))
        retag(function, argument_names=_argument_names(function, lines))


def _written_names(op: ir.Operation, lines: list[str], sources: Mapping[int, str]) -> list[str]:
    """Words go before numbers, which a printer made up."""
    line, column = position(op)
    if line is None or column is None or line > len(lines):
        return []
    text, start = lines[line - 1], column - 1
    ahead = text[max(start - REACH, 0) : start]
    if not ahead.strip() and line > 1:
        ahead = lines[line - 2][-REACH:].partition("//")[0]
    names = [found[1] for found in (RESULTS.search(ahead), LOOP_INDEX.match(text, start)) if found]
    if (source := sources.get(line)) and not FILE_AND_LINE.fullmatch(source):
        names.append(re.sub(r"[^\w$./:#@+-]", "_", source[-REACH:]))
    return sorted(names, key=str.isdigit)


def _argument_names(function: ir.Operation, lines: list[str]) -> tuple[str, ...]:
    """The first values that the text names from the function on."""
    (line, column), count = position(function), len(body(function).arguments)
    following = lines[(line or 1) - 1 :][: 2 * count + 2]
    text = "\n".join(each.partition("//")[0] for each in following)[(column or 1) - 1 :]
    found = (it[1] for it in re.finditer(rf"{VALUE}\s*:", text))
    names = tuple(name for name, _ in zip(found, range(count), strict=False))
    return names if len(names) == count else ()
