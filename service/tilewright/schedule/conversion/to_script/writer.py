"""What the steps share while they are written."""

from collections.abc import Callable
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.schedule.conversion.to_script.subjects import Key, Subject
from tilewright.schedule.conversion.to_script.text import ScriptText
from tilewright.strategy import Step


@dataclass
class Writer:
    text: ScriptText = field(default_factory=ScriptText)
    subjects: dict[Key, Subject] = field(default_factory=dict)
    # With a program: its ops as the step that is being written has left them.
    outcome: dict[Key, ir.Operation] = field(default_factory=dict)
    # To unroll or to peel a loop kills the handles inside it, so that waits for the end.
    # Each has the depth of its loop.
    postponed: list[tuple[int, Step, Callable[[], None]]] = field(default_factory=list)
    # The kinds of the steps that were written.
    written: set[str] = field(default_factory=set)
    # MLIR 22 hoists no transfer of a view, and may never finish folding a reshape into one.
    may_fold_views: bool = False

    def leave_out(self, step: Step, *keys: str) -> None:
        """Keys that change neither the result nor the loops."""
        fields = type(step).model_fields
        given = [f"`{key}`" for key in keys if getattr(step, key) != fields[key].default]
        if given:
            self.text.remark(f"MLIR's `{step.kind}` does without {', '.join(given)}")
