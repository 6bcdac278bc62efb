"""The user's own arrays, as the arguments of a function."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from iree.compiler import ir

from tilewright.errors import InputError, LimitError, suggestion
from tilewright.ir.declared import DType, Interface, as_carried
from tilewright.ir.edit import body
from tilewright.ir.types import dtype_of, shape_of
from tilewright.protocol import InputSpec, RunRequest
from tilewright.settings import passed_limit
from tilewright.strategy.values import quote
from tilewright.verify.reference import Array
from tilewright.verify.reference.rounding import is_float

_SAVE = "save the arrays with `numpy.savez(FILE, NAME=array, ...)`"


def specs_of(
    request: RunRequest, function: ir.Operation, names: Sequence[str]
) -> dict[int, InputSpec]:
    """The request's `inputs` and `data`, with each array in its argument's type."""
    types = [argument.type for argument in body(function).arguments]
    names = names if len(names) == len(types) else ()
    specs, declared = dict(request.inputs), Interface.of(function).parameters
    for position, array in _read(request.data, names, len(types)).items():
        if position in specs:
            raise _error(f"both `data` and `inputs` give {describe(position, names)}", "keep one")
        specs[position] = InputSpec(array=array)
    for position, spec in specs.items():
        if spec.array is not None and position < len(types):
            subject, array = describe(position, names), np.asarray(spec.array)
            if (dtype := declared[position]) is not None:
                array = as_carried(_converted(array, dtype, f"{subject} is {dtype}"))
            array = _fitted(array, types[position], subject)
            specs[position] = InputSpec().model_copy(
                update={"array": array, "shape": [*array.shape]}
            )
    return specs


def describe(position: int, names: Sequence[str]) -> str:
    return f"argument {position}" + (f" ({quote(names[position])})" if names[position:] else "")


def _read(path: Path | None, names: Sequence[str], count: int) -> dict[int, Array]:
    if path is None:
        return {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = {it.filename.removesuffix(".npy"): it for it in archive.infolist()}
            keys = _keys_by_position(members, names, count)
            return {position: _array(archive, members[key]) for position, key in keys.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise _error("`data` is no `.npz` file, or a damaged one", _SAVE) from None
    except OSError as error:
        raise InputError.at("request", f"cannot read {path}: {error.strerror}") from None


def _keys_by_position(
    keys: Mapping[str, object], names: Sequence[str], count: int
) -> dict[int, str]:
    """Other arrays, such as the expected results, do no harm once every argument has its own."""
    positions = {f"{prefix}{n}": n for prefix in ("", "arr_") for n in range(count)}
    positions |= {name: position for position, name in enumerate(names)}
    found: dict[int, str] = {}
    for key in filter(positions.__contains__, keys):
        if (other := found.setdefault(positions[key], key)) != key:
            twice = f"`data` has {describe(positions[key], names)} twice"
            raise _error(f"{twice}: as {quote(other)} and as {quote(key)}", "keep one")
    if len(found) < count:
        missing = [names[n] if names else str(n) for n in range(count) if n not in found]
        for key in sorted(keys.keys() - positions.keys()):
            raise _error(f"`data` has {quote(key)}, which is no argument", suggestion(key, missing))
        if not keys:
            raise _error("`data` has no arrays", _SAVE)
    return found


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    subject = f"{quote(member.filename.removesuffix('.npy'))} of `data`"
    if limit := passed_limit("max_buffer_bytes", member.file_size):
        raise LimitError.at("request", f"{subject} has more bytes than {limit}")
    try:
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, RuntimeError):
        raise _error(f"{subject} is no array of numbers", _SAVE) from None


def _fitted(array: Array, type_: ir.Type, subject: str) -> Array:
    dtype, shape = dtype_of(type_), shape_of(type_)
    sizes = zip(shape, array.shape, strict=False)
    if len(shape) != array.ndim or any(size not in (None, given) for size, given in sizes):
        cause = f"{subject} is {type_}, and its array has the shape {list(array.shape)}"
        raise _error(cause, "reshape the array, or bind the program's sizes to match (`params`)")
    return _converted(array, dtype, f"{subject} is {type_}")


def _converted(array: Array, dtype: DType, subject: str) -> Array:
    # NumPy saves the types that are not its own as mere bytes.
    if dtype.isbuiltin != 1 and array.dtype == np.dtype(f"V{dtype.itemsize}"):
        array = array.view(dtype)
    if array.dtype.kind not in f"biuf{'c' * (dtype.kind == 'c')}" and array.dtype != dtype:
        raise _error(f"{subject}, and its array holds {array.dtype}", "convert it")
    with np.errstate(all="ignore"):
        fitted = array.astype(dtype, order="C")
    if is_float(dtype):
        is_kept = np.isfinite(fitted) == np.isfinite(array)
    else:
        # An integer type has no sign of its own, so 255 is an i8 too.
        is_kept = (fitted == array) | (fitted.view(f"u{dtype.itemsize}") == array)
    if not is_kept.all():
        raise _error(f"{subject}, which cannot hold {array[~is_kept].flat[0]}", "convert the array")
    return fitted


def _error(cause: str, hint: str) -> InputError:
    return InputError.at("request", f"{cause}\n{hint}")
