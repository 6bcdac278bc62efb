"""Finds filters that could match in no program, and explains those that found nothing."""

import fnmatch
import itertools
from collections import Counter
from difflib import SequenceMatcher
from typing import Any

from iree.compiler import ir

from tilewright.errors import InputError, suggestion
from tilewright.frontends.text.defined_ops import BUILT_IN_OPS, own_definitions
from tilewright.frontends.text.known_ops import known_ops
from tilewright.frontends.text.nesting import check_snippet
from tilewright.frontends.text.old_syntax import TRANSPOSED_MATMULS
from tilewright.frontends.text.standard_ops import OPS_WITH_RESULTS
from tilewright.ir.edit import functions, symbol_name, walk
from tilewright.ir.tags import names_of, origin_of, position, tag_of
from tilewright.schedule.engine.filters import is_linalg, kinds_of, select, shape_of_result
from tilewright.strategy import Match, Strategy
from tilewright.strategy.values import quote

MAX_LISTED = 8
MAX_NEAREST = 4
RETIRED_OPS = ("linalg.conv", "linalg.indexed_generic", "linalg.init_tensor")
SPLIT_BY = {"linalg.softmax": "decompose", "tensor.pad": "bufferize"}
MODIFIERS = ("or_unmarked", "may_be_absent")


def check_filters(strategy: Strategy, module: ir.Module) -> None:
    """A misspelt op or type is an error even in a step that is optional or turned off."""
    defined = {*BUILT_IN_OPS, *own_definitions(strategy.ops_as_written, strategy.ops_line)}
    known = {*known_ops(), *defined, *TRANSPOSED_MATMULS, *RETIRED_OPS, *OPS_WITH_RESULTS}
    known |= {name for op in walk(module.operation) for name in kinds_of(op)}
    for match in strategy.every(Match):
        for pattern in match.op or ():
            if not fnmatch.filter(known, pattern):
                hint = (
                    suggestion(pattern, known) if "." in pattern else _with_dialect(pattern, known)
                )
                if hint.startswith("choose from"):
                    hint = f"the program has {_inventory(module)}"
                message = f"there is no op called `{pattern}`\n{hint}"
                raise match.error(message, "op")
        for key in ("operand_type", "result_type", "attributes"):
            _check_nesting(getattr(match, key), match, key)
        for key in ("operand_type", "result_type"):
            _check_types(match, key)


def why_nothing_matches(match: Match, module: ir.Module, *, any_op: bool) -> str:
    """Adds the keys one by one, and names the first that leaves no op."""
    kept: dict[str, Any] = {key: getattr(match, key) for key in MODIFIERS}
    found: list[ir.Operation] = []
    for key in sorted(Match.model_fields, key=lambda key: key == "nth"):
        if key in MODIFIERS or getattr(match, key) is None:
            continue
        kept[key] = getattr(match, key)
        narrower = select(module, Match.model_construct(None, **kept), any_op=any_op)
        if not narrower:
            return _explain(key, match, found, module) + _nearest(match, found, module)
        found = narrower
    return f"the program has {_inventory(module)}"


def _nearest(match: Match, found: list[ir.Operation], module: ir.Module) -> str:
    """Lists the ops that came closest: those that passed most keys, and have a like name."""

    def distance(op: ir.Operation) -> tuple[float, int]:
        pairs = itertools.product(names_of(op), match.name or ())
        likeness = max((SequenceMatcher(None, a, b[:100]).ratio() for a, b in pairs), default=0)
        line = (origin.line if (origin := origin_of(op)) else None) or 0
        return -likeness, min((abs(line - wanted) for wanted in match.line or ()), default=0)

    named = [op for op in found or walk(module.operation) if names_of(op)]
    lines = [
        f"\n  {names_of(op)[0]}: {kinds_of(op)[0]} {'x'.join(shape_of_result(op) or ())}".rstrip()
        + f" at ir:{position(op)[0]}:{position(op)[1]}"
        for op in sorted(named, key=distance)[:MAX_NEAREST]
    ]
    return "\nthe nearest are:" + "".join(lines) if lines else ""


def _explain(key: str, match: Match, found: list[ir.Operation], module: ir.Module) -> str:
    if key == "name" and not found:
        return (
            f"no op is named {' or '.join(map(quote, match.name or ()))}{_unsplit(match, module)}"
        )
    if key == "function":
        names = [symbol_name(function) for function in functions(module)]
        if match.function not in names:
            return f"there is no such function; {suggestion(match.function or '', names)}"
    if key == "marker":
        markers = {tag_of(op).marker for op in found or walk(module.operation)} - {None}
        listed = ", ".join(f"`{marker}`" for marker in sorted(map(str, markers))[:MAX_LISTED])
        return f"no op passes `marker`; the markers in use are: {listed or 'none'}"
    if key == "nth" and found:
        return (
            f"only {len(found)} pass the other keys, "
            f"so `nth` runs from {-len(found)} to {len(found) - 1}"
        )
    if key == "op":
        wanted = " or ".join(f"`{name}`" for name in match.op or ())
        return f"there is no {wanted}; the program has {_inventory(module)}"
    if found:
        return f"`{key}` rejects all that pass the other keys: {_count(found)}"
    return f"no op passes `{key}`; the program has {_inventory(module)}"


def _unsplit(match: Match, module: ir.Module) -> str:
    """Says so if a name is that of a part which no step has made yet."""
    wholes = {name.rpartition(".")[0] for name in match.name or ()}
    for op in (op for op in walk(module.operation) if op.name in SPLIT_BY):
        for name in wholes.intersection(names_of(op)):
            return f": {quote(name)} is still whole; `{SPLIT_BY[op.name]}` makes its parts"
    return ""


def _inventory(module: ir.Module) -> str:
    return _count([op for op in walk(module.operation) if is_linalg(op)]) or "no linalg op"


def _count(ops: list[ir.Operation]) -> str:
    counts = Counter(kinds_of(op)[0] for op in ops).most_common(MAX_LISTED)
    return ", ".join(f"{count} `{name}`" for name, count in counts)


def _with_dialect(word: str, known: set[str]) -> str:
    exact = sorted(name for name in known if name.endswith(f".{word}"))
    return suggestion(f"linalg.{word}", exact or known)


def _check_nesting(written: object, match: Match, key: str) -> None:
    """MLIR's parser is to read each text in it."""
    if isinstance(written, dict | list):
        for item in written.values() if isinstance(written, dict) else written:
            _check_nesting(item, match, key)
    elif isinstance(written, str):
        try:
            check_snippet(written)
        except InputError as error:
            cause = error.diagnostics[0].message.partition("\n")[0]
            raise match.error(cause, key) from None


def _check_types(match: Match, key: str) -> None:
    written = getattr(match, key)
    for text in [written] if isinstance(written, str) else written or ():
        try:
            ir.Type.parse(text)
        except ir.MLIRError:
            message = f"`{text}` is not a type\nwrite for example `f32` or `memref<4x8xf32>`"
            raise match.error(message, key) from None
