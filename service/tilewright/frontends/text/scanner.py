"""Just enough of MLIR's lexical structure to find the parts of an op in code without literals."""

import re

from tilewright.frontends.text.source import Source

# `->`, `>=` and `<=` are matched so that they do not count as brackets.
BRACKET = re.compile(r"->|>=|<=|[(\[{<>}\])]")
BRACKET_OR_COMMA = re.compile(rf"{BRACKET.pattern}|,")
DEPTH_CHANGE = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)
SPACE = re.compile(r"\s*")
TYPE_NAME = re.compile(r"!?[A-Za-z_][\w.$]*")
TYPE_ALIAS = re.compile(r"(![\w.$]+)\s*=\s*(?=[!A-Za-z])")
# Before a bare word: it is neither part of a longer name nor a value, symbol, alias or label.
WORD_START = r"(?<![\w.$%@#!^-])"


class Scanner:
    """A cursor in the source. `form` is how the construct is written, for error messages."""

    def __init__(self, source: Source, offset: int, form: str) -> None:
        self.source = source
        self.offset = offset
        self.form = form

    def at(self, text: str) -> bool:
        return self.source.text.startswith(text, self.next_offset())

    def next_offset(self) -> int:
        space = SPACE.match(self.source.text, self.offset)
        return space.end() if space else self.offset

    def take(self, text: str) -> bool:
        if found := self.at(text):
            self.offset = self.next_offset() + len(text)
        return found

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self._expected(f"`{text}`")

    def group(self, opening: str) -> str:
        """The text between a bracket and its partner."""
        self.expect(opening)
        start, depth = self.offset, 1
        for bracket in BRACKET.finditer(self.source.text, start):
            depth += DEPTH_CHANGE.get(bracket[0], 0)
            if depth == 0:
                self.offset = bracket.end()
                return self.source.text[start : bracket.start()]
        message = f"this `{opening}` is never closed\nthe form is `{self.form}`"
        raise self.source.error(start - 1, message)

    def optional_group(self, opening: str) -> str:
        return self.group(opening) if self.at(opening) else ""

    def match(self, pattern: re.Pattern[str], what: str) -> str:
        found = pattern.match(self.source.text, self.next_offset())
        if found is None:
            raise self._expected(what)
        self.offset = found.end()
        return found[0]

    def type(self) -> str:
        name = self.match(TYPE_NAME, "a type")
        return f"{name}<{self.group('<')}>" if self.at("<") else name

    def types(self) -> list[str]:
        if self.at("("):
            return split_at_commas(self.group("("))
        types = [self.type()]
        while self.take(","):
            types.append(self.type())
        return types

    def operands(self, keyword: str) -> tuple[list[str], list[str]]:
        """The values and the types in `keyword(%a, %b : type, type)`, if that comes next."""
        values, _, types = (self.group("(") if self.take(keyword) else "").partition(":")
        return split_at_commas(values), split_at_commas(types)

    def _expected(self, what: str) -> Exception:
        return self.source.error(self.next_offset(), f"expected {what}\nthe form is `{self.form}`")


def split_at_commas(text: str) -> list[str]:
    """The items of a list, whose own brackets may hold further commas."""
    items = []
    start = depth = 0
    for token in BRACKET_OR_COMMA.finditer(text):
        depth += DEPTH_CHANGE.get(token[0], 0)
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()] if text.strip() else []


class Aliases:
    """Looks through the `!name = type` definitions of the source."""

    def __init__(self, source: Source) -> None:
        self._types: dict[str, str] = {}
        for found in TYPE_ALIAS.finditer(source.text):
            type_ = Scanner(source, found.end(), "!name = type").type()
            self._types[found[1]] = self._types.get(type_, type_)

    def resolved(self, type_: str) -> str:
        return self._types.get(type_, type_)

    def kind(self, type_: str) -> str:
        """Such as `memref` or `f32`."""
        return self.resolved(type_).partition("<")[0].strip()
