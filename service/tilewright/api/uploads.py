"""Takes in a body as it arrives. All but a small one go to disk, so memory stays flat."""

import asyncio
import functools
import hashlib
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi import HTTPException, Request
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect

from tilewright.errors import InputError
from tilewright.protocol.files import FILE_FIELDS
from tilewright.settings import KIB, MIB, limits
from tilewright.strategy.values import quote

LARGE_BYTES = 256 * KIB
# A body that arrives at least this fast may take as long as it needs.
_SLOWEST_BYTES_PER_S = 1 * MIB
_MOST_PARTS = 4096


@dataclass
class Upload:
    """A stretch of the spool: a whole body, or one part of a form."""

    spool: IO[bytes]
    start: int = 0
    name: str = ""
    file_name: str | None = None
    size: int = 0
    checksum: "hashlib._Hash" = field(default_factory=hashlib.sha256)

    @property
    def may_be_large(self) -> bool:
        return self.file_name is not None and self.name in (*FILE_FIELDS, "external_data")

    def write(self, data: bytes) -> None:
        self.spool.write(data)
        self.checksum.update(data)
        self.size += len(data)

    def read(self, most: int | None = None) -> bytes:
        self.spool.seek(self.start)
        return self.spool.read(min(self.size, most or self.size))

    def chunks(self) -> Iterator[bytes]:
        self.spool.seek(self.start)
        for done in range(0, self.size, MIB):
            yield self.spool.read(min(MIB, self.size - done))


def spool_for(request: Request) -> IO[bytes]:
    """Not in the temporary folder, which often is memory."""
    return SpooledTemporaryFile(LARGE_BYTES, dir=request.app.state.settings.data_dir)


async def receive_whole(request: Request, spool: IO[bytes], limit: str) -> Upload:
    upload = Upload(spool)
    await _receive(request, upload.write, limit)
    return upload


async def receive_form(request: Request, spool: IO[bytes]) -> list[Upload]:
    form = _Form(spool)
    boundary = parse_options_header(request.headers["content-type"])[1].get(b"boundary")
    try:
        if not boundary:
            raise _malformed("the Content-Type names no boundary")
        await _receive(request, form.parser(boundary).write, "max_storage_bytes")
    except FormParserError as error:
        raise _malformed(str(error)) from None
    if not form.has_ended:
        raise _malformed(
            "it ends without its closing boundary\nend it with the line `--BOUNDARY--`"
        )
    return form.parts


def check_size(size: int, limit: str, subject: str = "the body") -> None:
    if size > getattr(limits(), limit):
        raise HTTPException(413, f"{subject} has more bytes than {limits().describe(limit)}")


async def _receive(request: Request, write: Callable[[bytes], object], limit: str) -> None:
    check_size(int(request.headers.get("content-length", 0)), limit)
    received = 0
    loop = asyncio.get_running_loop()
    due = loop.time() + limits().timeout_s
    try:
        async with asyncio.timeout_at(due) as deadline:
            async for chunk in _in_large_chunks(request):
                received += len(chunk)
                check_size(received, limit)
                deadline.reschedule(due + received / _SLOWEST_BYTES_PER_S)
                if received > LARGE_BYTES:
                    await asyncio.to_thread(write, chunk)
                else:
                    write(chunk)
    except (TimeoutError, ClientDisconnect):
        late = limits().describe("timeout_s")
        raise HTTPException(408, f"the body did not arrive in full within {late}") from None


async def _in_large_chunks(request: Request) -> AsyncIterator[bytes]:
    gathered = bytearray()
    async for chunk in request.stream():
        gathered += chunk
        if len(gathered) >= min(LARGE_BYTES, limits().max_body_bytes):
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered)


class _Form:
    def __init__(self, spool: IO[bytes]) -> None:
        self.parts: list[Upload] = []
        self.has_ended = False
        self._spool = spool
        self._header = bytearray()
        self._value = bytearray()
        self._disposition = b""
        self._small_bytes = 0

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": functools.partial(self._extend, self._header),
                "on_header_value": functools.partial(self._extend, self._value),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, start, end: self._add(data[start:end]),
                "on_end": self._end,
            },
        )

    def _extend(self, text: bytearray, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        text += data[start:end]

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        texts = {key: value.decode(errors="replace") for key, value in options.items()}
        if b"name" not in texts:
            raise _malformed("a part has no name")
        if len(self.parts) == _MOST_PARTS:
            raise _malformed(f"it has more than {_MOST_PARTS} parts")
        start = self._spool.tell()
        self.parts.append(Upload(self._spool, start, texts[b"name"], texts.get(b"filename")))

    def _add(self, data: bytes) -> None:
        part = self.parts[-1]
        if part.may_be_large:
            check_size(part.size + len(data), "max_file_bytes", quote(part.name))
        else:
            self._count(len(data))
        part.write(data)

    def _count(self, size: int) -> None:
        self._small_bytes += size
        check_size(self._small_bytes, "max_body_bytes")

    def _end(self) -> None:
        self.has_ended = True


def _malformed(cause: str) -> InputError:
    return InputError.at("request", f"the multipart form is malformed: {cause}")
