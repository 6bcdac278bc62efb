"""The parts of a model's search, which workers do for each other. No client sees them."""

from pydantic import BaseModel, Field, TypeAdapter

from tilewright.protocol.requests import Label, Positive, TuneRequest
from tilewright.protocol.results import Trial

MOST_PARTS = 1000
KERNELS = TypeAdapter(list[str])


class Part(BaseModel):
    """The search of one kernel."""

    kernel: Label
    budget_s: Positive


class Parts(BaseModel):
    parts: list[Part] = Field(max_length=MOST_PARTS)


class PartRequest(TuneRequest):
    """The model's own request, with the fields of a `Part`."""


class Findings(BaseModel):
    """What the search of one kernel has found so far."""

    trials: list[Trial] = []
    has_ended: bool = False
    # The best, once it has ended well, with stand-ins for the ops' names.
    steps: str | None = None

    @classmethod
    def of_failure(cls, reason: str) -> "Findings":
        return cls(trials=[Trial(params={}, error=reason)], has_ended=True)
