"""YAML 1.2 read into plain data, with the place of every key and value."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import events

from tilewright.errors import InputError, LimitError, Source
from tilewright.settings import passed_limit
from tilewright.strategy.syntax import parse
from tilewright.strategy.values import Position, quote

KeyPath = tuple[Any, ...]

MERGE_KEY = "<<"
SCHEMA_KEY = "$schema"
STRING_TAG = "tag:yaml.org,2002:str"
# The core schema of YAML 1.2, in which `no`, `on` and `2021-01-01` are words.
PLAIN_SCALARS: dict[str, Any] = {
    r"~|null|Null|NULL|": lambda _: None,
    r"true|True|TRUE": lambda _: True,
    r"false|False|FALSE": lambda _: False,
    r"[-+]?[0-9]{1,100}": int,
    r"0x[0-9a-fA-F]{1,100}|0o[0-7]{1,100}": lambda text: int(text, 0),
    r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?": float,
}


@dataclass
class Document:
    """Data and where it was written. Data that came as an object has no places."""

    data: Any
    source: Source = "strategy"
    keys: dict[KeyPath, Position] = field(default_factory=dict)
    values: dict[KeyPath, Position] = field(default_factory=dict)
    block_texts: dict[KeyPath, Position] = field(default_factory=dict)
    left_empty: set[KeyPath] = field(default_factory=set)
    # What stood where a value now does, the parameters in it, and what still waits for an op.
    written: dict[KeyPath, str] = field(default_factory=dict)
    referenced: set[str] = field(default_factory=set)
    formulas: dict[KeyPath, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def drop_schema_key(self) -> None:
        """JSON has no comments, so this key is how a file names its schema to an editor."""
        if isinstance(self.data, dict):
            self.data.pop(SCHEMA_KEY, None)

    def position(self, path: KeyPath) -> Position:
        """Of the value, or of its key if it starts on a later line, or of what encloses it."""
        while path and path not in self.values:
            path = path[:-1]
        value = self.values.get(path, (None, None))
        key = self.keys.get(path, value)
        return value if value[0] == key[0] else key

    def key_position(self, path: KeyPath) -> Position:
        return self.keys.get(path) or self.position(path)

    def require_values(self, path: KeyPath, keys: Iterable[str]) -> None:
        """A key with nothing after it is more likely a slip than a wish for its default."""
        for key in keys:
            if (*path, key) in self.left_empty:
                raise self.error((*path, key), f"`{key}` has no value\ngive one, or remove the key")

    def error(self, path: KeyPath, message: str) -> InputError:
        return InputError.at(self.source, message, *self.position(path))


def read_yaml(text: str, source: Source = "strategy") -> Document:
    if limit := passed_limit("max_strategy_bytes", len(text.encode(errors="replace"))):
        raise LimitError.at(source, f"the YAML has more bytes than {limit}")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return _Builder(text, source).build()


def read_object(data: Mapping[str, Any]) -> Document:
    """Holds a strategy that came as an object to the limits on one that came as text."""
    pending: list[tuple[Any, int]] = [(data, 0)]
    nodes = characters = 0
    while pending:
        value, depth = pending.pop()
        nodes += 1
        characters += len(value) if isinstance(value, str) else 0
        if limit := passed_limit("max_nesting", depth):
            raise LimitError.at("strategy", f"the strategy is nested deeper than {limit}")
        if excess := _excess(nodes, characters):
            raise LimitError.at("strategy", f"the strategy {excess}")
        if isinstance(value, Mapping):
            value = [*value, *value.values()]
        if isinstance(value, list | tuple):
            pending.extend((item, depth + 1) for item in value)
    return Document(dict(data))


def _excess(nodes: int, characters: int) -> str | None:
    if limit := passed_limit("max_strategy_nodes", nodes):
        return f"has more values than {limit}"
    limit = passed_limit("max_strategy_bytes", characters)
    return limit and f"has more bytes than {limit}"


def read_plain(text: str) -> Any:
    """What a scalar without quotes means."""
    for pattern, convert in PLAIN_SCALARS.items():
        if re.fullmatch(pattern, text):
            return convert(text)
    return text


def _start(event: Any) -> tuple[int, int]:
    return event.start_mark.line + 1, event.start_mark.column + 1


class _Builder:
    """Builds from the parser's events, so that it stops as soon as a limit is passed."""

    def __init__(self, text: str, source: Source) -> None:
        self.lines = text.split("\n")
        self.document = Document(None, source, lines=self.lines)
        self.seen: list[Any] = []
        self.anchors: dict[str, slice] = {}
        self.nodes = self.characters = 0
        self.events = self._expand_aliases(parse(text, source))

    def build(self) -> Document:
        for event in self.events:
            if not isinstance(event, events.NodeEvent):
                continue
            if () not in self.document.values:
                self.document.data = self._value(event, ())
            elif getattr(event, "value", None) != "":
                raise self._error(event, "a second YAML document starts here\nkeep only one")
        return self.document

    def _expand_aliases(self, parsed: Iterator[Any]) -> Iterator[Any]:
        for written in parsed:
            expanded = [written]
            if isinstance(written, events.AliasEvent):
                if written.anchor not in self.anchors:
                    name = quote(f"&{written.anchor}")
                    hint = "define it first, or put a value that starts with `*` in quotes"
                    raise self._error(written, f"there is no complete anchor {name}\n{hint}")
                expanded = self.seen[self.anchors[written.anchor]]
            for event in expanded:
                self._count(event, written)
                self.seen.append(event)
                yield event

    def _count(self, event: Any, written: Any) -> None:
        self.nodes += isinstance(event, events.NodeEvent)
        self.characters += len(getattr(event, "value", ""))
        if excess := _excess(self.nodes, self.characters):
            raise self._error(written, f"with aliases expanded, the YAML {excess}", LimitError)

    def _value(self, event: Any, path: KeyPath, depth: int = 0) -> Any:
        if limit := passed_limit("max_nesting", depth):
            raise self._error(event, f"the YAML is nested deeper than {limit}", LimitError)
        if event.tag not in (None, STRING_TAG):
            hint = "write a plain value; a Python function cannot come from text"
            raise self._error(event, f"the YAML tag {quote(event.tag)} is not supported\n{hint}")
        first = len(self.seen) - 1
        self.document.values[path] = _start(event)
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(path, depth + 1)
        elif isinstance(event, events.SequenceStartEvent):
            items = enumerate(self._children())
            value = [self._value(item, (*path, index), depth + 1) for index, item in items]
        else:
            value = self._scalar(event)
            if value is None and event.value == "":
                self.document.left_empty.add(path)
            if event.style in ("|", ">"):
                self.document.block_texts[path] = self._block_start(event)
        if event.anchor:
            self.anchors[event.anchor] = slice(first, len(self.seen))
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), events.CollectionEndEvent):
            yield event

    def _mapping(self, path: KeyPath, depth: int) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        merges = False
        for event in self._children():
            if not isinstance(event, events.ScalarEvent):
                raise self._error(event, "a key must be a word\ncheck the brackets and the `:`")
            key = self._scalar(event)
            if key in mapping:
                line = self.document.keys[(*path, key)][0]
                hint = f"it is already given on line {line}; keep one"
                raise self._error(event, f"the key {quote(key)} is repeated\n{hint}")
            merges |= key == MERGE_KEY and event.style is None
            self.document.keys[(*path, key)] = _start(event)
            mapping[key] = self._value(next(self.events), (*path, key), depth)
        return self._merge(mapping, path) if merges else mapping

    def _merge(self, mapping: dict[Any, Any], path: KeyPath) -> dict[Any, Any]:
        merged = mapping.pop(MERGE_KEY)
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self.document.error((*path, MERGE_KEY), "`<<` takes mappings, as `<<: *base`")
            mapping = defaults | mapping
        return mapping

    def _scalar(self, event: Any) -> Any:
        if re.search(r"[\ud800-\udfff]", event.value):
            return self._join_surrogates(event)
        is_plain = event.style is None and event.tag is None
        return read_plain(event.value) if is_plain else event.value

    def _join_surrogates(self, event: Any) -> str:
        """JSON, which is YAML too, escapes a character past U+FFFF as two halves."""
        try:
            return str(event.value.encode("utf-16", "surrogatepass").decode("utf-16"))
        except UnicodeError:
            raise self._error(event, "this escape is half a character\nremove it") from None

    def _block_start(self, event: Any) -> Position:
        first_line, _ = _start(event)
        body = (line for line in self.lines[first_line:] if line.strip())
        text = next(body, "")
        return first_line + 1, len(text) - len(text.lstrip(" ")) + 1

    def _error(self, event: Any, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind.at(self.document.source, message, *_start(event))
