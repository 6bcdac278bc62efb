"""When a child that died gets a second chance."""

from collections.abc import Awaitable, Callable

from tilewright.jobs.failures import may_be_the_parser
from tilewright.jobs.sandbox.channel import WITH_TRIALS
from tilewright.jobs.sandbox.supervision import ChildDiedError


async def at_most_twice(
    kind: str, attempt: Callable[[str], Awaitable[tuple[str, str]]]
) -> tuple[str, str]:
    """A fork server takes its children with it, which is no fault of theirs.

    A text that crashes MLIR's parser is read again, with trials that find the op.
    """
    try:
        return await attempt(kind)
    except ChildDiedError as death:
        with_trials = may_be_the_parser(death)
        if death.exit_code is not None and not with_trials:
            raise
    return await attempt(kind + WITH_TRIALS * with_trials)
