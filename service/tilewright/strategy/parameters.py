"""Finds the parameters' values, and puts them in for `$name`."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tilewright.errors import Diagnostic, InputError, suggestion
from tilewright.strategy.document import Document, KeyPath
from tilewright.strategy.values import NAME_PATTERN, Parameters, quote
from tilewright.targets import Target

REFERENCE = re.compile(rf"\$({NAME_PATTERN})")
SUBSTITUTED_KEYS = ("steps", "lowering", "kernels", "keep_markers")


def built_ins(target: Target, threads: int) -> Parameters:
    rows, columns = target.register_tile
    return {
        "threads": threads,
        "lanes": target.lanes,
        "host_mr": rows,
        "host_nr": columns,
        "host_i8_mr": target.byte_tile_rows,
        "host_vnni": target.has_vnni,
    }


def check_params_used(given: Iterable[str], used: set[str]) -> None:
    """Refuses a request's parameter that none of its texts declares or uses."""
    diagnostics = []
    for name in given:
        if name not in used:
            hint = suggestion(name, used) if used else "remove it: neither text has parameters"
            message = f"the parameter {quote(name)} is used by neither the IR nor the strategy"
            diagnostics.append(Diagnostic("request", f"{message}\n{hint}"))
    if diagnostics:
        raise InputError(diagnostics)


def substitute(document: Document, values: Mapping[str, Any], keys: Iterable[str]) -> None:
    """Replaces each `$name` under the top-level `keys`, and records where it stood."""

    def look_up(leaf: Any, path: KeyPath) -> Any:
        reference = REFERENCE.fullmatch(leaf) if isinstance(leaf, str) else None
        if reference is None:
            return leaf
        name = reference[1]
        if name not in values:
            hint = f"give it in the request or under `params`; or {suggestion(name, values)}"
            raise document.error(path, f"the parameter {quote(name)} has no value\n{hint}")
        document.parameters[path] = name
        return values[name]

    for key in keys:
        if key in document.data:
            document.data[key] = _map_leaves(document.data[key], (key,), look_up)


def _map_leaves(data: Any, path: KeyPath, change: Callable[[Any, KeyPath], Any]) -> Any:
    if isinstance(data, Mapping):
        return {key: _map_leaves(item, (*path, key), change) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_map_leaves(item, (*path, index), change) for index, item in enumerate(data)]
    return change(data, path)
