"""Named arrays, from and to safetensors files. The `safetensors` package would copy each one."""

import json
import math
import mmap
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tilewright.errors import InputError
from tilewright.frontends import files
from tilewright.ir.constants import Weights

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(np.bool_),
    "C64": np.dtype(np.complex64),
    "F8_E4M3": np.dtype(ml_dtypes.float8_e4m3fn),
    "F8_E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
LENGTH_BYTES = 8
# The format's own limit.
MOST_HEADER_BYTES = 100_000_000
DATA_ALIGNMENT = 64
METADATA = "__metadata__"


def load(source: Path | Mapping[str, Any] | None) -> Weights:
    """Each tensor is checked when it is asked for, so those that no program names do no harm."""
    return _File(source) if isinstance(source, Path) else Snapshots(source or {})


def save(weights: Weights, path: Path) -> None:
    """Replaces the file and never writes into it, since kernels may have the old one mapped."""
    names = {dtype: name for name, dtype in DTYPES.items()}
    # With the widest first, each tensor is aligned though the format allows no gaps.
    ordered = sorted(weights.items(), key=lambda item: (-item[1].itemsize, item[0]))
    header, end = {}, 0
    for name, array in ordered:
        start, end = end, end + array.nbytes
        header[name] = {
            "dtype": names[array.dtype],
            "shape": array.shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(header).encode()
    text += b" " * (-(LENGTH_BYTES + len(text)) % DATA_ALIGNMENT)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / "weights"
        with draft.open("wb") as stream:
            stream.write(len(text).to_bytes(LENGTH_BYTES, "little") + text)
            for _, array in ordered:
                stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        draft.replace(path)


def view(
    data: mmap.mmap | bytes, offset: int, dtype: np.dtype[Any], shape: list[int]
) -> NDArray[Any]:
    """The tensor at that place. It is copied only if code could not use it where it lies."""
    array = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
    if dtype == np.bool_ and array.view(np.uint8).max(initial=0) > 1:
        return np.asarray(array.view(np.uint8) != 0)
    if array.flags.aligned:
        return array
    copy = array.copy()
    if isinstance(data, mmap.mmap):  # Else the file's pages would count against memory too.
        lead = offset % mmap.PAGESIZE
        data.madvise(mmap.MADV_DONTNEED, offset - lead, lead + array.nbytes)
    return copy


class _OnDemand(Mapping[str, NDArray[Any]]):
    """Makes an array of an entry only when that one is asked for."""

    _entries: Mapping[str, Any]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class Snapshots(_OnDemand):
    """Copies of a caller's arrays: what is verified must not change when theirs do."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._entries = arrays
        self._copies: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._copies:
            value = self._entries[name]
            try:
                array = np.asarray(value)
            except (TypeError, ValueError, RuntimeError) as error:
                message = f"the weight `{name}` is no array: {error}\ngive it as a NumPy array"
                raise InputError.at("request", message) from None
            self._copies[name] = array.astype(array.dtype.newbyteorder("="), order="C")
        return self._copies[name]


class _File(_OnDemand):
    def __init__(self, path: Path) -> None:
        self._data = files.mapped(path, "the weights file")
        length = int.from_bytes(self._data[:LENGTH_BYTES], "little")
        self._start = LENGTH_BYTES + length
        if self._data[LENGTH_BYTES : LENGTH_BYTES + 1] != b"{" or length > MOST_HEADER_BYTES:
            raise _error("is no safetensors file", "save the weights with `safetensors`")
        if self._start > len(self._data):
            raise _error("is cut short within its list of tensors", files.GET_AGAIN)
        try:
            self._entries: dict[str, Any] = json.loads(self._data[LENGTH_BYTES : self._start])
        except (ValueError, RecursionError):
            raise _error("has a damaged list of tensors", files.GET_AGAIN) from None
        self._entries.pop(METADATA, None)

    def __getitem__(self, name: str) -> NDArray[Any]:
        match self._entries[name]:
            case {"dtype": str(kind), "shape": [*shape], "data_offsets": [start, end]} if all(
                type(number) is int and number >= 0 for number in (*shape, start, end)
            ):
                return self._tensor(name, kind, shape, self._start + start, self._start + end)
        raise _error(f"has a damaged entry for `{name}`", files.GET_AGAIN)

    def _tensor(self, name: str, kind: str, shape: list[int], start: int, end: int) -> NDArray[Any]:
        if kind not in DTYPES:
            raise _error(f"holds `{name}` as {kind}", f"convert it to one of {', '.join(DTYPES)}")
        if (needed := math.prod(shape) * DTYPES[kind].itemsize) != end - start:
            cause = f"has {end - start} bytes for `{name}`, whose shape needs {needed}"
            raise _error(cause, files.GET_AGAIN)
        if end > len(self._data):
            cause = f"is cut short: `{name}` ends at byte {end}, and the file at {len(self._data)}"
            raise _error(cause, files.GET_AGAIN)
        try:
            return view(self._data, start, DTYPES[kind], shape)
        except ValueError:
            raise _error(f"gives `{name}` a shape that no array has", files.GET_AGAIN) from None


def _error(cause: str, hint: str) -> InputError:
    return InputError.at("request", f"the weights file {cause}\n{hint}")
