"""Line ends, and characters that an editor or a web page leaves in a program."""

import re
import unicodedata

from tilewright.ir.reading.source import Source

FOREIGN = re.compile(r"[^\t\n -~]")


def normalized(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # JSON can carry half of a surrogate pair, which UTF-8 cannot.
    return text if text.isascii() else text.encode(errors="replace").decode()


def check_characters(source: Source) -> None:
    """In code whose comments and literals are hidden."""
    if found := FOREIGN.search(source.text):
        name = unicodedata.name(found[0], "a control character").lower()
        hint = "save the file as UTF-8" if found[0] == "\0" else "retype it in ASCII, or delete it"
        cause = f"U+{ord(found[0]):04X} ({name}) may stand only in a comment or a string"
        raise source.error(found.start(), f"{cause}\n{hint}")
