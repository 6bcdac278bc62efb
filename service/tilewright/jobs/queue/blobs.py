"""Files that clients have uploaded. The database lists them, and a file system holds their bytes.

Each upload gets a name of its own there, so a deletion can never hit a later upload of its content.
"""

import os
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
import sqlalchemy as sa
from fsspec.implementations.local import LocalFileSystem

from tilewright.errors import InputError, InternalError
from tilewright.jobs.queue.database import blobs_table, clock
from tilewright.settings import MIB, Settings, limits

# A client may be about to post the request that names a blob which it has just sent or asked for.
GRACE_S = 600
# An upload that is not whole after this long was cut off with its server.
_LONGEST_UPLOAD_S = 24 * 3600
_ROWS = blobs_table.c

# The owners and digests of the blobs that unfinished jobs name.
InUse = Callable[[], Collection[tuple[str, str]]]


class BlobStoreError(InternalError):
    """The file system that holds the blobs does not work."""


class StorageFullError(Exception):
    """The blobs that a key needs leave no room for another."""


def missing_blob(digest: str) -> InputError:
    hint = f"upload it with `PUT /v1/blobs/{digest}`, under the same API key"
    return InputError.at("request", f"the server has no blob {digest}\n{hint}")


class Blobs:
    def __init__(self, engine: sa.Engine, settings: Settings, in_use: InUse) -> None:
        self._engine = engine
        self._now = clock(engine)
        self._in_use = in_use
        self._retention_s = settings.blob_retention_s
        self._system, self._root = _open_file_system(settings)

    def size_of(self, owner: str, digest: str) -> int | None:
        """None if there is no such blob. Asking counts as a use."""
        row = self._use(owner, digest)
        return None if row is None else int(row.size)

    def add(self, owner: str, digest: str, size: int, chunks: Iterable[bytes]) -> bool:
        """False if it was there already. The caller has checked the digest."""
        if self._use(owner, digest) is not None:
            return False
        name = f"{digest}-{secrets.token_hex(8)}"
        row = {"name": name, "owner": owner, "digest": digest, "size": size, "is_whole": False}
        self._execute(blobs_table.insert().values(**row, used_at=self._now))
        try:
            self._make_room(owner)
            with _reaching(), self._system.open(self._place(name), "wb", 16 * MIB) as file:
                for chunk in chunks:
                    file.write(chunk)
        except Exception:
            with suppress(BlobStoreError):  # Then it expires.
                self._remove(name)
            raise
        self._update(_ROWS.name == name, is_whole=True, used_at=self._now)
        return True

    def read(self, owner: str, digest: str) -> bytes:
        with _reaching():
            content: bytes = self._system.cat_file(self._require(owner, digest))
        return content

    def fetch(self, owner: str, digest: str, path: Path) -> None:
        place = self._require(owner, digest)
        if isinstance(self._system, LocalFileSystem):
            with suppress(OSError):  # It is on another disk.
                return os.link(place, path)
        with _reaching():
            self._system.get_file(place, str(path))
        return None

    def discard(self, owner: str, digest: str) -> None:
        for row in self._rows(_ROWS.owner == owner, _ROWS.digest == digest):
            self._remove(row.name)

    def expire(self) -> None:
        age = self._now - _ROWS.used_at
        old = age > sa.case((_ROWS.is_whole, self._retention_s), else_=_LONGEST_UPLOAD_S)
        for row in self._unneeded(old):
            self._remove_if_unused_since(row)

    def _make_room(self, owner: str) -> None:
        """The blobs that this key has used least recently go first."""
        held = sum(row.size for row in self._rows(_ROWS.owner == owner))
        excess = held - limits().max_storage_bytes
        if excess <= 0:
            return
        is_idle = self._now - _ROWS.used_at > GRACE_S
        spare = self._unneeded(_ROWS.owner == owner, _ROWS.is_whole, is_idle)
        if sum(row.size for row in spare) >= excess:
            for row in spare:
                excess -= row.size if excess > 0 and self._remove_if_unused_since(row) else 0
        if excess > 0:
            raise StorageFullError

    def _unneeded(self, *conditions: sa.ColumnElement[bool]) -> list[sa.Row[Any]]:
        rows = self._rows(*conditions)
        needed = self._in_use() if rows else ()
        return [row for row in rows if (row.owner, row.digest) not in needed]

    def _remove_if_unused_since(self, row: sa.Row[Any]) -> bool:
        is_unchanged = (_ROWS.name == row.name) & (_ROWS.used_at == row.used_at)
        if not self._update(is_unchanged, is_whole=False):
            return False
        self._remove(row.name)
        return True

    def _remove(self, name: str) -> None:
        with _reaching(), suppress(FileNotFoundError):
            self._system.rm_file(self._place(name))
        self._execute(blobs_table.delete().where(_ROWS.name == name))

    def _require(self, owner: str, digest: str) -> str:
        if (row := self._use(owner, digest)) is None:
            if self._rows(_ROWS.owner == owner, _ROWS.digest == digest, _ROWS.is_whole):
                hint = "give all servers and workers the same TILEWRIGHT_BLOB_URL"
                raise BlobStoreError(f"the blob {digest} is not in this host's store\n{hint}")
            raise missing_blob(digest)
        return self._place(row.name)

    def _use(self, owner: str, digest: str) -> sa.Row[Any] | None:
        for row in self._rows(_ROWS.owner == owner, _ROWS.digest == digest, _ROWS.is_whole):
            is_whole = (_ROWS.name == row.name) & _ROWS.is_whole
            if self._size_in_store(row.name) == row.size and self._update(
                is_whole, used_at=self._now
            ):
                return row
        return None

    def _size_in_store(self, name: str) -> int | None:
        with _reaching(), suppress(FileNotFoundError):
            return int(self._system.size(self._place(name)))
        return None

    def _place(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _rows(self, *conditions: sa.ColumnElement[bool]) -> list[sa.Row[Any]]:
        query = blobs_table.select().where(*conditions).order_by(_ROWS.used_at)
        with self._engine.connect() as connection:
            return list(connection.execute(query))

    def _update(self, condition: sa.ColumnElement[bool], **values: object) -> int:
        return self._execute(blobs_table.update().where(condition).values(**values))

    def _execute(self, statement: sa.Executable) -> int:
        with self._engine.begin() as connection:
            return connection.execute(statement).rowcount


def _open_file_system(settings: Settings) -> tuple[fsspec.AbstractFileSystem, str]:
    if settings.blob_url is None:
        return LocalFileSystem(auto_mkdir=True), str(settings.data_dir.resolve() / "blobs")
    try:
        system, root = fsspec.url_to_fs(settings.blob_url, use_listings_cache=False)
        if isinstance(system, LocalFileSystem):
            system.makedirs(root, exist_ok=True)
    except (ImportError, ValueError, OSError) as error:
        hint = (
            "write a folder or s3://BUCKET/PREFIX; the latter needs `pip install 'tilewright[s3]'`"
        )
        message = f"cannot use TILEWRIGHT_BLOB_URL: {error}\n{hint}"
        raise InputError.at("request", message) from None
    return system, root.rstrip("/")


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except (InputError, InternalError, sa.exc.SQLAlchemyError):
        raise
    except Exception as error:  # Each file system has errors of its own.
        cause = getattr(error, "strerror", None) or type(error).__name__
        hint = "check TILEWRIGHT_BLOB_URL, its credentials and its free space"
        raise BlobStoreError(f"the store of blobs failed: {cause}\n{hint}") from error
