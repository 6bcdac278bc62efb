"""The functions that kernels call. They are written in LLVM IR and need only the C library."""

import ctypes
import functools
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

from tilewright.backends.llvm import codegen
from tilewright.targets import Target, host

SOURCES = {
    part: resources.files(__package__).joinpath(f"{part}.ll").read_text()
    for part in ("memory", "threads", "timing")
}
GIVE_BACK = "tilewright_give_back"
# For each function, the part that defines it.
PARTS = {
    name: part
    for part, source in SOURCES.items()
    for name in re.findall(r"^define \w+ @(\w+)", source, re.MULTILINE)
}


def parts_for(imports: Iterable[str]) -> list[str]:
    return sorted({PARTS[name] for name in imports if name in PARTS})


@functools.cache
def object_file(part: str, target: Target) -> bytes:
    """It runs on every CPU of the target's architecture."""
    return codegen.object_file(SOURCES[part], target)


def address(name: str) -> int:
    """In this process, all of whose kernels share one copy."""
    return int(_library(PARTS[name])[name])


def function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)(address(name))


def _library(part: str) -> Any:
    # Where two threads load it at once, both go on with the first copy, which is never unloaded.
    if part not in _loaded:
        exports = [name for name in PARTS if PARTS[name] == part]
        _loaded.setdefault(part, codegen.load(object_file(part, host()), {}, exports))
    return _loaded[part]


_loaded: dict[str, Any] = {}
