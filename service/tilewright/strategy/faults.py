"""Turns pydantic's errors into messages that name the place, the cause and a way out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tilewright.errors import Diagnostic, InputError, suggestion
from tilewright.strategy.document import Document, KeyPath, read_plain
from tilewright.strategy.steps import STEP_TYPES
from tilewright.strategy.syntax import false_dash
from tilewright.strategy.values import MANY, ONE, quote

MOST_DIAGNOSTICS = 20
NOT_KEYS = (ONE, MANY, "[key]")
MAPPING = "a mapping, as `{{key: value}}`"
REQUIREMENTS = {
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "bool_type": "`true` or `false`",
    "string_type": "text",
    "list_type": "a list, as `[a, b]`",
    "tuple_type": "a list, as `[a, b]`",
    "dict_type": MAPPING,
    "model_type": MAPPING,
    "model_attributes_type": MAPPING,
    "callable_type": "a Python function",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than_equal": "at most {le}",
    "string_too_short": "at least one character long",
    "string_too_long": "at most {max_length} characters long",
}
UNQUOTED = {"int_type": (int,), "float_type": (int, float), "bool_type": (bool,)}
HINTS = {
    "string_type": "to use a number or a boolean as text, put it in quotes",
    "callable_type": "it cannot come from text; pass it to `tilewright.Strategy` in Python",
}


def explain(errors: Iterable[Mapping[str, Any]], document: Document) -> InputError:
    faults = list(errors)[:MOST_DIAGNOSTICS]
    diagnostics = dict.fromkeys(_diagnose(error, document) for error in faults)
    return InputError(sorted(diagnostics, key=lambda found: (found.line or 0, found.column or 0)))


def _diagnose(error: Mapping[str, Any], document: Document) -> Diagnostic:
    path = tuple(part for part in error["loc"] if part not in NOT_KEYS)
    step, key = _describe(path)
    message = _message(error, key)
    position = document.position(path)
    if error["type"] == "unknown_key":
        position = document.key_position((*path, _unknown_key(error)))
    suspects = (position[0], document.values.get(path, position)[0])
    if dash := false_dash(document.lines, filter(None, suspects), document.source):
        return dash
    if written := document.written.get(path):
        is_alone = re.fullmatch(r"\$\w+", written)
        origin = f"the parameter `{written[1:]}`" if is_alone else quote(written)
        message += f"\nthe value comes from {origin}"
    return Diagnostic(document.source, f"{step}: {message}" if step else message, *position)


def _unknown_key(error: Mapping[str, Any]) -> object:
    return next((key for key in error["input"] if quote(key) == error["ctx"]["key"]), None)


def _describe(path: KeyPath) -> tuple[str, str]:
    """The step that a path leads into, as `step 3 (tile)`, and the key inside it."""
    steps = []
    while len(path) > 1 and path[0] == "steps" and isinstance(path[1], int):
        kind = f" ({path[2]})" if len(path) > 2 else ""
        steps.append(f"step {path[1] + 1}{kind}")
        path = path[3:]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return ", ".join(steps), quote(key.removeprefix(".")) if key else ""


def _message(error: Mapping[str, Any], key: str) -> str:
    kind, given, context = error["type"], error.get("input"), error.get("ctx") or {}
    subject = key or "this"
    if wanted := _wanted_without_quotes(error):
        return f"{subject} must be {wanted}, not the text {quote(given)}\nremove the quotes"
    if kind in REQUIREMENTS:
        requirement = REQUIREMENTS[kind].format(**context)
        lines = [f"{subject} must be {requirement}, not {quote(given)}", _hint(kind, given)]
        return "\n".join(filter(None, lines))
    match kind:
        case "missing":
            return f"{subject} is missing{_meaning(error['loc'])}"
        case "too_short" | "too_long":
            least, most = context.get("min_length"), context.get("max_length")
            bound, amount = ("at least", least) if kind == "too_short" else ("at most", most)
            items = f"{bound} {amount} item{'s' * (amount != 1)}"
            return f"{subject} must have {items}, not {len(error['input'])}"
        case "literal_error":
            choices = re.findall(r"\b(?!or\b)\w+", context["expected"])
            return f"{subject} cannot be {quote(given)}\n{suggestion(str(given), choices)}"
        case "step_kind":
            name = context["kind"]
            return f"unknown step {quote(name)}\n{suggestion(str(name), STEP_TYPES)}"
        case "step_shape":
            return _step_shape(given)
    message = error["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else str(message)


def _wanted_without_quotes(error: Mapping[str, Any]) -> str | None:
    """What was wanted, if the text that was given would be just that without its quotes."""
    if not isinstance(error.get("input"), str):
        return None
    kind, plain = error["type"], read_plain(error["input"])
    if (
        kind == "literal_error"
        and isinstance(plain, int)
        and str(plain) == error["ctx"]["expected"]
    ):
        return "a whole number"
    return REQUIREMENTS[kind] if type(plain) in UNQUOTED.get(kind, ()) else None


def _meaning(path: KeyPath) -> str:
    """What the reference says about a step's key, as a further line."""
    step = STEP_TYPES.get(path[-2]) if len(path) > 1 else None
    return f"\n{step.model_fields[path[-1]].description}" if step else ""


def _hint(kind: str, given: object) -> str | None:
    if isinstance(given, str) and "$" in given:
        return "a parameter is written `$name` in YAML or a mapping"
    if kind == "int_type" and re.fullmatch(r"\d+([ x;]+\d+)+", str(given)):
        return "put commas between the numbers of a list"
    if kind == "string_type" and not isinstance(given, int | float):
        return None
    return HINTS.get(kind)


def _step_shape(given: object) -> str:
    if not isinstance(given, Mapping) or not given:
        return f"{quote(given)} is no step\nwrite `- vectorize` or `- tile: {{sizes: [4, 8]}}`"
    first, second, *_ = given
    if second in STEP_TYPES and given[first] is not None:
        return f"{quote(first)} and {quote(second)} share one item\nstart each step with `- `"
    return (
        f"{quote(second)} stands beside {quote(first)}, not inside it\n"
        "indent the step's keys further than its name, or put them in its `{...}`"
    )
