"""Writes a strategy as a person would: a line per step, short forms, no defaults."""

import io
import json
import re
import sys
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from tilewright.strategy.document import read_plain
from tilewright.strategy.formulas import replaced
from tilewright.strategy.match import BODY_WORDS, Body, Match
from tilewright.strategy.steps import Greedy, Script, Step
from tilewright.strategy.values import Node

PARAMS_NOTE = "# The steps below are written out with these values.\n"
LAST_KEYS = ("when", "optional", "mark", "benefit")
LISTED_KEYS = ("op", "name", "line", "marker", "nth")


def write_yaml(strategy: Node) -> str:
    given = _given(
        strategy, always=("version", "kernels" if dict(strategy)["kernels"] else "steps")
    )
    writers: dict[str, Callable[[Any], Any]] = {
        "ops": _block_text,
        "kernels": _kernels,
        "files": lambda files: {_plain(name): _block_text(text) for name, text in files.items()},
    }
    stream = io.StringIO()
    for key, value in given.items():
        if key == "params":
            stream.write(PARAMS_NOTE)
        _writer().dump({key: writers.get(key, _plain)(value)}, stream)
    return stream.getvalue()


def write_data(data: dict[str, Any]) -> str:
    """A strategy that was never loaded, and so still has its parameters."""

    def part(key: str, value: Any) -> Any:
        if key == "steps":
            return [part("step", step) for step in value]
        if key in ("step", "kernels", "files") and isinstance(value, dict):
            return {_plain(name): part(f"of {key}", item) for name, item in value.items()}
        return _block_text(value) if key in ("ops", "of files") else _plain(value)

    stream = io.StringIO()
    _writer().dump({key: part(key, value) for key, value in data.items()}, stream)
    return stream.getvalue()


def _writer() -> YAML:
    yaml = YAML()
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda it, _: it.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def write_word(word: str) -> str:
    """As it is written inside brackets."""
    is_plain = re.fullmatch(r"[\w/][\w./]*", word) and read_plain(word) == word
    return word if is_plain else json.dumps(word, ensure_ascii=False)


def _kernels(entries: dict[str, Node]) -> Any:
    return {
        _plain(name): {key: _plain(it) for key, it in _given(entry, always=("steps",)).items()}
        for name, entry in entries.items()
    }


def _block_text(text: str) -> Any:
    # A block scalar can hold no escapes, and shows blank edges only with extra markers.
    fits = text.replace("\n", "").isprintable() and text.removesuffix("\n") == text.strip() != ""
    return LiteralScalarString(text) if fits else DoubleQuotedScalarString(text)


def _printable(script: str) -> str:
    """A block scalar can hold no escapes. In MLIR, such characters can only be space or comment."""
    return "".join(it if it.isprintable() or it == "\n" else " " for it in script)


def _given(node: Node, always: tuple[str, ...] = ()) -> dict[str, Any]:
    fields = type(node).model_fields
    return {key: value for key, value in node if key in always or value != fields[key].default}


def _plain(value: Any) -> Any:
    if isinstance(value, Step):
        return _step(value)
    if isinstance(value, Node):
        return _plain(_short_form(value))
    if isinstance(value, dict):
        return _flow(CommentedMap((_plain(key), _plain(item)) for key, item in value.items()))
    if isinstance(value, list):
        items = [_plain(item) for item in value]
        return items if value and isinstance(value[0], Step) else _flow(CommentedSeq(items))
    if isinstance(value, str) and not _may_go_unquoted(value):
        return DoubleQuotedScalarString(value)
    if callable(value):
        return TaggedScalar(getattr(value, "__name__", "function"), tag="!python")
    return value


def _may_go_unquoted(text: str) -> bool:
    """ruamel adds quotes too, but its idea of a number and of a key is not quite the reader's."""
    return text.isprintable() and read_plain(text) == text and not text.startswith(("?", ":"))


def _flow(collection: Any) -> Any:
    collection.fa.set_flow_style()
    return collection


def _short_form(node: Node) -> Any:
    keys = _given(node)
    if isinstance(node, Body):
        return next((word for word in BODY_WORDS if word in keys), keys)
    if isinstance(node, Match):
        if node.name:
            keys["name"] = [
                name if write_word(name) == name else DoubleQuotedScalarString(name)
                for name in node.name
            ]
        keys |= {key: keys[key][0] for key in LISTED_KEYS if len(keys.get(key, ())) == 1}
        return keys["op"] if list(keys) == ["op"] else keys
    return keys


def _step(step: Step) -> Any:
    written = {*_given(step), *(path[0] for path in step.formulas)}
    given = {key: it for key, it in replaced(dict(step), step.formulas).items() if key in written}
    keys = dict(sorted(given.items(), key=lambda item: item[0] in LAST_KEYS))
    if isinstance(step, Script):
        return {step.kind: keys | {"text": LiteralScalarString(_printable(step.text))}}
    if isinstance(step, Greedy):
        return {step.kind: {key: _plain(value) for key, value in keys.items()}}
    return {step.kind: _plain(keys)} if keys else step.kind
