"""Line ends, and characters that an editor or a web page leaves in a program."""

import re
import unicodedata

from tilewright.errors import InputError
from tilewright.frontends.text.source import Source

FOREIGN = re.compile(r"[^\t\n -~]")
LONGEST_PATH = 4096
TELLING_LENGTH = 4096
FENCE = re.compile(r"^[ \t]*(```|~~~)", re.MULTILINE)
# One line without a bracket holds no program. With a slash or a suffix, it is a path.
PATH = re.compile(r"(?!//)(?=.*([/\\]|\.(mlir|mlirbc|ir|txt)\Z))[^\n{<\"=]+", re.IGNORECASE)


def normalized(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    # JSON can carry half of a surrogate pair, which UTF-8 cannot.
    return text if text.isascii() else text.encode(errors="replace").decode()


def check_is_no_path(text: str) -> None:
    if len(text) <= LONGEST_PATH and PATH.fullmatch(text.strip()):
        hint = "for a file: with curl, write `-F ir=@FILE`; in Python, pass a `Path`"
        raise InputError.at("ir", f"this is a file's name, and not a program's text\n{hint}", 1, 1)


def check_is_text(start: str | bytes) -> None:
    """From its beginning alone, since each pass over a large file takes seconds."""
    head = start[:TELLING_LENGTH]
    if head and not head.strip(b"\0" if isinstance(head, bytes) else "\0"):  # type: ignore[arg-type]
        cause = "the program starts with nothing but zero bytes"
        raise InputError.at("ir", f"{cause}\ndownload or save it again")


def check_characters(source: Source) -> None:
    """In code whose comments and literals are hidden."""
    if found := FENCE.search(source.text):
        message = "this is a Markdown fence\nremove its lines, and any text around the program"
        raise source.error(found.start(1), message)
    if found := FOREIGN.search(source.text):
        name = unicodedata.name(found[0], "a control character").lower()
        hint = "save the file as UTF-8" if found[0] == "\0" else "retype it in ASCII, or delete it"
        cause = f"U+{ord(found[0]):04X} ({name}) may stand only in a comment or a string"
        raise source.error(found.start(), f"{cause}\n{hint}")
