"""Says in messages where ops came from."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping

from tilewright.errors import Diagnostic, InputError

PLACE = re.compile(r" at ir:(\d+):\d+\b(?! \(from `)")


@contextlib.contextmanager
def naming_sources(sources: Mapping[int, str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise with_sources(error, sources, has_lines=True) from None


def with_sources(error: InputError, sources: Mapping[int, str], *, has_lines: bool) -> InputError:
    """`sources` goes by line. The lines of an import count in a text that the user has not seen."""

    def place(found: re.Match[str]) -> str:
        source = sources.get(int(found[1]))
        return found[0] * has_lines + (f" (from `{source}`)" if source else "")

    def located(fault: Diagnostic) -> Diagnostic:
        message = PLACE.sub(place, fault.message)
        if fault.source != "ir":
            return dataclasses.replace(fault, message=message)
        if source := sources.get(fault.line or 0):
            note = f"in `{source}`: "
            message = note + message.removeprefix(note)
        return (
            dataclasses.replace(fault, message=message) if has_lines else Diagnostic("ir", message)
        )

    faults = list(map(located, error.diagnostics))
    return error if faults == error.diagnostics else type(error)(faults)
