"""The steps that direct the others."""

from typing import Self

from pydantic import Field, StrictBool, StrictStr, model_validator

from tilewright.strategy.steps.base import Step, WrittenStep
from tilewright.strategy.values import Marker, Parameters, Text


class Specialize(Step):
    """Makes two versions of the op, of which its sizes pick one at run time."""

    kind = "specialize"
    condition: StrictBool = Field(description="For example `size(0) == 1`.")
    else_mark: Marker | None = Field(None, description="Marker for the other version.")


class Bufferize(Step):
    """Puts the op's function on buffers."""

    kind = "bufferize"


class Mark(Step):
    """Only selects and marks."""

    kind = "mark"


class Greedy(Step):
    """Applies its steps, highest benefit first, until none applies."""

    kind = "greedy"
    steps: list[WrittenStep] = Field(min_length=1, description="Each has a `match`.")


class Use(Step):
    """Runs a library strategy, or one from a file."""

    kind = "use"
    strategy: Text = Field(description="A name in the library, or a `.yaml` or `.mlir` file.")
    params: Parameters = Field({}, description="Values for that strategy's parameters.")


class Auto(Step):
    """Picks steps for each op from its maps, its sizes and the CPU."""

    kind = "auto"


class Script(Step):
    """Runs a script in MLIR's transform dialect on the whole program."""

    kind = "script"
    text: StrictStr = Field(description="The script. `${NAME}` stands for a parameter.")

    @model_validator(mode="after")
    def _selects_by_itself(self) -> Self:
        if self.match or self.mark or self.optional:
            raise ValueError("a script finds its own ops\nleave out `match`, `mark` and `optional`")
        return self
