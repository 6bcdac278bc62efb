"""Joins ELF object files into one, as `ld -r` does. No byte of their code changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright.targets import CACHE_LINE_BYTES


def _fields(text: str) -> np.dtype[Any]:
    return np.dtype([tuple(field.split(":")) for field in text.split()])


HEADER = _fields(
    "start:V40 table:<u8 flags:<u4 size:<u2 segments:<u4 entry:<u2 count:<u2 names:<u2"
)
SECTION = _fields(
    "name:<u4 type:<u4 flags:<u8 address:<u8 offset:<u8 size:<u8 link:<u4 info:<u4 "
    "align:<u8 entry:<u8"
)
SYMBOL = _fields("name:<u4 info:u1 other:u1 section:<u2 value:<u8 size:<u8")
RELOCATION = _fields("offset:<u8 type:<u4 symbol:<u4 addend:<i8")
BITS, SYMBOLS, STRINGS, RELOCATIONS, NO_BITS = 1, 2, 3, 4, 8
WRITABLE_AND_LOADED = 3
OBJECT, KIND_MASK, UNDEFINED, FIRST_SPECIAL_SECTION = 1, 0xF, 0, 0xFF00
# The sections that the result starts with, after the null one.
SYMBOL_TABLE, STRING_TABLE = 1, 2


@dataclass
class Section:
    name: str
    header: Any
    content: bytes | NDArray[Any] = b""


@dataclass(eq=False)
class Symbol:
    name: str
    entry: Any

    @property
    def is_local(self) -> bool:
        return bool(self.entry["info"] <= KIND_MASK)


def link(
    objects: Sequence[bytes],
    data: Mapping[str, NDArray[np.uint8]],
    public: Collection[str],
    renamed: Mapping[str, str] = {},
) -> bytes:
    """`data` defines further symbols. Of all that are defined, only the `public` ones are seen."""
    sections = [
        Section("", _record(SECTION)),
        Section(".symtab", _record(SECTION, type=SYMBOLS, align=8, entry=SYMBOL.itemsize)),
        Section(".strtab", _record(SECTION, type=STRINGS, align=1)),
    ]
    # Each section of relocations, with the symbols that its numbers stand for.
    relocations: list[tuple[Section, list[Symbol]]] = []
    symbols = [_add_data(sections, name, content) for name, content in data.items()]
    for object_file in objects:
        first = len(sections)
        own = _add_object(sections, object_file)
        symbols += own[1:]
        relocations += [(it, own) for it in sections[first:] if it.header["type"] == RELOCATIONS]
    for symbol in (it for it in symbols if not it.is_local):
        symbol.name = renamed.get(symbol.name, symbol.name)
    ordered, numbers = _resolve(symbols, public)
    for section, own in relocations:
        section.content = entries = np.frombuffer(section.content, RELOCATION).copy()
        entries["symbol"] = [numbers.get(own[number], 0) for number in entries["symbol"]]
    return _write(objects[0], sections, ordered)


def _record(layout: np.dtype[Any], **fields: int) -> Any:
    return np.array([tuple(fields.get(name, 0) for name in layout.names or ())], layout)[0]


def _add_data(sections: list[Section], name: str, content: NDArray[np.uint8]) -> Symbol:
    header = _record(SECTION, flags=WRITABLE_AND_LOADED, size=content.size, align=CACHE_LINE_BYTES)
    header["type"] = BITS if content.any() else NO_BITS
    sections.append(Section(".data", header, content) if content.any() else Section(".bss", header))
    entry = _record(SYMBOL, info=0x10 | OBJECT, section=len(sections) - 1, size=content.size)
    return Symbol(name, entry)


def _add_object(sections: list[Section], object_file: bytes) -> list[Symbol]:
    """Returns its symbols. LLVM keeps their names and those of the sections in one table."""
    header = np.frombuffer(object_file, HEADER, 1)[0]
    headers = np.frombuffer(object_file, SECTION, header["count"], header["table"]).copy()
    contents = [object_file[it["offset"] : it["offset"] + it["size"]] for it in headers]
    strings: bytes = contents[header["names"]]

    def name(entry: Any) -> str:
        return strings[entry["name"] : strings.index(b"\0", entry["name"])].decode()

    kept = [n for n, it in enumerate(headers) if it["type"] not in (0, SYMBOLS, STRINGS)]
    places = {UNDEFINED: UNDEFINED} | {old: new for new, old in enumerate(kept, len(sections))}
    for number in kept:
        own = headers[number]
        if own["type"] == RELOCATIONS:
            own["link"], own["info"] = SYMBOL_TABLE, places[own["info"]]
        sections.append(Section(name(own), own, contents[number] * bool(own["type"] != NO_BITS)))
    entries = np.frombuffer(contents[list(headers["type"]).index(SYMBOLS)], SYMBOL).copy()
    for entry in entries:
        if entry["section"] < FIRST_SPECIAL_SECTION:
            entry["section"] = places[entry["section"]]
    return [Symbol(name(entry), entry) for entry in entries]


def _resolve(
    symbols: list[Symbol], public: Collection[str]
) -> tuple[list[Symbol], dict[Symbol, int]]:
    """The new table, in which locals come first, and where in it each symbol is."""
    shared = [symbol for symbol in symbols if not symbol.is_local]
    # A definition comes last, and so stands for all of its name.
    shared.sort(key=lambda symbol: bool(symbol.entry["section"] != UNDEFINED))
    chosen = {symbol.name: symbol for symbol in shared}
    kept = [symbol for symbol in symbols if symbol.is_local] + list(chosen.values())
    for name, symbol in chosen.items():
        if symbol.entry["section"] != UNDEFINED and name not in public:
            symbol.entry["info"] &= KIND_MASK
    ordered = [Symbol("", _record(SYMBOL)), *sorted(kept, key=lambda it: not it.is_local)]
    numbers = {symbol: number for number, symbol in enumerate(ordered)}
    return ordered, numbers | {symbol: numbers[chosen[symbol.name]] for symbol in shared}


def _write(model: bytes, sections: list[Section], symbols: list[Symbol]) -> bytes:
    strings = bytearray()
    named = [(it.name, it.header) for it in sections] + [(it.name, it.entry) for it in symbols]
    for name, record in named:
        record["name"] = len(strings) if name else 0
        strings += name.encode() + b"\0"
    table = sections[SYMBOL_TABLE]
    table.header["link"], table.header["info"] = STRING_TABLE, sum(it.is_local for it in symbols)
    table.content = b"".join(symbol.entry.tobytes() for symbol in symbols)
    sections[STRING_TABLE].content = bytes(strings)
    file = bytearray(HEADER.itemsize)
    for section in sections[1:]:
        section.header["offset"] = len(file)
        file += memoryview(section.content).cast("B")  # type: ignore[arg-type]
        if section.header["type"] != NO_BITS:
            section.header["size"] = len(file) - section.header["offset"]
        file += bytes(-len(file) % CACHE_LINE_BYTES)
    header = np.frombuffer(model, HEADER, 1).copy()
    header["table"], header["count"], header["names"] = len(file), len(sections), STRING_TABLE
    file[: HEADER.itemsize] = header.tobytes()
    return b"".join([file, *(section.header.tobytes() for section in sections)])
