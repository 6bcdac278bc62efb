"""Reads a user's files, and names the one that is at fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from tilewright.errors import InputError, LimitError
from tilewright.settings import limits, passed_limit


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError.at("request", f"cannot read {path}: {error.strerror}") from None


def read_file(path: Path) -> str:
    with opened(path) as stream:
        data = stream.read(limits().max_body_bytes + 1)
    if limit := passed_limit("max_body_bytes", len(data)):
        raise LimitError.at("request", f"{path} has more bytes than {limit}")
    return decoded(data, str(path))


def decoded(data: bytes, subject: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"line {line} of {subject} is not UTF-8 text\nsave it as UTF-8"
        raise InputError.at("request", message) from None
