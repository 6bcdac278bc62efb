"""Sends a request's files to a server, if it lacks them, and names them as blobs."""

from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from tilewright.cli.figures import byte_size
from tilewright.jobs.files import Files
from tilewright.protocol import ProgramRequest, Progress
from tilewright.protocol.files import BLOB_PREFIX
from tilewright.settings import MIB


def upload(
    client: httpx.Client, request: ProgramRequest, progress: Callable[[Progress], None]
) -> ProgramRequest | httpx.Response:
    """The request to post, or the server's refusal of a file."""
    files = Files.named_by(request)
    for path, digest in files.digests.items():
        route = f"/v1/blobs/{digest}"
        response = client.head(route)
        if response.status_code == httpx.codes.NOT_FOUND:
            size = path.stat().st_size
            headers = {"Content-Length": str(size), "Content-Type": "application/octet-stream"}
            response = client.put(route, content=_chunks(path, size, progress), headers=headers)
        elif not response.is_success:
            response = client.get(route)  # For the reason.
        if not response.is_success:
            return response
    blobs = {path: BLOB_PREFIX + digest for path, digest in files.digests.items()}
    fields: dict[str, object] = {name: blobs[path] for name, path in files.by_field.items()}
    if files.external_data:
        fields["external_data"] = {name: blobs[it] for name, it in files.external_data.items()}
    return request.model_copy(update=fields)


def _chunks(path: Path, size: int, progress: Callable[[Progress], None]) -> Iterator[bytes]:
    message = f"uploading {path.name} ({byte_size(size)})"
    with path.open("rb") as file:
        for done in range(0, size, MIB):
            progress(Progress(fraction=done / size, message=message))
            yield file.read(min(MIB, size - done))
