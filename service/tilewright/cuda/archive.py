"""A plan and its weights as one zip file: `plan.json`, `NAME.ptx` and `weights/NAME`."""

import dataclasses
import io
import json
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

from tilewright.cuda.plan import Array, Fault, Kept, Launch, Operand, Plan
from tilewright.errors import InputError

VERSION = 1
COMMENT = b"A GPU program, made by Tilewright"
Weights = Mapping[str, np.ndarray]


def written(plan: Plan, weights: Weights) -> bytes:
    fields = {"version": VERSION, **dataclasses.asdict(plan), "modules": list(plan.modules)}
    members = {"plan.json": json.dumps(fields, indent=1).encode()}
    members |= {f"{name}.ptx": text.encode() for name, text in plan.modules.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.comment = COMMENT
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
        for name, array in weights.items():
            archive.writestr(zipfile.ZipInfo(f"weights/{name}"), array.tobytes())
    return content.getvalue()


def read(source: str | os.PathLike[str] | IO[bytes]) -> tuple[Plan, Weights]:
    try:
        with zipfile.ZipFile(source) as archive:
            plan = _plan(archive)
            names = [kept.weight for kept in plan.kept if kept.weight is not None]
            return plan, {it: np.frombuffer(archive.read(f"weights/{it}"), "u1") for it in names}
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        message = f"{source} is not a GPU program as `tilewright export` saves it: {error}"
        raise InputError.at("request", message) from None


def _plan(archive: zipfile.ZipFile) -> Plan:
    fields = json.loads(archive.read("plan.json"))
    if (version := fields.pop("version")) != VERSION:
        raise ValueError(f"its plan has version {version}, and this release reads {VERSION}")
    parts = {
        "modules": {name: archive.read(f"{name}.ptx").decode() for name in fields["modules"]},
        "kept": [Kept(**it) for it in fields["kept"]],
        **{key: [Array(**it) for it in fields[key]] for key in ("arguments", "results")},
        **{key: [_launch(it) for it in fields[key]] for key in ("init", "run")},
    }
    return Plan(**fields | parts)


def _launch(fields: dict[str, Any]) -> Launch:
    operands = [Operand(**it) for it in fields["operands"]]
    faults = [Fault(**it) for it in fields["faults"]]
    return dataclasses.replace(Launch(**fields), operands=operands, faults=faults)
