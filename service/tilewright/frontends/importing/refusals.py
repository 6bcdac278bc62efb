"""One message for all that cannot be imported of a model."""

from collections.abc import Iterable
from typing import NamedTuple

from tilewright.errors import InputError

MOST_NODES_NAMED = 3
LONGEST_CAUSE = 160


class Obstacle(NamedTuple):
    op: str
    node: str
    cause: str = ""


class UnsupportedOpsError(InputError):
    """`obstacles` says which, for an importer that can write them in other ops."""

    obstacles: list[Obstacle]


def refusal(obstacles: Iterable[Obstacle]) -> UnsupportedOpsError:
    found = list(dict.fromkeys(obstacles))
    nodes: dict[tuple[str, str], list[str]] = {}
    for op, node, cause in found:
        nodes.setdefault((op, cause.partition("\n")[0][:LONGEST_CAUSE]), []).append(f"`{node}`")
    lines = ["the model has ops that cannot be compiled"]
    for (op, cause), names in nodes.items():
        more = len(names) - MOST_NODES_NAMED
        listed = ", ".join(names[:MOST_NODES_NAMED]) + (f" and {more} more" if more > 0 else "")
        lines.append(f"{op} at {listed}" + (f": {cause}" if cause else ""))
    lines.append("express them in other ops, or export the model without them")
    error = UnsupportedOpsError.at("ir", "\n".join(lines))
    error.obstacles = found
    return error
