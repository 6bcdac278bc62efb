"""YAML text as the parser's events, and the faults that the parser finds."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from tilewright.errors import Diagnostic, InputError, Source

FOREIGN_COMMENT = r"^[^#]*?(?<!\S)(//|/\*)"
# What the faulty line looks like, and what to do about it. The first that fits is shown.
HINTS = {
    r"^ *\t": "YAML does not allow a tab in the indentation: use spaces",
    r"^ *```": "remove the lines of the Markdown fence",
    FOREIGN_COMMENT: "a comment starts with `#` here, in JSON too",
    r"\$\{": "write a parameter as `$name`; `${NAME}` is for the IR",
    r"[\s\[,]\*": 'put a value that starts with `*` in quotes: "*"',
    r":\s+@": "YAML reserves `@`: write the name without it, or put it in quotes",
    r":\s+[%`]": "put a value that starts with `%` or a backtick in quotes",
    r"^[ -]*\w+: +[^{\[\"'#]*: ": (
        'put a value that holds `: ` in quotes, as "v2: fast"; an inner key needs a line of its own'
    ),
    r"\w:[\[{\w$]": "put a space after each `:`",
    r"": "check the indentation, and that brackets and quotes are closed",
}
# Text copied from a web page has these where YAML needs a space. They would join a word unseen.
MISPLACED_NO_BREAK_SPACE = re.compile(r"^(?: *|[^#\"'\n]*[-:,])\xa0", re.MULTILINE)

# A list item's dash without its space, or the dash or bullet that a word processor made of it.
FALSE_DASH = re.compile(r" *(?:(-)[A-Za-z{]|([\u2010-\u2015\u2022\u2212]))")


def false_dash(lines: Sequence[str], suspects: Iterable[int], source: Source) -> Diagnostic | None:
    """YAML reads such a dash as part of a word, so it is the cause of a fault on its line."""
    for number in suspects:
        if found := FALSE_DASH.match("".join(lines[number - 1 : number])):
            dash = found[1] or found[2]
            name = f"U+{ord(dash):04X} ({unicodedata.name(dash).lower()})"
            cause = "no space follows this `-`" if dash == "-" else f"this is {name}, not `-`"
            message = f"{cause}\nstart each item of a list with `- `"
            return Diagnostic(source, message, number, found[0].index(dash) + 1)
    return None


def parse(text: str, source: Source) -> Iterator[Any]:
    if found := MISPLACED_NO_BREAK_SPACE.search(text):
        message = "this is a no-break space (U+00A0)\nreplace each with a plain space"
        raise _error_at(found.end() - 1, text, source, message)
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = _ScannerWithTabs
    try:
        yield from yaml.parse(text)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, source) from None
    except ReaderError as error:
        message = f"YAML does not allow the character U+{error.character:04X}\nsave it as UTF-8"
        raise _error_at(error.position, text, source, message) from None
    except (ValueError, OverflowError, AssertionError):
        # ruamel's way to refuse an escape past U+10FFFF, or a version such as `%YAML 1.3`.
        message = "invalid YAML: an escape or a `%YAML` version is out of range\nremove it"
        raise _error_at(yaml.reader.index, text, source, message) from None


class _ScannerWithTabs(Scanner):
    """YAML allows a tab wherever it is no indentation, but ruamel only inside brackets."""

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        while self.reader.peek() == "\t" and not self._is_indenting():
            while self.reader.peek() in " \t":
                self.reader.forward()
            super().scan_to_next_token()

    def _is_indenting(self) -> bool:
        text, here = self.reader.buffer, self.reader.pointer
        has_words_before = text[here - self.reader.column : here].strip()
        return not has_words_before and not re.compile(r"[ \t]*[#\n\0]").match(text, here)


def _syntax_error(error: MarkedYAMLError, text: str, source: Source) -> InputError:
    mark = error.problem_mark
    lines = text.split("\n")
    suspects = [it.line + 1 for it in (error.context_mark, mark) if it]
    if dash := false_dash(lines, suspects, source):
        return InputError([dash])
    message = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != mark.line:
        message += f", {error.context} from line {error.context_mark.line + 1}"
    line = "".join(lines[mark.line : mark.line + 1])
    # YAML takes such a comment for the first words of what follows it.
    if mark.line and re.search(FOREIGN_COMMENT, lines[mark.line - 1]):
        line = lines[mark.line - 1]
    hint = next(hint for pattern, hint in HINTS.items() if re.search(pattern, line))
    return InputError.at(source, f"{message}\n{hint}", mark.line + 1, mark.column + 1)


def _error_at(offset: int, text: str, source: Source, message: str) -> InputError:
    before = text[:offset].split("\n")
    return InputError.at(source, message, len(before), len(before[-1]) + 1)
