"""Finds the parameters' values, and puts them in for `$name`."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tilewright.errors import Diagnostic, InputError, suggestion
from tilewright.strategy import expressions, scripts
from tilewright.strategy.document import Document, KeyPath
from tilewright.strategy.values import NAME_PATTERN, Parameters, quote
from tilewright.targets import Target

REFERENCE = re.compile(rf"\$({NAME_PATTERN})")
EXPRESSION = re.compile(r"[$(]|[\w\s]([*/%+<>]|[=!]=|- )")
# Keys that are needed before there is an op.
SIZELESS_KEYS = ("match", "producers", "params", "optional", "benefit")
# Until an op is matched, a number that depends on it is 1, unless that is illegal.
STAND_INS = {"threads": 32, "tile": 2}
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
        "host_bf16_dot": target.has_bf16_dot,
        "host_amx": target.has_amx,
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
    """Replaces each `$name` and expression under the top-level `keys`, and records where."""
    for key in keys:
        if key in document.data:
            change = functools.partial(_value, document, values)
            document.data[key] = _map_leaves(document.data[key], (key,), change)


def substitute_defaults(document: Document, values: Parameters, given: Parameters) -> None:
    """A default may follow from those before it, at the values that the request gives them."""
    if isinstance(declared := document.data.get("params"), Mapping):
        known, defaults = dict(values), {}
        for name, leaf in declared.items():
            defaults[name] = _value(document, known, leaf, ("params", name))
            if name not in given and isinstance(defaults[name], expressions.Value):
                known[name] = defaults[name]
        document.data["params"] = defaults


def _value(document: Document, values: Mapping[str, Any], leaf: Any, path: KeyPath) -> Any:
    if not isinstance(leaf, str):
        return leaf

    def look_up(name: str) -> Any:
        if name not in values:
            hint = f"give it in the request or under `params`; or {suggestion(name, values)}"
            raise document.error(path, f"the parameter {quote(name)} has no value\n{hint}")
        document.referenced.add(name)
        document.written[path] = leaf
        return values[name]

    if path[-2:] == scripts.TEXT_PATH[-2:]:
        return scripts.with_parameters(leaf, look_up)
    if reference := REFERENCE.fullmatch(leaf):
        return look_up(reference[1])
    if not EXPRESSION.search(leaf) or "${" in leaf or _holds_text(path):
        return leaf
    text = REFERENCE.sub(lambda found: _apart(found, look_up(found[1])), leaf)
    document.written[path] = leaf
    try:
        tree = expressions.parse(text)
        if not expressions.uses_sizes(tree):
            return expressions.evaluate(tree)
    except expressions.ExpressionError as error:
        raise document.error(path, f"in {quote(leaf)}: {error}") from None
    keys = _keys_in_step(path)
    if not keys or keys[0] in SIZELESS_KEYS:
        hint = "use it in a step's `when` or in its own numbers, or give the size as a parameter"
        raise document.error(path, f"`size` is that of a matched op, and here is none\n{hint}")
    document.formulas[path] = " ".join(text.split())
    is_truth = expressions.is_condition(tree) or keys[0] in ("when", "condition")
    return is_truth or STAND_INS.get(keys[0], 1)


def _apart(reference: re.Match[str], value: expressions.Value) -> str:
    """The value as it stands in an expression. `2$M` must not become one longer number."""
    text, start = reference.string, reference.start()
    ahead = " " if re.fullmatch(r"[\w.]", text[start - 1 : start]) else ""
    behind = " " if text.startswith(".", reference.end()) else ""
    return ahead + expressions.literal(value) + behind


def _keys_in_step(path: KeyPath) -> KeyPath:
    """The rest of the path inside the innermost step."""
    starts = [n for n, key in enumerate(path[:-3]) if key == "steps" and type(path[n + 1]) is int]
    return path[starts[-1] + 3 :] if starts else ()


def _holds_text(path: KeyPath) -> bool:
    keys = _keys_in_step(path)
    if not keys:
        return path[0] in ("steps", "kernels") and "lowering" not in path[2:]
    if keys[0] in ("match", "producers"):
        return not {"line", "rank", "nth", "may_be_absent"}.intersection(keys[1:2])
    return str(keys[0]).endswith(("mark", "strategy"))


def _map_leaves(data: Any, path: KeyPath, change: Callable[[Any, KeyPath], Any]) -> Any:
    if isinstance(data, Mapping):
        return {key: _map_leaves(item, (*path, key), change) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_map_leaves(item, (*path, index), change) for index, item in enumerate(data)]
    return change(data, path)
