"""Entries on disk, a file each. Whatever goes wrong here makes an entry missing, never wrong."""

import glob
import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tilewright.settings import KIB, CacheSettings

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_BLOCK_BYTES = 4 * KIB
# The share of the limit that may be written between two evictions.
_SLACK = 0.1


@dataclass(frozen=True)
class Entry:
    used_ns: int
    size: int
    path: Path


class Store:
    """Any number of threads and processes may share one folder, without locks."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self.folder = folder
        self.most_bytes = most_bytes
        # A folder of our own, so that `clear` is safe wherever the setting points.
        self._entries = folder / "tilewright-entries"
        # Grows by a byte for each block that is written, so no write has to list the entries.
        self._tally = self._entries / "tally"

    @classmethod
    def configured(cls) -> Self:
        settings = CacheSettings()
        return cls(settings.cache_dir, settings.max_cache_bytes)

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                checksum, value = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        if checksum != _checksum(key, value):
            return None
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str, value: bytes) -> None:
        size = _on_disk(_CHECKSUM_BYTES + len(value))
        if size > self.most_bytes * (1 - _SLACK):
            return
        with suppress(OSError):
            self._write(key, value)
            with self._tally.open("ab") as tally:
                tally.write(bytes(size // _BLOCK_BYTES))
                written = tally.tell() * _BLOCK_BYTES
            if written > self.most_bytes * _SLACK:
                self._evict()

    def entries(self) -> list[Entry]:
        """Drafts that a killed process left count too, and are evicted like the rest."""
        found = []
        # `Path.glob` would raise at a folder that is deleted meanwhile.
        for name in glob.glob("??/*", root_dir=self._entries):  # noqa: PTH207
            path = self._entries / name
            with suppress(OSError):
                status = path.stat()
                found.append(Entry(status.st_mtime_ns, _on_disk(status.st_size), path))
        return found

    def fault(self) -> str | None:
        """Why no entry can be written, if none can."""
        try:
            self._make_folder()
            with tempfile.TemporaryFile(dir=self._entries) as probe:
                probe.write(bytes(_BLOCK_BYTES))
        except OSError as error:
            return error.strerror
        return None

    def clear(self) -> None:
        """The folders stay, since another process may be about to write there."""
        for entry in self.entries():
            entry.path.unlink(missing_ok=True)

    def _make_folder(self) -> None:
        self._entries.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _write(self, key: str, value: bytes) -> None:
        path = self._path(key)
        self._make_folder()
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                file.writelines([_checksum(key, value), value])
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _evict(self) -> None:
        self._tally.write_bytes(b"")
        kept = 0
        for entry in sorted(self.entries(), key=lambda it: it.used_ns, reverse=True):
            kept += entry.size
            if kept > self.most_bytes * (1 - _SLACK):
                with suppress(OSError):
                    entry.path.unlink()

    def _path(self, key: str) -> Path:
        return self._entries / key[:2] / key[2:]


def _checksum(key: str, value: bytes) -> bytes:
    """Covers the key too, so that a whole entry under another's name is noticed."""
    checksum = hashlib.sha256(key.encode())
    checksum.update(value)
    return checksum.digest()


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
