"""A user's file as memory."""

import mmap
from pathlib import Path
from typing import Literal

from tilewright.errors import InputError
from tilewright.user_files import opened

LFS_POINTER = b"version https://git-lfs"
GET_AGAIN = "download or save it again"
CONVERT = "convert it with `tilewright import`, and send the two files that this writes"

# A server sets this to False. It then unpickles no file, and of those that a file names it
# opens only the ones that were `sent`.
are_the_callers_own = True
sent: set[Path] = set()


def mapped(path: Path, role: str) -> mmap.mmap | bytes:
    """Pages are read when they are touched, and a write never reaches the file."""
    with opened(path) as stream:
        # Neither an empty file nor a pipe can be mapped.
        can_map = path.is_file() and path.stat().st_size > 0
        data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY) if can_map else stream.read()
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
