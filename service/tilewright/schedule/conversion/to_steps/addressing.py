"""Says how each step finds its ops: by the chain, by the script's own filter, or by a marker."""

from collections.abc import Sequence
from typing import Any

from tilewright.schedule.conversion.to_steps.handles import Entry, Ops

# These leave every op of the kind that it was, and in its order.
KEEP_KINDS = ("tile", "fuse", "bufferize", "mark")
# What the other steps may make.
MADE_KINDS = {"linalg.generic", "linalg.fill", "linalg.copy", "linalg.mmt4d"}


def is_stable(ops: Ops, entries: Sequence[Entry]) -> bool:
    """Whether their filter still takes the same ops after these steps."""
    keys = ops.match or {}
    later = entries[ops.since :]
    if "name" in keys:
        return True
    if "marker" in keys:
        return not any(entry.ops is ops for entry in later)
    if "scf.for" in ops.kinds or keys.keys() & {"result_type", "operand_type"}:
        return not later
    is_wide = "nth" in keys or not ops.kinds or bool(MADE_KINDS.intersection(ops.kinds))
    changing = (entry for entry in later if entry.kind not in KEEP_KINDS)
    return not any(is_wide or entry.ops is ops or not entry.ops.kinds for entry in changing)


def addressed(entries: list[Entry]) -> list[Entry]:
    """With `match`, `mark` and `producers` among their keys, and the `mark` steps they need."""
    markers = _Markers(entries)
    filters = []
    for number, entry in enumerate(entries):
        is_chained = number > 0 and entries[number - 1].ops is entry.ops
        filters.append(None if is_chained else markers.filter_of(entry.ops, number))
        if entry.producers and all(ops.match for ops in entry.producers):
            entry.keys["producers"] = markers.union_of(entry.producers, number)
    asked = [(entry.ops.match or {}).get("marker") for entry in entries]
    steps = []
    for number, entry in enumerate(entries):
        marks = markers.steps.get(number, [])
        match = filters[number] or (markers.filter_of(entry.ops, number) if marks else None)
        steps += [*marks, entry]
        entry.keys = ({"match": _short(match)} if match else {}) | entry.keys
        if entry.keys.get("merge_mark") not in asked:
            entry.keys.pop("merge_mark", None)
        # As in MLIR, to find nothing is no fault.
        if entry.ops.originals == []:
            entry.keys["optional"] = True
    return steps


class _Markers:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._names: dict[Ops, str] = {}
        # By the number of the entry that they go before.
        self.steps: dict[int, list[Entry]] = {}

    def filter_of(self, ops: Ops, number: int) -> dict[str, Any]:
        if ops.match and is_stable(ops, self._entries[:number]):
            return ops.match
        return {"marker": self._mark(ops, number)}

    def union_of(self, producers: list[Ops], number: int) -> Any:
        filters = [self.filter_of(ops, number) for ops in producers]
        if len(filters) == 1:
            return _short(filters[0])
        for key in ("op", "name"):
            if all(it.keys() == {key} for it in filters):
                return _short({key: list(dict.fromkeys(n for it in filters for n in it[key]))})
        return {"marker": [self._mark(ops, number) for ops in producers]}

    def _mark(self, ops: Ops, number: int) -> str:
        """Sees to it that the ops have a marker when that entry's turn comes."""
        assert ops.match
        is_new = ops not in self._names
        stem = (ops.kinds or ["ops"])[0].rpartition(".")[2]
        marker = self._names.setdefault(ops, f"{stem}{len(self._names) + 1}")
        if earlier := [entry for entry in self._entries[:number] if entry.ops is ops]:
            earlier[-1].keys["mark"] = marker
        elif is_new:
            keys = {"match": _short(ops.match), "mark": marker}
            step = Entry("mark", keys, ops, self._entries[number].source)
            self.steps.setdefault(min(ops.since, number), []).append(step)
        return marker


def _short(match: dict[str, Any]) -> Any:
    keys = dict(match)
    for key in ("op", "name"):
        if len(keys.get(key, ())) == 1:
            keys[key] = keys[key][0]
    return keys["op"] if keys.keys() == {"op"} else keys
