"""Reads a script as the steps that do the same."""

from iree.compiler import ir

from tilewright import strategy as strategies
from tilewright.errors import InputError
from tilewright.schedule.conversion.outcome import Converted, Setting, compare_loops
from tilewright.schedule.conversion.to_steps.addressing import addressed
from tilewright.schedule.conversion.to_steps.handles import Entry
from tilewright.schedule.conversion.to_steps.reader import Reader
from tilewright.schedule.conversion.to_steps.walking import read_all
from tilewright.schedule.scripts import parse_script
from tilewright.strategy import Strategy
from tilewright.strategy.steps import Script
from tilewright.strategy.writing import write_data

# The lines of the written strategy that come before its first step.
HEAD_LINES = 2


def to_steps(script: Script, setting: Setting | None) -> Converted:
    parsed = parse_script(script)
    reader = Reader(parsed, setting.module if setting else None)
    with parsed.module.context, ir.Location.unknown():
        read_all(reader)
    entries = addressed(reader.entries)
    steps = [{entry.kind: entry.keys} if entry.keys else entry.kind for entry in entries]
    lowering = {"lowering": reader.lowering} if reader.lowering else {}
    text = write_data({"version": 1, "steps": steps, **lowering})
    if reader.idle:
        names = (name.removeprefix("transform.") for name in reader.idle)
        listed = ", ".join(f"`{name}`" for name in dict.fromkeys(names))
        reader.remark(f"steps clean up and lower by themselves, so these are left out: {listed}")
    by_script = setting.apply(Strategy(steps=[script]))[0] if setting else None
    try:
        loaded = strategies.load(text)
        if setting and by_script:
            reader.remarks += compare_loops(by_script, setting.apply(loaded)[0])
    except InputError as error:
        raise _at_its_op(error, entries) from None
    return Converted(text, reader.remarks)


def _at_its_op(error: InputError, entries: list[Entry]) -> InputError:
    """The user never saw the step that is refused. Each step has one line."""
    fault = error.diagnostics[0]
    number = (fault.line or 0) - 1 - HEAD_LINES
    if fault.source != "strategy" or not 0 <= number < len(entries):
        return error
    return entries[number].source.error(f"cannot be written as a step: {fault.message}")
