"""Reads a user's text file: a strategy, a program or a suite."""

from pathlib import Path

from tilewright.errors import InputError, LimitError
from tilewright.settings import limits, passed_limit


def read_file(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(limits().max_body_bytes + 1)
    except OSError as error:
        raise InputError.at("request", f"cannot read {path}: {error.strerror}") from None
    if limit := passed_limit("max_body_bytes", len(data)):
        raise LimitError.at("request", f"{path} has more bytes than {limit}")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"line {line} of {path} is not UTF-8 text\nsave the file as UTF-8"
        raise InputError.at("request", message) from None
