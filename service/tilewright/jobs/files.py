"""The files that a request names. They travel beside it, and its child may read no others."""

import functools
import hashlib
import mmap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tilewright.cache.keys import digest
from tilewright.protocol import ProgramRequest
from tilewright.protocol.files import FILE_FIELDS, check_location, check_stays_with
from tilewright.user_files import opened

# How protobuf stores the key `location` of a tensor's external data, and the tag of its value.
_LOCATION_ENTRY = b"\x0a\x08location\x12"


@dataclass(frozen=True)
class Files:
    by_field: Mapping[str, Path] = field(default_factory=dict)
    external_data: Mapping[str, Path] = field(default_factory=dict)
    # The program, if it is in the request itself.
    text: str = ""

    @classmethod
    def named_by(cls, request: ProgramRequest | None) -> Self:
        """Those of a request that was made on this machine."""
        if request is None:
            return cls()
        paths = {
            name: value.absolute()
            for name, value in request
            if name in FILE_FIELDS and isinstance(value, Path)
        }
        if "ir" not in paths:
            return cls(paths, text=request.ir)
        return cls(paths, external_data(paths["ir"]))

    @property
    def paths(self) -> list[Path]:
        return [*self.by_field.values(), *self.external_data.values()]

    @functools.cached_property
    def digests(self) -> dict[Path, str]:
        return {path: sha256_of(path) for path in self.paths}

    def scope(self) -> str:
        """The same for the same program and weights, wherever they lie."""
        named = [it for it in self.by_field.items() if it[0] != "data"]
        named += sorted(self.external_data.items())
        return digest(self.text, *(f"{name}={self.digests[path]}" for name, path in named))


def sha256_of(path: Path) -> str:
    with opened(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def external_data(model: Path) -> dict[str, Path]:
    """The files beside an ONNX model that it names. Only the confined child parses the model."""
    found = {}
    for location in set(_locations(model)):
        with suppress(ValueError, OSError):
            name = check_location(location.decode())
            if (model.parent / name).is_file():
                found[name] = model.parent / name
    for name in found:
        check_stays_with(model, name)
    return found


def _locations(model: Path) -> Iterator[bytes]:
    with (
        suppress(OSError, ValueError, IndexError),  # Whoever reads the model says what is wrong.
        model.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        place = 0
        while (place := data.find(_LOCATION_ENTRY, place)) >= 0:
            place += len(_LOCATION_ENTRY) + 1
            length = data[place - 1]
            if length >= 0x80:  # A varint of two bytes.
                length += (data[place] - 1) << 7
                place += 1
            yield data[place : place + length]
