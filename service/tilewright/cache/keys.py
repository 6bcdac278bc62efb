"""The names of entries. Each holds all that could change its entry, so a stale one is not found."""

import functools
import hashlib
import os
import platform
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from tilewright.settings import limits
from tilewright.strategy import library

LOCAL_OWNER = "local"
# This memo serves all programs and releases: it holds only steps, whose outcome is verified.
WINNERS = "winners"
_LIBRARIES = ("iree-base-compiler", "llvmlite", "ml_dtypes", "numba", "numpy", "onnx", "torch")
_SOURCE_SUFFIXES = (".py", ".ll", ".json", ".lark", ".mlir", ".yaml")


@dataclass(frozen=True)
class Keys:
    """Owners share nothing. Memos, which nobody can check, are also kept apart by `scope`."""

    owner: str = LOCAL_OWNER
    scope: str = ""

    def of_memo(self, key: str) -> str:
        if key == WINNERS:
            return digest(self.owner, key)
        return digest(_circumstances(), self.owner, "memo", self.scope, key)

    def of_task(self, function: str, task: bytes) -> str:
        return digest(_circumstances(), self.owner, "task", function, task)


def digest(*parts: str | bytes) -> str:
    whole = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        whole.update(len(data).to_bytes(8))
        whole.update(data)
    return whole.hexdigest()


def _circumstances() -> str:
    return digest(code_digest(), limits().model_dump_json())


@functools.cache
def code_digest() -> str:
    """Of our source, the libraries under it, and what steers their code generator."""
    parts: list[str | bytes] = [sys.version, platform.machine()]
    parts += sorted(f"{name}={it}" for name, it in os.environ.items() if name.startswith("NUMBA_"))
    parts += [f"{name}={_version(name)}" for name in _LIBRARIES]
    for root in (Path(__file__).parents[1], Path(str(library.folder()))):
        for path in sorted(it for it in root.rglob("*") if it.suffix in _SOURCE_SUFFIXES):
            parts += [str(path.relative_to(root)), path.read_bytes()]
    return digest(*parts)


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""
