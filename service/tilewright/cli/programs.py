"""From the files that a user names to what a request holds: a short text, or else the path."""

import atexit
import functools
import tempfile
from pathlib import Path
from typing import BinaryIO

from tilewright.errors import InputError
from tilewright.protocol.files import ZIP_MAGIC, is_binary_program
from tilewright.settings import MIB, limits, passed_limit
from tilewright.user_files import opened, read_file

_TELLING_BYTES = 4096


def program(path: Path) -> str | Path:
    """A text that is in the request gets excerpts in messages."""
    path = file(path)
    # JSON may double a text, and the other fields need room too.
    is_large = path.stat().st_size > limits().max_body_bytes // 4
    return path if is_large or is_binary_program(start_of(path), path.name) else read_file(path)


def file(path: Path) -> Path:
    """One that a child can open and map. Only what comes through a pipe is copied."""
    with opened(path) as stream:
        if not path.is_file():
            return saved(stream, str(path))
        _refuse_zeros(stream.read(_TELLING_BYTES), str(path))
    # /dev/stdin and /dev/fd/N would be other files in the child.
    return path.resolve() if path.absolute().is_relative_to("/dev") else path


def saved(stream: BinaryIO, name: str) -> Path:
    path = scratch_folder() / Path(name).name
    with path.open("wb") as copy:
        while chunk := stream.read(MIB):
            if copy.tell() == 0:
                _refuse_zeros(chunk[:_TELLING_BYTES], name)
            if limit := passed_limit("max_file_bytes", copy.tell() + len(chunk)):
                raise InputError.at("request", f"{name} has more bytes than {limit}")
            copy.write(chunk)
    return path


def _refuse_zeros(start: bytes, name: str) -> None:
    if start and not any(start):
        message = f"{name} starts with nothing but zero bytes\ndownload or save it again"
        raise InputError.at("request", message)


def start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(len(ZIP_MAGIC))


def scratch_folder() -> Path:
    """A new one, which lasts as long as the command."""
    return Path(tempfile.mkdtemp(dir=_scratch().name))


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="tilewright-")
    atexit.register(folder.cleanup)
    return folder
