"""Output for people. Nothing that a user wrote is read as markup or as a command."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

GOOD, BAD, QUIET = "green", "bold red", "dim"
WIDTH_IN_A_PIPE = 200
# GitHub Actions obeys `::` at the start of a line. It and Azure Pipelines obey `##[` anywhere.
CI_COMMAND = re.compile(r"^[^\S\n]*::|##(?=(?:vso)?\[)", re.MULTILINE)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1, which here means a failed expectation.


def console(*, stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH_IN_A_PIPE
    return _Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def printable(words: str) -> str:
    """With each control character, but for line breaks and tabs, spelt as an escape."""
    return "".join(
        letter if letter.isprintable() or letter in "\n\t" else ascii(letter)[1:-1]
        for letter in words
    )


def text(words: str, style: str = "") -> Text:
    return Text(_without_ci_commands(printable(words)), style)


def _without_ci_commands(words: str) -> str:
    return CI_COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):x}", words)


def say(words: str, style: str = "", *, stderr: bool = False) -> None:
    console(stderr=stderr).print(text(words, style), soft_wrap=True)


def notify(words: str) -> None:
    say(words, QUIET, stderr=True)


def tell(remarks: Iterable[str]) -> None:
    for remark in remarks:
        say(f"remark: {remark}", stderr=True)


def write(document: str) -> None:
    """Prints what another program may read, byte for byte, and ends its last line."""
    sys.stdout.buffer.write(document.removesuffix("\n").encode() + b"\n")
    sys.stdout.buffer.flush()


def print_table(rows: Iterable[Sequence[str | Text]], header: Sequence[str] = ()) -> None:
    table = Table(*header, box=None, show_header=bool(header), header_style=QUIET, pad_edge=False)
    for row in rows:
        table.add_row(*(text(cell) if isinstance(cell, str) else cell for cell in row))
    for column in table.columns:
        column.overflow = "fold"
    screen = console()
    for line in screen.render_lines(table, pad=False):
        row_text = Text.assemble(*((piece.text, piece.style or "") for piece in line))
        row_text.rstrip()
        is_command = CI_COMMAND.search(row_text.plain)  # A cell may have been folded before `::`.
        screen.print(text(row_text.plain) if is_command else row_text, soft_wrap=True)
