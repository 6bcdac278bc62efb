"""`${NAME}` in the IR's text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tilewright.errors import Diagnostic, InputError, suggestion
from tilewright.frontends.text.source import Source

PARAMETER = re.compile(r"\$\{(?:(\w+)\})?")
# A value can never add syntax.
WORD_OR_NUMBER = re.compile(r"[\w.+-]+", re.ASCII)
SIZES = re.compile(r"\d+(x\d+)*")
SHAPE_SO_FAR = re.compile(r"\b(memref|tensor|vector)<((\d+|\?|\$\{\w+\})x)*\Z")
LONGEST_SHAPE = 200
REST_OF_LINE = re.compile(r".*\s*")
MOST_NAMED = 8


@dataclass(frozen=True)
class Use:
    """A parameter's value, and where in the user's text it was put."""

    name: str
    text: str
    line: int
    # MLIR reports some faults at the token that follows, which may start a later line.
    next_line_start: tuple[int, int]


def substitute_parameters(source: Source, params: Mapping[str, object]) -> list[Use]:
    uses: list[Use] = []

    def next_line_start(line: int, offset: int) -> tuple[int, int]:
        if uses and uses[-1].line == line:
            return uses[-1].next_line_start
        rest = REST_OF_LINE.match(source.text, offset)
        return source.position(rest.end() if rest else offset)

    def value_of(found: re.Match[str]) -> str:
        name = found[1]
        if name is None:
            raise source.error(found.start(), "malformed parameter\nwrite it as `${NAME}`")
        if name not in params:
            raise source.error(found.start(), _missing(name, params))
        text = _spelling(params[name])
        if not WORD_OR_NUMBER.fullmatch(text):
            message = f"parameter `{name}` is `{text}`\ngive a number, a boolean or one word"
            raise source.error(found.start(), message)
        if _is_size(found) and not SIZES.fullmatch(text):
            raise source.error(found.start(), _no_size(name, params[name]))
        line, _ = source.position(found.start())
        uses.append(Use(name, text, line, next_line_start(line, found.end())))
        return text

    source.substitute(PARAMETER, value_of)
    return uses


def blame_parameters(error: InputError, uses: Sequence[Use]) -> InputError:
    """The user's line shows only the names, so a fault on it gets their values."""

    def with_values(fault: Diagnostic) -> Diagnostic:
        place = (fault.line, fault.column)
        near = [use for use in uses if use.line == fault.line or use.next_line_start == place]
        values = list(dict.fromkeys(f"`{use.name}` is `{use.text}`" for use in near))
        if fault.source != "ir" or not values:
            return fault
        return replace(fault, message=f"{fault.message}\nhere {', '.join(values[:MOST_NAMED])}")

    return type(error)(map(with_values, error.diagnostics))


def _is_size(found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - LONGEST_SHAPE) : found.start()]
    return found.string.startswith("x", found.end()) and bool(SHAPE_SO_FAR.search(before))


def _no_size(name: str, value: object) -> str:
    hint = "give a whole number from 0, in digits"
    if isinstance(value, float) and value.is_integer() and value >= 0:
        hint = f"write it as the whole number `{value:.0f}`"
    return f"parameter `{name}` is `{_spelling(value)}`, and here it is a size\n{hint}"


def _spelling(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and "." not in repr(value):
        return repr(value).replace("e", ".0e")  # MLIR reads 1.0e-05, but not 1e-05.
    return str(value)


def _missing(name: str, params: Mapping[str, object]) -> str:
    hint = f"give it a value in `params` (`-p {name}=64`)"
    close = suggestion(name, params)
    return f"parameter `{name}` has no value\n{hint}" + (f"; {close}" if "?" in close else "")
