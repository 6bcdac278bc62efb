"""Remembers what a `.pt2` file becomes, since PyTorch takes seconds to start and to load one.

The memo holds no large weight, only its place in the file.
"""

import base64
import functools
import hashlib
import io
import json
import mmap
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright import workshop
from tilewright.frontends.importing import Imported
from tilewright.frontends.weights import Snapshots, view

# Of a member's header: the lengths of its name and of its extra field, which its data follows.
HEADER = struct.Struct("<26xHH")


def convert(
    data: mmap.mmap | bytes, params: Mapping[str, object], load: Callable[[], Imported]
) -> Imported:
    """`load` imports the file with PyTorch."""
    key = f"archive {hashlib.sha256(data).hexdigest()} {sorted(params.items())}"
    if (known := workshop.current().recall(key)) is None:
        found = load()
        places = _places(data)
        weights = {name: _described(found.weights[name], places) for name in found.weights}
        memo = {"text": found.text, "used": sorted(found.used_params), "weights": weights}
        workshop.current().remember(key, json.dumps(memo).encode())
        return found
    memo, loaded = json.loads(known), functools.cache(load)

    def source_check(arguments: Any) -> list[NDArray[Any]]:
        check = loaded().source_check
        assert check is not None
        return check(arguments)

    arrays = {name: _array(data, **entry) for name, entry in memo["weights"].items()}
    return Imported(memo["text"], Snapshots(arrays), set(memo["used"]), source_check)


def _places(data: mmap.mmap | bytes) -> dict[tuple[int, int], tuple[int, memoryview]]:
    """Where each member starts, and its bytes, by its length and checksum."""
    with zipfile.ZipFile(data if isinstance(data, mmap.mmap) else io.BytesIO(data)) as archive:  # type: ignore[arg-type]
        members = archive.infolist()
    places = {}
    for member in members:
        start = (
            member.header_offset + HEADER.size + sum(HEADER.unpack_from(data, member.header_offset))
        )
        places[member.file_size, member.CRC] = start, memoryview(data)[start:][: member.file_size]
    return places


def _described(
    array: NDArray[Any], places: Mapping[tuple[int, int], tuple[int, memoryview]]
) -> dict[str, Any]:
    """A tensor that is a view of a stored one, or is stored in another order, is kept whole."""
    content = array.reshape(-1).view(np.uint8)
    start, stored = places.get((content.size, zlib.crc32(content.data)), (None, b""))
    is_stored = start is not None and np.array_equal(content, np.frombuffer(stored, np.uint8))
    where = start if is_stored else base64.b64encode(content.data).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "where": where}


def _array(data: mmap.mmap | bytes, dtype: str, shape: list[int], where: int | str) -> NDArray[Any]:
    if isinstance(where, str):
        data, where = base64.b64decode(where), 0
    return view(data, where, np.dtype(dtype), shape)
