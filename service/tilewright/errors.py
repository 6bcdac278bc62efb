"""The kinds of failure: the user's input is at fault, or we are."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

Source = Literal["ir", "strategy", "request"]


@dataclass(frozen=True)
class Diagnostic:
    """One fault in the user's text. Lines and columns count from 1."""

    source: Source
    message: str
    line: int | None = None
    column: int | None = None

    def render(self, names: Mapping[str, str] | None = None) -> str:
        """`name:line:column: message`, with the message's further lines indented."""
        name = (names or {}).get(self.source, self.source)
        place = ":".join(str(part) for part in (name, self.line, self.column) if part is not None)
        message = self.message.replace(" at ir:", f" at {(names or {}).get('ir', 'ir')}:")
        return f"{place}: " + message.replace("\n", "\n  ")


class InputError(Exception):
    """Bad IR, a bad strategy or request, a program that faults, or input past a limit."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    @classmethod
    def at(
        cls, source: Source, message: str, line: int | None = None, column: int | None = None
    ) -> Self:
        return cls([Diagnostic(source, message, line, column)])

    def __str__(self) -> str:
        return "\n".join(diagnostic.render() for diagnostic in self.diagnostics)


class LimitError(InputError):
    """The input, or a run of it, needs more than the operator allows."""


class UnverifiedError(InputError):
    """Nothing can tell whether the kernel is right."""

    @classmethod
    def because(cls, reason: str, remedy: str) -> Self:
        trust = "or take the kernel on trust: `verify: false` (`--no-verify`)"
        return cls.at("request", f"the kernel cannot be verified: {reason}\n{remedy}\n{trust}")


class Refusal(Exception):
    """A step cannot apply to an op. Raised before the IR changes; the engine adds the places."""

    # What it becomes if the step is not optional.
    kind: type[InputError] = InputError

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason, hint)
        self.reason = reason
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.reason}\n{self.hint}"


class LimitRefusal(Refusal):
    """The step would make more than the operator allows."""

    kind = LimitError


class InternalError(Exception):
    """A bug in Tilewright."""


class VerificationError(InternalError):
    """The transformed kernel computes something else than the original program."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The choice that a misspelt word was meant to be, or the choices themselves."""
    known = sorted(set(choices))
    by_lower_case = {choice.lower(): choice for choice in known}
    plain = unicodedata.normalize("NFKC", word).lower()
    close = difflib.get_close_matches(word, known, n=1) or [
        by_lower_case[found] for found in difflib.get_close_matches(plain, by_lower_case, n=1)
    ]
    if not close:
        return "choose from " + ", ".join(f"`{choice}`" for choice in known)
    # Such a character may not show, or may look like the right one.
    if foreign := next((it for it in word if not it.isascii() and it not in close[0]), None):
        name = unicodedata.name(foreign, "unnamed").lower()
        return f"it holds U+{ord(foreign):04X} ({name}); did you mean `{close[0]}`?"
    if word != word.strip():
        return f"it starts or ends with a space; did you mean `{close[0]}`?"
    return f"did you mean `{close[0]}`?"
