"""Sees to it that every blob which a request names is in the store, before the job is."""

from collections.abc import Iterable

from pydantic import BaseModel

from tilewright.api import forms
from tilewright.api.uploads import Upload
from tilewright.errors import InputError
from tilewright.jobs.queue.blobs import Blobs, missing_blob
from tilewright.protocol import ProgramRequest
from tilewright.protocol.files import blob_digest
from tilewright.settings import passed_limit


def names_blobs(request: BaseModel) -> bool:
    strategies = [getattr(request, "strategy", None), *getattr(request, "strategies", {}).values()]
    has_files = isinstance(request, ProgramRequest) and request.blobs()
    return bool(has_files) or any(map(blob_digest, strategies))


def attach(request: BaseModel, files: Iterable[Upload], blobs: Blobs, owner: str) -> BaseModel:
    """Stores the form's `files`. A strategy is small, so its text takes the place of its blob."""
    for file in files:
        blobs.add(owner, file.checksum.hexdigest(), file.size, file.chunks())
    for digest in request.blobs() if isinstance(request, ProgramRequest) else ():
        _size_of(digest, blobs, owner)
    texts: dict[str, object] = {}
    if strategy := getattr(request, "strategy", None):
        texts["strategy"] = _strategy(strategy, blobs, owner)
    if strategies := getattr(request, "strategies", None):
        texts["strategies"] = {name: _strategy(it, blobs, owner) for name, it in strategies.items()}
    return request.model_copy(update=texts)


def _strategy(given: object, blobs: Blobs, owner: str) -> object:
    if (digest := blob_digest(given)) is None:
        return given
    if limit := passed_limit("max_strategy_bytes", _size_of(digest, blobs, owner)):
        raise InputError.at("request", f"the strategy has more bytes than {limit}")
    return forms.decode(blobs.read(owner, digest), "the strategy")


def _size_of(digest: str, blobs: Blobs, owner: str) -> int:
    if (size := blobs.size_of(owner, digest)) is None:
        raise missing_blob(digest)
    return size
