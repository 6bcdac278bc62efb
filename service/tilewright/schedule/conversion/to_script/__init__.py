"""Writes steps as a script for MLIR 22's `--transform-interpreter`."""

from iree.compiler import ir

from tilewright import strategy as strategies
from tilewright.errors import InputError
from tilewright.ir.edit import walk
from tilewright.schedule.conversion.outcome import Converted, Setting, compare_loops
from tilewright.schedule.conversion.to_script import with_program, without_program
from tilewright.schedule.conversion.to_script.ending import finish
from tilewright.schedule.conversion.to_script.text import ScriptText
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.strategy import Step, Strategy
from tilewright.strategy.steps import Bufferize, Prefetch


def to_script(strategy: Strategy, setting: Setting | None) -> Converted:
    for key in ("ops", "kernels"):
        if getattr(strategy, key):
            message = f"`{key}` has no counterpart in MLIR's transform dialect\nleave it out"
            raise strategy.error(message, key)
    writer = Writer()
    if setting is None:
        without_program.write_steps(writer, strategy.steps)
        finish(writer, strategy.lowering)
        return Converted(str(writer.text), writer.text.remarks)
    by_steps, outcome = setting.apply(strategy)
    steps = outcome.strategy.steps
    # Those that `auto` or `use` has brought in.
    unasked = {step.kind for step in steps} - {step.kind for step in strategy.steps}
    if Prefetch.kind in unasked:
        writer.text.remark("MLIR has no `prefetch`, so the script does without")
        steps = [_turned_off(step) if isinstance(step, Prefetch) else step for step in steps]
    with setting.module.context, ir.Location.unknown():
        with_program.write_steps(writer, steps, setting)
    kinds = {op.name for op in walk(setting.module.operation)}
    writer.may_fold_views = kinds.isdisjoint(("memref.expand_shape", "memref.collapse_shape"))
    writer.written -= unasked & {Bufferize.kind}
    finish(writer, strategy.lowering)
    remarks = writer.text.remarks + _try_out(writer.text, by_steps, setting)
    return Converted(str(writer.text), remarks)


def _turned_off(step: Step) -> Step:
    return step.model_copy(update={"when": False})


def _try_out(text: ScriptText, by_steps: ir.Module, setting: Setting) -> list[str]:
    """Returns remarks. What MLIR refuses, or gets wrong, is laid to the op's step."""
    try:
        by_script, _ = setting.apply(strategies.load(str(text)))
        return compare_loops(by_steps, by_script) + setting.verify(str(text))
    except InputError as error:
        fault = error.diagnostics[0]
        source = text.source_at(fault.line or 0)
        subject = f"`{source.kind}`" if isinstance(source, Step) else "the strategy"
        message = f"{subject} cannot be written as a script for this program: {fault.message}"
        raise InputError.at("strategy", message, *(source.position() if source else ())) from None
