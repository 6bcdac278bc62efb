"""A user's file as memory."""

import mmap
from pathlib import Path
from typing import Literal

from tilewright.errors import InputError

LFS_POINTER = b"version https://git-lfs"
GET_AGAIN = "download or save it again"
CONVERT = "convert it with `tilewright import`, and send the two files that this writes"

# A server sets this to False. It then unpickles no file, and of those that a file names it
# opens only the ones that were `sent`.
are_the_callers_own = True
sent: set[Path] = set()


def mapped(path: Path, role: str) -> mmap.mmap | bytes:
    """Pages are read when they are touched, and a write never reaches the file."""
    try:
        with path.open("rb") as stream:
            # Neither an empty file nor a pipe can be mapped.
            is_mappable = path.is_file() and path.stat().st_size > 0
            data = (
                mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)
                if is_mappable
                else stream.read()
            )
    except OSError as error:
        raise InputError.at("request", f"cannot read {path}: {error.strerror}") from None
    if data[: len(LFS_POINTER)] == LFS_POINTER:
        message = f"{role} is a Git LFS pointer, not the data\nfetch it with `git lfs pull`"
        raise InputError.at("request", message)
    return data


def kind_of(data: mmap.mmap | bytes) -> Literal["text", "bytecode", "onnx", "pt2"]:
    """By its first bytes. An ONNX model starts with the key of its first field, `ir_version`."""
    if data[:4] == b"ML\xefR":
        return "bytecode"
    if data[:4] == b"PK\3\4":
        return "pt2"
    return "onnx" if data[:1] == b"\x08" else "text"


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        message = "this line is not UTF-8 text\nsave the file as UTF-8"
        raise InputError.at("ir", message, line, 1) from None
