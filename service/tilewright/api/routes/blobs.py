"""Files that are sent once, and then named in any number of requests."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request, Response

from tilewright import protocol
from tilewright.api import bodies, uploads
from tilewright.api.access import Owner
from tilewright.api.dispatch import Dispatcher, Dispatching
from tilewright.errors import InputError
from tilewright.protocol.files import BLOB_PREFIX

router = APIRouter(prefix="/v1/blobs", tags=["blobs"])

Sha256 = Annotated[str, Path(pattern="^[0-9a-fA-F]{64}$", description="Of the file, in hex.")]
_ANY_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_STORING: dict[str, Any] = {
    "responses": {201: {"model": protocol.StoredBlob, "description": "It was not there before."}},
    "openapi_extra": {"requestBody": {"content": _ANY_BYTES}},
}


@router.put("/{sha256}", **_STORING)
async def put_blob(
    sha256: Sha256, request: Request, response: Response, owner: Owner, dispatcher: Dispatching
) -> protocol.StoredBlob:
    """Stores the body as a file, which requests with this API key can name as `blob:SHA256`."""
    return await _store(request, response, owner, dispatcher, sha256.lower())


@router.post("", **_STORING)
async def post_blob(
    request: Request, response: Response, owner: Owner, dispatcher: Dispatching
) -> protocol.StoredBlob:
    """The same for a client that does not know the file's SHA-256, which the reply tells."""
    return await _store(request, response, owner, dispatcher, None)


async def _store(
    request: Request, response: Response, owner: str, dispatcher: Dispatcher, claimed: str | None
) -> protocol.StoredBlob:
    bodies.check_encoding(request.headers)
    with uploads.spool_for(request) as spool:
        upload = await uploads.receive_whole(request, spool, "max_file_bytes")
        digest = upload.checksum.hexdigest()
        if claimed not in (None, digest):
            message = f"the {upload.size} bytes of the body have the SHA-256 {digest}"
            hint = "name the file's own in the address, and send it as it is: `curl -T FILE`"
            raise InputError.at("request", f"{message}\n{hint}")
        if await asyncio.to_thread(
            dispatcher.blobs.add, owner, digest, upload.size, upload.chunks()
        ):
            response.status_code = 201
    return protocol.StoredBlob(blob=BLOB_PREFIX + digest, size=upload.size)


@router.get("/{sha256}")
async def get_blob(sha256: Sha256, owner: Owner, dispatcher: Dispatching) -> protocol.StoredBlob:
    """Whether the file is there, but not its content. `HEAD` tells it by the status alone."""
    size = await asyncio.to_thread(dispatcher.blobs.size_of, owner, sha256.lower())
    if size is None:
        hint = "a blob is visible only to the key that sent it, and only until it expires"
        raise HTTPException(404, f"there is no such blob\n{hint}")
    return protocol.StoredBlob(blob=BLOB_PREFIX + sha256.lower(), size=size)
