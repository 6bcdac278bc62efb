"""The steps that tuning found to be best for kernels. `auto` uses them in place of its own."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from tilewright.cache.keys import WINNERS
from tilewright.workshop.tasks import Workshop

# The newest are kept. All are read for each model, and must fit one message to a child.
MOST_WINNERS = 500


class Winner(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # These two are for people. Another model may have the same kernel under another name.
    kernel: str
    target: str
    # In the model that it was tuned in, over the steps that it had before.
    speedup: float
    strategy: str


class Winners(BaseModel):
    """Also the file that `tilewright cache export` writes."""

    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    # By a digest of the kernel's text, the target and the threads.
    winners: dict[str, Winner]


def recall(workshop: Workshop) -> dict[str, Winner]:
    try:
        return Winners.model_validate_json(workshop.recall(WINNERS) or "").winners
    except ValidationError:
        return {}


def remember(workshop: Workshop, new: dict[str, Winner]) -> None:
    older = [pair for pair in recall(workshop).items() if pair[0] not in new]
    kept = Winners(winners=dict([*older, *new.items()][-MOST_WINNERS:]))
    workshop.remember(WINNERS, kept.model_dump_json().encode())
