"""Takes comments, strings and tensor literals out of the text, so that rewrites see only code."""

import re

from tilewright.frontends.text.float_lists import as_hex
from tilewright.frontends.text.source import Source

# Megabytes of weights: this form scans ten times as fast as that of any string.
HEX_DATA = r'"0x[0-9A-Fa-f]{8}[^"]*(?<!\\)"'
# An unterminated string ends with its line, which keeps the scan linear. MLIR reports it later.
STRING = rf'{HEX_DATA}|"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
COMMENT_OR_STRING = re.compile(rf"//[^\n]*|{STRING}")
TENSOR = re.compile(r'dense<\s*\[[^<>"]*>')
PLACEHOLDER = re.compile(r'"(\d+)"')
ESCAPE = re.compile(rb"\\(?:([0-9A-Fa-f]{2})|(.))")


def strip_comments(source: Source) -> None:
    source.substitute(
        COMMENT_OR_STRING, lambda found: None if source.text[found.start()] == '"' else ""
    )


class Literals:
    """Replaces each string, and then each tensor, by its number in quotes, until `restore`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._texts: list[str] = []
        source.substitute(re.compile(STRING), lambda found: self.hide(found[0]))

    def hide_tensors(self) -> None:
        self._source.substitute(TENSOR, lambda found: self.hide(as_hex(found) or found[0]))

    def hide(self, text: str) -> str:
        self._texts.append(text)
        return f'"{len(self._texts) - 1}"'

    def quote(self, text: str) -> str:
        """The placeholder of a new string."""
        return self.hide(f'"{text}"')

    def text_of(self, placeholder: str) -> str:
        return self._texts[int(placeholder.strip('"'))]

    def value_of(self, placeholder: str) -> str:
        """A string without its quotes and escapes."""
        written = self.text_of(placeholder).removeprefix('"').removesuffix('"').encode()
        return ESCAPE.sub(_unescaped, written).decode(errors="replace")

    def restored(self, part: str) -> str:
        return PLACEHOLDER.sub(lambda found: self.text_of(found[0]), part)

    def restore(self) -> None:
        self._source.substitute(PLACEHOLDER, lambda found: self.text_of(found[0]))


def _unescaped(found: re.Match[bytes]) -> bytes:
    if found[1]:
        return bytes.fromhex(found[1].decode())
    return {b"n": b"\n", b"t": b"\t"}.get(found[2], found[2])
