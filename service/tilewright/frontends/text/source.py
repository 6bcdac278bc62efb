"""The user's text under a series of rewrites, each of which can say where a character came from."""

import bisect
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tilewright.errors import InputError


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class _Rewrite(NamedTuple):
    edits: list[Edit]
    new_starts: list[int]

    def undo(self, offset: int) -> int:
        """Whatever an edit wrote stands where the text that it replaced began."""
        index = bisect.bisect_right(self.new_starts, offset) - 1
        if index < 0:
            return offset
        edit = self.edits[index]
        past_edit = offset - self.new_starts[index] - len(edit.text)
        return edit.start if past_edit < 0 else edit.end + past_edit


def line_starts(text: str) -> list[int]:
    return [0, *(newline.end() for newline in re.finditer("\n", text))]


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._line_starts = line_starts(text)
        self._rewrites: list[_Rewrite] = []

    def apply(self, edits: Iterable[Edit]) -> None:
        """Makes edits that do not overlap."""
        rewrite = _Rewrite(sorted(edits), [])
        if not rewrite.edits:
            return
        pieces = []
        done = growth = 0
        for edit in rewrite.edits:
            pieces += [self.text[done : edit.start], edit.text]
            rewrite.new_starts.append(edit.start + growth)
            growth += len(edit.text) - (edit.end - edit.start)
            done = edit.end
        self.text = "".join([*pieces, self.text[done:]])
        self._rewrites.append(rewrite)

    def substitute(
        self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str | None]
    ) -> None:
        """Replaces each match, except where `replacement` gives None."""
        self.apply(
            Edit(*found.span(), text)
            for found in pattern.finditer(self.text)
            if (text := replacement(found)) is not None
        )

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column in the user's text of an offset into the present text."""
        for rewrite in reversed(self._rewrites):
            offset = rewrite.undo(offset)
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def error(self, offset: int, message: str, kind: type[InputError] = InputError) -> InputError:
        return kind.at("ir", message, *self.position(offset))
