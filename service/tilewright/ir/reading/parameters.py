"""`${NAME}` in the IR's text."""

import re
from collections.abc import Mapping

from tilewright.errors import suggestion
from tilewright.ir.reading.source import Source

PARAMETER = re.compile(r"\$\{(?:(\w+)\})?")
# A value can never add syntax.
WORD_OR_NUMBER = re.compile(r"[\w.+-]+", re.ASCII)


def substitute_parameters(source: Source, params: Mapping[str, object]) -> set[str]:
    """Returns the names that the text uses."""
    used = set()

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
        used.add(name)
        return text

    source.substitute(PARAMETER, value_of)
    return used


def _spelling(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and "." not in repr(value):
        return repr(value).replace("e", ".0e")  # MLIR reads 1.0e-05, but not 1e-05.
    return str(value)


def _missing(name: str, params: Mapping[str, object]) -> str:
    hint = f"give it in `params`, or as `-p {name}=64` on the command line"
    close = suggestion(name, params)
    return f"parameter `{name}` has no value\n{hint}" + (f"; {close}" if "?" in close else "")
