"""Fields that take a file. Only Python can name a path: a string is text, or names a blob."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from tilewright.errors import InputError

FILE_FIELDS = ("ir", "weights", "data")
BLOB_PREFIX = "blob:"
SHA256 = "[0-9a-f]{64}"
_BLOB = f"^{BLOB_PREFIX}({SHA256})$"
_LONGEST_FILE_NAME = 255
# The comment of the archive that `run` gives.
MADE_BY_RUN = b"Made by tilewright run"
# The start of the file that `export --weights-file` writes.
WEIGHTS_MARK = b"Weights of a kernel, made by Tilewright\n"
MLIR_BYTECODE_MAGIC, ZIP_MAGIC = b"ML\xefR", b"PK\x03\x04"
# The tag of `ir_version`, which is a model's first field.
_ONNX_START = b"\x08"


def is_binary_program(start: bytes, file_name: str) -> bool:
    is_known = start.startswith((MLIR_BYTECODE_MAGIC, ZIP_MAGIC, _ONNX_START))
    return is_known or file_name.endswith(".onnx")


def blob_digest(value: object) -> str | None:
    """The SHA-256 in `"blob:SHA256"`; None for any other value."""
    found = re.fullmatch(_BLOB, value) if isinstance(value, str) else None
    return found[1] if found else None


def check_blob(value: object) -> str:
    named = value.strip().lower() if isinstance(value, str) else None
    if named is None or blob_digest(named) is None:
        raise ValueError("upload a file, or write `blob:` and the 64 hex digits of its SHA-256")
    return named


def _check_program(value: object) -> object:
    if isinstance(value, str):
        return check_blob(value) if value.startswith(BLOB_PREFIX) else _check_unicode(value)
    if isinstance(value, Path) or hasattr(value, "graph_signature"):
        return value
    raise ValueError("a program is MLIR text or a file; in Python also an `ExportedProgram`")


def _check_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("the text is not valid Unicode") from None
    return text


def _check_weights(value: object) -> object:
    if isinstance(value, Path):
        return value
    if not isinstance(value, Mapping):
        return check_blob(value)
    for name, array in value.items():
        if not isinstance(name, str) or not hasattr(array, "dtype"):
            raise ValueError(f"weights are a file, or arrays by name, and {name!r} is no array")
    return value


def _check_data(value: object) -> object:
    return value if isinstance(value, Path) else check_blob(value)


def _check_array(value: object) -> object:
    if not hasattr(value, "__array_interface__"):
        raise ValueError("this is a NumPy array, for Python callers; others send `data`")
    return value


def _digest_of_array(array: Any) -> str:
    """It is never read back, but tells one request's arrays from another's."""
    return f"{array.dtype}{array.shape} {hashlib.sha256(array.tobytes()).hexdigest()}"


def check_location(name: str) -> str:
    path = PurePosixPath(_check_unicode(name))
    is_too_long = any(len(part.encode()) > _LONGEST_FILE_NAME for part in path.parts)
    if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name or is_too_long:
        raise ValueError("name the file as the model does: by a path inside the model's folder")
    return str(path)


def check_stays_with(model: Path, location: str) -> None:
    """A model hub's cache is made of links, which all lead into one folder of blobs."""
    target = (model.parent / location).resolve()
    if not any(map(target.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        cause = f"the external file `{location}` is a link to a file outside the model's folder"
        raise InputError.at("ir", f"{cause}\nput the file itself beside the model")


def _text_or_nothing(value: object) -> str:
    """Files travel beside the JSON."""
    return value if isinstance(value, str) else ""


def _blob_or_nothing(value: object) -> str | None:
    return value if isinstance(value, str) else None


_BLOB_SCHEMA = WithJsonSchema({"type": "string", "pattern": _BLOB})

ProgramFile = Annotated[
    Any,
    PlainValidator(_check_program),
    PlainSerializer(_text_or_nothing, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
ArraysFile = Annotated[
    Any,
    PlainValidator(_check_weights),
    PlainSerializer(_blob_or_nothing, when_used="json"),
    _BLOB_SCHEMA,
]
DataFile = Annotated[
    Any,
    PlainValidator(_check_data),
    PlainSerializer(_blob_or_nothing, when_used="json"),
    _BLOB_SCHEMA,
]
Array = Annotated[
    Any,
    PlainValidator(_check_array),
    PlainSerializer(_digest_of_array, when_used="json-unless-none"),
]
Blob = Annotated[str, PlainValidator(check_blob), _BLOB_SCHEMA]
Location = Annotated[str, AfterValidator(check_location)]
