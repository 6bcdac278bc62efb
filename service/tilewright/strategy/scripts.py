"""Transform scripts as strategies: tells them from YAML, and says where their faults are."""

import re
from collections.abc import Callable
from typing import Any

from tilewright.errors import InputError, Source
from tilewright.strategy.document import Document, read_object
from tilewright.strategy.model import Strategy
from tilewright.strategy.steps import Script

COMMENT = re.compile(r"//[^\n]*")
SEQUENCE = re.compile(r"\btransform\.(named_sequence|sequence|with_pdl_patterns)\b")
MLIR = re.compile(r"\s*(module\b|func\.func\b|(%[^=\n]*= *)?transform\.\w)")
YAML_KEY = re.compile(r"(?<![\w%@.])(steps|kernels)[\"']?\s*:")
PARAMETER = re.compile(rf"{COMMENT.pattern}|\$\{{(\w+)\}}")
# Among a step's places: where its text starts, if that is a file of its own or part of the program.
STARTS: dict[Source, str] = {"strategy": "script file", "ir": "script in the program"}
# The same, for a text inside YAML.
BLOCK = "script in a block"
TEXT_PATH = ("steps", 0, Script.kind, "text")


class ChangedResultError(InputError):
    """A script has made a program that computes something else."""


def is_script(text: str) -> bool:
    code = COMMENT.sub("", text.removeprefix("\ufeff"))
    return bool(SEQUENCE.search(code) or MLIR.match(code)) and not YAML_KEY.search(code)


def read_script(text: str) -> Document:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    document = read_object({"steps": [{Script.kind: {"text": text}}]})
    document.block_texts[TEXT_PATH] = (1, 1)
    return document


def with_parameters(text: str, value_of: Callable[[str], Any]) -> str:
    def spelled(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        value = value_of(found[1])
        return str(value).lower() if isinstance(value, bool) else str(value)

    return PARAMETER.sub(spelled, text)


def from_program(strategy: Strategy, text: str) -> Strategy:
    """With the script as its step. `text` has each op at its place in the program."""
    script = Script(text=text.lstrip("\n"))
    script.place({STARTS["ir"]: (len(text) - len(script.text) + 1, 1)})
    return strategy.model_copy(update={"steps": [script]})


def line_in_file(script: Script, line: int) -> int | None:
    """Of the user's text, for a line of the script."""
    start = next(filter(None, map(script.places.get, (*STARTS.values(), BLOCK))), None)
    return start[0] + line - 1 if start and start[0] else script.position()[0]


def script_error(
    script: Script, message: str, line: int, column: int = 1, kind: type[InputError] = InputError
) -> InputError:
    """`line` and `column` count in the script's own text."""
    for source, key in STARTS.items():
        if key in script.places:
            return kind.at(source, message, line_in_file(script, line), column)
    message = f"line {line} of the script: {message}"
    return kind.at("strategy", message, line_in_file(script, line))
