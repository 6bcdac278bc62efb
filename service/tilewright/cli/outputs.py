"""Files that a command writes. It replaces only what an earlier run of it wrote."""

import io
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import BinaryIO

from tilewright.errors import InputError

STANDARD_STREAMS = (1, 2)


@dataclass(frozen=True)
class Output:
    """`signature` is a pattern that fits the start of what the command writes here."""

    path: Path
    option: str
    signature: bytes

    @property
    def is_stream(self) -> bool:
        """A pipe, a device, or where the shell sends our output: added to, and never replaced."""
        if not self.path.exists():
            return False
        return not self.path.is_file() or any(_is_same(self.path, it) for it in STANDARD_STREAMS)

    def is_earlier_output(self) -> bool:
        if not self.path.is_file() or not self.path.stat().st_size:
            return False
        with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            return re.match(self.signature, content) is not None


def check(outputs: Iterable[Output], inputs: Iterable[Path]) -> None:
    """Called before any work, so that neither its result nor a file is lost to a mistyped path."""
    inputs = list(inputs)
    places: dict[Output, Path] = {}
    for output in outputs:
        with _writing(output):
            for given in inputs:
                if output.path.is_file() and _is_same(output.path, given):
                    raise _refusal(output, f"it is the input {given}")
            for other, place in places.items():
                if not output.is_stream and (
                    _place(output) == place or _is_same(output.path, place)
                ):
                    raise _refusal(output, f"{other.path} of {other.option} is the same file")
            _check_place(output)
            places[output] = _place(output)


def discard(output: Output, inputs: Iterable[Path]) -> None:
    """Removes an earlier run's output, which a run that stops early would leave in place."""
    with _writing(output):
        is_input = any(_is_same(output.path, given) for given in inputs)
        if not is_input and not output.is_stream and output.is_earlier_output():
            _place(output).unlink()


def write(contents: Mapping[Output, str | bytes | Path]) -> None:
    """No file is replaced until all the new ones are whole on the disk. A path is copied."""
    drafts: dict[Output, Path] = {}
    with ExitStack() as stack:
        for output, content in contents.items():
            data = stack.enter_context(_opened(content))
            with _writing(output):
                _check_place(output)  # Again, as a search may have taken minutes.
                if output.is_stream:
                    with output.path.open("ab") as stream:
                        shutil.copyfileobj(data, stream)
                else:
                    drafts[output] = stack.enter_context(_draft(_place(output), data))
        for output, draft in drafts.items():
            with _writing(output):
                draft.replace(_place(output))


def _opened(content: str | bytes | Path) -> BinaryIO:
    if isinstance(content, Path):
        return content.open("rb")
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


@contextmanager
def _draft(place: Path, data: BinaryIO) -> Iterator[Path]:
    draft = place.with_name(f".tilewright-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(data, file)
            file.flush()
            os.fsync(file.fileno())
        if place.exists():
            shutil.copymode(place, draft)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _check_place(output: Output) -> None:
    place = _place(output)
    if place.is_dir():
        raise _refusal(output, "it is a folder")
    if output.is_stream:
        return
    if not place.parent.is_dir():
        folder = place.parent if output.path.is_symlink() else output.path.parent
        raise _refusal(output, f"there is no folder {folder}")
    try:
        size = place.stat().st_size
    except FileNotFoundError:
        size = 0
    if size and not output.is_earlier_output():
        raise _refusal(output, "it exists, and this command did not write it", "delete it, or ")
    if not all(os.access(it, os.W_OK) for it in (place, place.parent) if it.exists()):
        raise _refusal(output, "permission denied")


def _place(output: Output) -> Path:
    """A symbolic link stays, and what it points to is written."""
    return Path(os.path.realpath(output.path))


def _is_same(path: Path, other: Path | int) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.stat(other))  # noqa: PTH116
    return False


@contextmanager
def _writing(output: Output) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(output, str(error.strerror)) from None


def _refusal(output: Output, reason: str, way_out: str = "") -> InputError:
    hint = f"{way_out}give {output.option} another path"
    return InputError.at("request", f"cannot write {output.path}: {reason}\n{hint}")
