"""Ends a command that cannot go on with a message and a status."""

import os
import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tilewright.cli import terminal
from tilewright.cli.status import Status
from tilewright.errors import Diagnostic, InputError, InternalError
from tilewright.jobs.startup import read_settings
from tilewright.protocol import Problem

LONGEST_EXCERPT = 160


@dataclass
class CommandError(Exception):
    """`names` and `texts` are those of the user's files, by the source that a diagnostic names."""

    problem: Problem
    names: Mapping[str, str] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)

    def describe(self) -> str:
        names = {"request": "error", **self.names}
        faults = [it.render(names) + self._excerpt(it) for it in self.problem.diagnostics]
        return "\n".join(faults) or f"error: {self.problem.detail}"

    def _excerpt(self, fault: Diagnostic) -> str:
        lines = self.texts.get(fault.source, "").split("\n")
        if not fault.line or not fault.column or fault.line > len(lines):
            return ""
        line = lines[fault.line - 1].rstrip().replace("\t", " ")
        if not fault.column - 1 <= len(line) <= LONGEST_EXCERPT or not line:
            return ""
        return f"\n{fault.line:>5} | {line}\n      | {'^':>{fault.column}}"


def guarded(command: Callable[[], Status], as_json: bool, settings_first: bool) -> Status:
    try:
        if settings_first:
            read_settings()
        return command()
    except (InputError, InternalError) as error:
        return _report(CommandError(Problem.of(error)), as_json)
    except CommandError as error:
        return _report(error, as_json)
    except KeyboardInterrupt as interrupt:
        terminal.say("interrupted", stderr=True)
        return Status.of_interrupt(interrupt)
    except BrokenPipeError:
        # Python flushes standard output again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        traceback.print_exc()
        terminal.say("error: this is a bug in Tilewright", stderr=True)
    return Status.OTHER_FAILURE


def _report(error: CommandError, as_json: bool) -> Status:
    if as_json:
        terminal.write(error.problem.model_dump_json())
    else:
        terminal.say(error.describe(), stderr=True)
    return Status.of_http_error(error.problem.status)
