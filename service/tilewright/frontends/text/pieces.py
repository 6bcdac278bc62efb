"""A file of several programs, split by `// -----`, as MLIR's tests are written."""

import itertools
import re
from collections.abc import Mapping

from tilewright.errors import InputError
from tilewright.frontends.text.source import Edit, Source

PARAMETER = "piece"
SEPARATOR = re.compile(r"^[ \t]*// ?-----+[ \t]*$", re.MULTILINE)
DEFINITION = re.compile(
    r"^[ \t]*(?:(?:func\.func|memref\.global)\b[^@\n]*@([\w.$-]+)|([#!][\w.$-]+)\s*=)", re.MULTILINE
)
MOST_LISTED = 8


def choose(source: Source, params: Mapping[str, object], entry: str | None) -> set[str]:
    """Leaves the piece that is asked for, or all if they fit together. Returns the used params."""
    if not (separators := list(SEPARATOR.finditer(source.text))):
        return set()
    edges = [0, *(found.start() for found in separators), len(source.text)]
    spans = list(itertools.pairwise(edges))
    names = [{it[1] or it[2] for it in DEFINITION.finditer(source.text, *span)} for span in spans]
    is_asked = PARAMETER in params and f"${{{PARAMETER}}}" not in source.text
    if is_asked:
        number = params[PARAMETER]
        if type(number) is not int or not 1 <= number <= len(spans):
            cause = f"parameter `{PARAMETER}` is `{number}`, and the file has {len(spans)} pieces"
            raise InputError.at("request", f"{cause}\ngive a number from 1 to {len(spans)}")
    elif sum(map(len, names)) == len(set().union(*names)):
        return set()
    else:
        holders = [n for n, own in enumerate(names, 1) if (entry or "").removeprefix("@") in own]
        if len(holders) != 1:
            raise _clash(source, spans, names)
        number = holders[0]
    start, end = spans[number - 1]
    source.apply([Edit(0, start, ""), Edit(end, len(source.text), "")])
    return {PARAMETER} if is_asked else set()


def _clash(source: Source, spans: list[tuple[int, int]], names: list[set[str]]) -> InputError:
    second = next(n for n, own in enumerate(names) if own & set().union(*names[:n]))
    name = min(names[second] & set().union(*names[:second]))
    lines = [f"the file has {len(spans)} pieces split by `// -----`, and several define `{name}`"]
    for number, (span, own) in enumerate(zip(spans[:MOST_LISTED], names, strict=False), 1):
        symbols = ", ".join(sorted(f"@{it}" for it in own if it[0] not in "#!")) or "no function"
        lines.append(f"piece {number}, from line {source.position(span[0])[0]}: {symbols}")
    by_number = f"its number, as `{PARAMETER}` in `params` (`-p {PARAMETER}=1`)"
    lines.append(f"choose one by {by_number}, or by a name of its own, as `entry`")
    return source.error(spans[second][0], "\n".join(lines))
