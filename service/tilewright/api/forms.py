"""Reads a multipart form as the JSON object that it stands for."""

import itertools
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

import pydantic_core
from pydantic import BaseModel

from tilewright.api.uploads import Upload
from tilewright.errors import InputError
from tilewright.protocol import files
from tilewright.settings import limits
from tilewright.strategy.values import quote
from tilewright.user_files import decoded

_TEXT_FIELDS = (*files.FILE_FIELDS, "strategy", "entry", "kernel", "target", "cpu", "to", "program")
_LIST_FIELDS = ("emit", "flags")
GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class _Part:
    text: str
    file_name: str | None


def to_fields(form: list[Upload], model: type[BaseModel]) -> tuple[object, list[Upload]]:
    """The fields, and the files that they name as blobs."""
    parts: dict[str, list[_Part]] = {}
    blobs = []
    for upload in form:
        file_name = None if upload.file_name == "-" else upload.file_name  # curl's name for stdin.
        if upload.name == "ir" and "ir" in parts:  # Before many large texts are in memory.
            raise _repeated(upload.name)
        if _is_blob(upload):
            blobs.append(upload)
            text = files.BLOB_PREFIX + upload.checksum.hexdigest()
        else:
            text = decode(upload.read(), quote(upload.name))
        parts.setdefault(upload.name, []).append(_Part(text, file_name))
    fields = {name: _value(name, given, model) for name, given in parts.items()}
    if "names" in model.model_fields:
        file_names = {
            name: parts[name][0].file_name for name in ("ir", "strategy") if name in parts
        }
        fields.setdefault("names", {name: file for name, file in file_names.items() if file})
    return fields, blobs


def decode(data: bytes, subject: str) -> str:
    if data.startswith(files.MLIR_BYTECODE_MAGIC):
        raise InputError.at("request", f"{subject} is MLIR bytecode\nprint it with mlir-opt")
    if data.startswith(GZIP_MAGIC):
        raise InputError.at("request", f"{subject} is compressed with gzip\nsend it uncompressed")
    return decoded(data, subject)


def parse_json(text: str, subject: str, hint: str = "") -> object:
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        reason, *place = re.split(r" at line (\d+) column (\d+)$", str(error))
        message = f"{subject} is not valid JSON: {reason}\n{hint}".strip()
        raise InputError.at("request", message, *map(int, place[:2])) from None
    _refuse_repeated_keys(text, subject)
    return value


def too_many_values() -> InputError:
    limit = limits().describe("max_strategy_nodes")
    return InputError.at("request", f"the body has more JSON values than {limit}")


def _refuse_repeated_keys(text: str, subject: str) -> None:
    """pydantic's parser, which bounds the depth and gives the better messages, keeps the last."""
    objects = itertools.count(1)

    def check(pairs: list[tuple[str, object]]) -> None:
        if max(next(objects), len(pairs)) > limits().max_strategy_nodes:
            raise too_many_values()
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError.at("request", f"{subject} repeats the key {quote(key)}\nkeep one")

    json.loads(text, object_pairs_hook=check)


def _is_blob(upload: Upload) -> bool:
    """A program's text stays in the request if it fits there."""
    if not upload.may_be_large:
        return False
    if upload.name != "ir":
        return True
    start = upload.read(len(files.ZIP_MAGIC))
    is_binary = files.is_binary_program(start, upload.file_name or "")
    return is_binary or upload.size > limits().max_body_bytes


def _value(name: str, parts: list[_Part], model: type[BaseModel]) -> object:
    first = parts[0]
    if name not in model.model_fields:
        return first.text  # The model refuses the name, and suggests another.
    if name in _LIST_FIELDS and not first.text.lstrip().startswith("["):
        return [part.text for part in parts]
    if name == "strategies" and (len(parts) > 1 or not first.text.lstrip().startswith("{")):
        return _named_strategies(parts)
    if name == "external_data" and all(part.file_name for part in parts):
        return _by_file_name(parts)
    if len(parts) > 1:
        raise _repeated(name)
    if name in _TEXT_FIELDS:
        return first.text
    hint = "in a form, each field but the texts holds JSON, as in -F 'params={\"M\": 24}'"
    return parse_json(first.text, quote(name), hint)


def _repeated(name: str) -> InputError:
    return InputError.at("request", f"the form has {quote(name)} more than once")


def _by_file_name(parts: list[_Part]) -> dict[str | None, str]:
    blobs = {part.file_name: part.text for part in parts}
    if len(blobs) < len(parts):
        hint = (
            "give each the name that the model has for it: -F 'external_data=@FILE;filename=NAME'"
        )
        raise InputError.at("request", f"two files of `external_data` have one name\n{hint}")
    return blobs


def _named_strategies(parts: list[_Part]) -> dict[str, str]:
    """A file goes by its name without the suffix, a library strategy by its own."""
    strategies: dict[str, str] = {}
    for part in parts:
        name = PurePosixPath(part.file_name).stem if part.file_name else part.text
        if name in strategies:
            raise InputError.at("request", f"two strategies are named {quote(name)}\nrename one")
        strategies[name] = part.text
    return strategies
