"""Leaves the data of large initializers in the file, where protobuf's parser would copy it."""

import mmap
from collections.abc import Iterator

Data = mmap.mmap | bytes
# The numbers of the fields ModelProto.graph, GraphProto.initializer and TensorProto.raw_data.
PATH = (7, 5, 9)
VARINT, DELIMITED = 0, 2
FIXED_BYTES = {1: 8, 5: 4}


class DamagedError(Exception):
    pass


class CutShortError(DamagedError):
    pass


def without_raw_data(data: Data) -> tuple[bytes, list[range | None]]:
    """The model's other fields, and where each initializer of its graph has its raw data."""
    places: list[range | None] = []

    def strip(span: range, depth: int) -> bytes:
        kept = []
        for key, whole, content in _fields(data, span):
            if key != PATH[depth] << 3 | DELIMITED:
                kept.append(data[whole.start : whole.stop])
            elif depth == len(PATH) - 1:
                places[-1] = content
            else:
                places.extend([None] * depth)
                inner = strip(content, depth + 1)
                kept += [_encoded(key), _encoded(len(inner)), inner]
        return b"".join(kept)

    return strip(range(len(data)), 0), places


def _fields(data: Data, span: range) -> Iterator[tuple[int, range, range]]:
    """Each field's key, its bytes, and those of its value."""
    end = span.start
    while (start := end) < span.stop:
        key, value = _varint(data, start)
        if key & 7 == VARINT:
            _, end = _varint(data, value)
        elif key & 7 == DELIMITED:
            length, value = _varint(data, value)
            end = value + length
        elif key & 7 in FIXED_BYTES:
            end = value + FIXED_BYTES[key & 7]
        else:
            raise DamagedError
        if end > span.stop:
            raise CutShortError if span.stop == len(data) else DamagedError
        yield key, range(start, end), range(value, end)


def _varint(data: Data, offset: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(data[offset : offset + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, offset + count + 1
    raise CutShortError if offset + 10 > len(data) else DamagedError


def _encoded(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _encoded(high) if high else bytes([low])
