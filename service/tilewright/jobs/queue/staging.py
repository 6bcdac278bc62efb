"""Makes the blobs that a job names into files, in a folder that lasts as long as the job."""

import asyncio
import secrets
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from tilewright.errors import InputError
from tilewright.jobs.files import Files
from tilewright.jobs.kinds import KINDS, Task, program_of
from tilewright.jobs.queue.blobs import Blobs, BlobStoreError
from tilewright.protocol import ProgramRequest
from tilewright.protocol.files import FILE_FIELDS, blob_digest


class Staging:
    def __init__(self, blobs: Blobs, folder: Path) -> None:
        """`folder` is this worker's alone. What is in it was left by a killed one."""
        self._blobs = blobs
        self._folder = folder.resolve()
        shutil.rmtree(folder, ignore_errors=True)

    @asynccontextmanager
    async def files_of(self, task: Task, owner: str) -> AsyncIterator[Files]:
        request = program_of(KINDS[task.kind].request.model_validate_json(task.request_json))
        if request is None or not request.blobs():
            yield Files.named_by(request)
            return
        folder = self._folder / secrets.token_hex(8)
        fetching = asyncio.ensure_future(asyncio.to_thread(self._fetch, request, owner, folder))
        try:
            yield await asyncio.shield(fetching)
        finally:
            # A thread cannot be cancelled, so it may still be writing there.
            fetching.add_done_callback(lambda _: shutil.rmtree(folder, ignore_errors=True))

    def _fetch(self, request: ProgramRequest, owner: str, folder: Path) -> Files:
        named = {
            name: digest
            for name, value in request
            if name in FILE_FIELDS and (digest := blob_digest(value))
        }
        by_field = {name: folder / name for name in named}
        if "ir" in named:
            by_field["ir"] = folder / "model" / named["ir"]
        beside = {name: folder / "model" / name for name in request.external_data}
        wanted = {by_field[name]: digest for name, digest in named.items()}
        wanted |= {
            beside[name]: blob_digest(it) or "" for name, it in request.external_data.items()
        }
        for path, digest in wanted.items():
            _make_room_for(path)
            self._blobs.fetch(owner, digest, path)
        files = Files(by_field, beside, "" if "ir" in named else request.ir)
        for path, digest in wanted.items():
            if files.digests[path] != digest:
                self._blobs.discard(owner, digest)
                raise BlobStoreError(f"the blob {digest} was damaged in the store\nupload it again")
        return files


def _make_room_for(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            raise FileExistsError
    except (FileExistsError, NotADirectoryError):
        message = "one name in `external_data` is both a file and a folder\nrename the file"
        raise InputError.at("request", message) from None
    except OSError as error:
        raise BlobStoreError(f"the worker cannot keep a job's files: {error.strerror}") from None
