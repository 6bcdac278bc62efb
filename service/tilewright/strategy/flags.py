"""The option strings of MLIR's `-test-linalg-codegen-strategy`, as the strategy they mean."""

import re
from collections.abc import Sequence
from typing import Any

from tilewright.errors import InputError, LimitError, suggestion
from tilewright.settings import passed_limit
from tilewright.strategy.values import quote

WITH_PASS_NAME = re.compile(r"""\s*--?test-linalg-codegen-strategy=(["']?)(.*)\1\s*""", re.DOTALL)
PROMOTION_ALIGNMENT = 16
SWITCH = {"": True, "true": True, "1": True, "false": False, "0": False}
NAME, NUMBERS = "a name", "whole numbers with commas between"
OPTIONS: dict[str, str | dict[str, Any]] = {
    "anchor-op": NAME,
    "anchor-func": NAME,
    "tile-sizes": NUMBERS,
    "tile-interchange": NUMBERS,
    "promote": SWITCH,
    "promote-full-tile-pad": SWITCH,
    "register-tile-sizes": NUMBERS,
    "register-promote": SWITCH,
    "register-promote-full-tile-pad": SWITCH,
    "vectorize": SWITCH,
    "split-transfers": {
        "none": "none",
        "linalg-copy": "linalg_copy",
        "vector-transfers": "vector_transfers",
    },
    "vectorize-contraction-to": {
        "outerproduct": "outerproduct",
        "dot": "dot",
        "matrixintrinsics": "matmul",
    },
    "unroll-vector-transfers": SWITCH,
}
DEPENDS_ON = {
    "tile-interchange": "tile-sizes",
    "promote-full-tile-pad": "promote",
    "register-promote-full-tile-pad": "register-promote",
}
LOWERING_KEYS = {
    "vectorize-contraction-to": "contraction",
    "split-transfers": "transfer_split",
    "unroll-vector-transfers": "unroll_transfers",
}


def read_flags(flags: Sequence[str]) -> dict[str, Any]:
    """A mapping and not text, so that no message names a line that the user did not write."""
    if limit := passed_limit("max_strategy_bytes", sum(len(text) + 1 for text in flags)):
        raise LimitError.at("request", f"the flags have more bytes than {limit}")
    steps: list[dict[str, Any]] = []
    lowering: dict[str, Any] = {}
    for text in flags:
        options = _read_options(text)
        chain = _chain(options)
        if not chain and not options.keys() & LOWERING_KEYS:
            raise _error(text, "there is nothing to do\nadd `tile-sizes`, `promote` or `vectorize`")
        steps += chain
        for option in options.keys() & LOWERING_KEYS:
            if lowering.setdefault(LOWERING_KEYS[option], options[option]) != options[option]:
                hint = "vectors are lowered once, so give all strings the same value"
                raise _error(text, f"`{option}` differs from an earlier string's\n{hint}")
    return {"steps": steps, "lowering": lowering or None}


def _error(text: str, message: str) -> InputError:
    return InputError.at("request", f"in the flags {quote(text)}: {message}")


def _read_options(text: str) -> dict[str, Any]:
    if whole_argument := WITH_PASS_NAME.fullmatch(text):
        text = whole_argument[2]
    options: dict[str, Any] = {}
    for word in text.split():
        option, _, value = word.partition("=")
        if option not in OPTIONS:
            raise _error(text, f"unknown option {quote(option)}\n{suggestion(option, OPTIONS)}")
        if option in options:
            raise _error(text, f"`{option}` is repeated\nstart a new string for another op")
        options[option] = _read_value(text, option, value)
    for option, needed in DEPENDS_ON.items():
        if options.get(option) and not options.get(needed):
            raise _error(text, f"`{option}` has no effect without `{needed}`\nadd that too")
    return options


def _read_value(text: str, option: str, value: str) -> Any:
    form = OPTIONS[option]
    if isinstance(form, dict):
        if value not in form:
            hint = suggestion(value, filter(None, form))
            raise _error(text, f"`{option}` cannot be {quote(value)}\n{hint}")
        return form[value]
    if form == NAME and value:
        return value
    if form == NUMBERS and re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", value):
        return [int(number) for number in value.split(",")]
    raise _error(text, f"`{option}` takes {form}, not {quote(value)}")


def _chain(options: dict[str, Any]) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    for level in ("", "register-"):
        if sizes := options.get(f"{level}tile-sizes"):
            order = options.get(f"{level}tile-interchange")
            steps.append({"tile": {"sizes": sizes, "interchange": order}})
        if options.get(f"{level}promote"):
            full_tile = options.get(f"{level}promote-full-tile-pad", False)
            steps.append({"promote": {"full_tile": full_tile, "alignment": PROMOTION_ALIGNMENT}})
    if options.get("vectorize"):
        steps.append({"vectorize": {}})
    if steps:
        [first] = steps[0].values()
        first["match"] = _anchor(options)
    return steps


def _anchor(options: dict[str, Any]) -> dict[str, Any]:
    ops = {"op": options["anchor-op"]} if "anchor-op" in options else {"interface": "linalg"}
    return ops | {"function": options.get("anchor-func"), "may_be_absent": True}
