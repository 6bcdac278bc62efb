"""Gives each op that steps can work on names that no other op of its function has."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from iree.compiler import ir

from tilewright.ir.edit import walk
from tilewright.ir.structured import is_structured, structured
from tilewright.ir.tags import origin_of, written_name
from tilewright.ir.traits import LOOPS, PARTS, is_arithmetic
from tilewright.ir.types import is_tensor

# Bufferization makes structured ops of these.
BECOME_STRUCTURED = frozenset(
    f"tensor.{name}" for name in ("pad", "insert_slice", "concat", "generate", "splat")
)


def nameable_ops(function: ir.Operation) -> list[ir.Operation]:
    return [op for op in walk(function) if _is_nameable(op)]


def _is_nameable(op: ir.Operation) -> bool:
    name = op.name
    if name.startswith("linalg."):
        return name not in PARTS
    if is_arithmetic(name):
        return name != "arith.constant" and any(map(is_tensor, op.results))
    return name in LOOPS or name in BECOME_STRUCTURED


def kind_of(op: ir.Operation) -> str:
    """The op's name without its dialect: `matmul`."""
    return written_name(op).rpartition(".")[2]


def unique_names(
    wanted: Mapping[ir.Operation, Sequence[str]], given: Mapping[ir.Operation, Sequence[str]] = {}
) -> dict[ir.Operation, list[str]]:
    """Of several ops that want a name, the one that does most keeps it. Others add their kind.

    `given` holds the names of further ops, which keep them.
    """
    # Reading a convolution's maps changes its hash, so no op is looked up after it is weighed.
    ranked = sorted(wanted.items(), key=lambda it: _weight(it[0]))[::-1]
    owners = {name: op for op, names in given.items() for name in names}
    for op, names in ranked:
        for name in names:
            owners.setdefault(name, op)
    taken, found = set(owners), {}

    for op, names in wanted.items():
        found[op] = [
            name if owners[name] == op else claim_name(f"{name}_{kind_of(op)}", taken)
            for name in dict.fromkeys(names)
        ] or [claim_name(kind_of(op), taken)]
    return found


def claim_name(stem: str, taken: set[str], separator: str = "_") -> str:
    """The stem, with a number if it needs one. It is taken from now on."""
    choices = itertools.chain([stem], (f"{stem}{separator}{n}" for n in itertools.count(2)))
    name = next(choice for choice in choices if choice not in taken)
    taken.add(name)
    return name


def names_by_origin(ops: Iterable[ir.Operation]) -> dict[ir.Operation, Sequence[str]]:
    """Those that the ops want. Several that were made of one op want the same."""
    return {op: origin.names if (origin := origin_of(op)) else () for op in ops}


def _weight(op: ir.Operation) -> int:
    if not is_structured(op):
        return 3 if op.name == "linalg.softmax" else 0
    view = structured(op)
    return 2 if view and view.carried_loops else int(op.name != "linalg.fill")
