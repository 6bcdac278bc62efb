"""Files that a command writes."""

import os
from pathlib import Path

from tilewright.errors import InputError


def check_writable(*paths: Path | None) -> None:
    """Called before long work, so that its result is not lost to a mistyped path."""
    for path in filter(None, paths):
        if not path.parent.is_dir():
            raise _cannot_write(path, f"there is no folder {path.parent}")
        if path.is_dir():
            raise _cannot_write(path, "it is a folder")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise _cannot_write(path, "permission denied")


def write_file(path: Path, content: str | bytes) -> None:
    try:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise _cannot_write(path, str(error.strerror)) from None


def _cannot_write(path: Path, reason: str) -> InputError:
    return InputError.at("request", f"cannot write {path}: {reason}")
