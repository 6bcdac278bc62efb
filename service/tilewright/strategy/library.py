"""The strategies that ship in the package."""

from importlib import resources
from importlib.resources.abc import Traversable

from tilewright.errors import InputError, suggestion
from tilewright.strategy.values import quote

SUFFIX = ".yaml"
DEFAULT = "auto"
FILE_SUFFIXES = (SUFFIX, ".yml", ".json", ".mlir")
FOR_A_FILE = "for a file: with curl, write `-F strategy=@FILE`; in Python, pass a `Path`"


def folder() -> Traversable:
    return resources.files("tilewright_strategies")


def names() -> list[str]:
    files = (entry.name for entry in folder().iterdir())
    return sorted(name.removesuffix(SUFFIX) for name in files if name.endswith(SUFFIX))


def text(name: str) -> str:
    # Only a listed name becomes a path, so no name leads out of the folder.
    if name not in names():
        message = f"the library has no strategy {quote(name)}\n{suggestion(name, names())}"
        if name.endswith(FILE_SUFFIXES) or "/" in name:
            message += f"\n{FOR_A_FILE}"
        raise InputError.at("strategy", message)
    return folder().joinpath(name + SUFFIX).read_text(encoding="utf-8")
