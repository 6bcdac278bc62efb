"""What an op's name tells of its loops, for a conversion that has no program."""

from collections.abc import Iterable

# The numbers of its parallel loops, which come first, and of all its loops.
LOOPS = {
    "linalg.dot": (0, 1),
    "linalg.matvec": (1, 2),
    "linalg.vecmat": (1, 2),
    "linalg.matmul": (2, 3),
    "linalg.batch_matvec": (2, 3),
    "linalg.batch_matmul": (3, 4),
}


def loops_by_name(names: Iterable[str]) -> tuple[int, int] | None:
    """None unless all the ops agree."""
    found = {LOOPS.get(name) for name in names}
    return found.pop() if len(found) == 1 else None
