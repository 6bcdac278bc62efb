"""From what a user gives as a strategy to a checked `Strategy` with its parameters put in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilewright.errors import InputError, LimitError, suggestion
from tilewright.settings import limits
from tilewright.strategy import library, scripts
from tilewright.strategy.document import Document, KeyPath, read_object, read_yaml
from tilewright.strategy.expressions import Value
from tilewright.strategy.flags import read_flags
from tilewright.strategy.model import OPS_TEXT, KernelStrategy, Strategy
from tilewright.strategy.parameters import (
    SUBSTITUTED_KEYS,
    built_ins,
    substitute,
    substitute_defaults,
)
from tilewright.strategy.steps import Auto, Greedy, Script, Step, Use
from tilewright.strategy.used_files import (
    FILES_KEY,
    IN_USED_FILE,
    MOST_FILES,
    TEXT_KEY,
    is_file_name,
    seen_from,
    with_used_files,
)
from tilewright.strategy.values import Node, Parameters, Position, quote
from tilewright.strategy.writing import write_data
from tilewright.targets import Target, host
from tilewright.user_files import read_file

Source = str | Mapping[str, Any] | Path | Strategy | None
LIBRARY_NAME = re.compile(r"\s*([^\s:{}\[\]#\ufeff]+)\s*")
MAIN_KEYS = ("ops", "lowering", "kernels", "keep_markers", "files")
TO_SEND_FILES = 'over HTTP, send `{"yaml": TEXT, "files": {NAME: TEXT}}`; in Python, pass a `Path`'
EXAMPLE = "write for example `steps: [{tile: {sizes: [4, 32]}}, vectorize]`"


def load(
    source: Source,
    params: Parameters | None = None,
    *,
    flags: Sequence[str] | None = None,
    threads: int = 1,
    target: Target | None = None,
) -> Strategy:
    """`source` is YAML, a script, a library name, a mapping or a file. The default is `auto`."""
    if flags and source is not None:
        raise InputError.at("request", "give `strategy` or `flags`, not both")
    provided = built_ins(target or host(), threads)
    strategy = _resolve(read_flags(flags) if flags else source, params or {}, provided)
    checker = _Checker(provided)
    checker.check(strategy.steps, strategy.files, using=())
    for entry in strategy.kernels.values():
        checker.check(entry.steps, strategy.files | entry.files, using=())
    if strategy.kernels and (strategy.steps or strategy.lowering):
        message = (
            "`kernels` takes the place of `steps` and `lowering`\nmove those into a kernel's entry"
        )
        raise strategy.error(message, "kernels")
    if strategy.kernels and strategy.keep_markers:
        message = "`keep_markers` needs the program whole\nremove it, or use `steps` for `kernels`"
        raise strategy.error(message, "keep_markers")
    if not strategy.kernels and strategy.model_fields_set & {"kernels", "steps"} == {"kernels"}:
        return strategy.model_copy(update={"steps": [Auto()]})
    return strategy


def with_defaults(source: Source, flags: Sequence[str] | None, values: Parameters) -> str:
    """The strategy as it was written, expressions and all, with these defaults and no `search`."""
    if isinstance(source, Strategy):
        return source.to_yaml()
    data = _read(read_flags(flags) if flags else source).data
    declared = data.get("params", {})
    # Those that only `search` lists come first, since the other defaults may follow from them.
    params = {name: it for name, it in values.items() if name not in declared} | declared | values
    rest = {
        key: it for key, it in data.items() if key not in ("params", "search") and it is not None
    }
    return write_data(({"params": params} if params else {}) | rest)


def expand(use: Use, provided: Parameters, files: Mapping[str, str]) -> Strategy:
    """The strategy that `use` runs. Its steps report the place of `use`.

    `provided` holds the built-in parameters.
    """
    try:
        strategy = _used_strategy(use, provided, files)
    except InputError as error:
        fault = error.diagnostics[0]
        line = f", line {fault.line}" if fault.line and is_file_name(use.strategy) else ""
        message = f"`use` of {quote(use.strategy)}{line}: {fault.message}"
        raise use.error(message, "strategy") from None
    known = strategy.used_params
    for name in use.params.keys() - known:
        hint = suggestion(name, known) if known else "it has none"
        message = f"`{use.strategy}` has no parameter {quote(name)}\n{hint}"
        raise use.error(message, "params")
    for node, _ in _nodes(strategy, ()):
        in_file = node.position() if is_file_name(use.strategy) else use.places.get(IN_USED_FILE)
        node.place({None: use.position(), IN_USED_FILE: in_file or (None, None)})
    return strategy


def _used_strategy(use: Use, provided: Parameters, files: Mapping[str, str]) -> Strategy:
    if not is_file_name(use.strategy):
        return _resolve(library.text(use.strategy), use.params, provided)
    if (name := seen_from("", use.strategy)) not in files:
        raise InputError.at("strategy", f"the file was not sent with the strategy\n{TO_SEND_FILES}")
    strategy = _resolve(files[name], use.params, provided)
    for key in (key for key in MAIN_KEYS if getattr(strategy, key)):
        message = f"`{key}` holds for a whole program\nmove it to the strategy that has the `use`"
        raise strategy.error(message, key)
    steps = [
        step.model_copy(update={"strategy": seen_from(name, step.strategy)})
        if isinstance(step, Use) and is_file_name(step.strategy)
        else step
        for step in strategy.steps
    ]
    return strategy.model_copy(update={"steps": steps})


def _resolve(source: Source, given: Parameters, provided: Parameters) -> Strategy:
    if isinstance(source, Strategy):
        return _rebind(source, given, provided)
    document = _read(source)
    document.drop_schema_key()
    values = provided | given
    substitute(document, values, ["search"])
    substitute_defaults(document, _first_tried(document) | values, given)
    head = {key: document.data[key] for key in ("params", "search") if key in document.data}
    declared = Strategy.model_validate(head, context=document)
    first_tried = {name: candidates[0] for name, candidates in declared.search.items()}
    values = first_tried | values | declared.params | given
    substitute(document, values, SUBSTITUTED_KEYS)
    strategy = Strategy.model_validate(document.data, context=document)
    _place(strategy, document)
    for node, path in _nodes(strategy, ()):
        if node is not strategy:
            document.require_values(path, type(node).model_fields)
    if not document.data.keys() & {"steps", "ops", "lowering", "kernels"}:
        raise document.error((), f"the strategy has no `steps`\n{EXAMPLE}, or `steps: []`")
    referenced = document.referenced
    _check_search(document, strategy, referenced | declared.params.keys())
    used = {*declared.params, *declared.search, *(referenced & given.keys())}
    changed = {name for name, default in declared.params.items() if values[name] != default}
    return strategy.with_params(values, used, idle=changed - referenced)


def _first_tried(document: Document) -> Parameters:
    """Of a `search` that is not checked yet."""
    search = document.data.get("search")
    lists = search.items() if isinstance(search, Mapping) else ()
    firsts = {name: it[0] for name, it in lists if isinstance(it, list) and it}
    return {name: value for name, value in firsts.items() if isinstance(value, Value)}


def _rebind(strategy: Strategy, given: Parameters, provided: Parameters) -> Strategy:
    """A `Strategy` holds finished steps, so only the IR can still take parameters."""
    for name in strategy.used_params & given.keys():
        if given[name] != strategy.params[name]:
            hint = "pass the strategy as YAML or as a mapping instead"
            raise InputError.at("request", f"`{name}` is already set in this Strategy\n{hint}")
    values = provided | strategy.params | given
    declared = strategy.params.keys() - provided.keys()
    return strategy.with_params(values, strategy.used_params or set(declared))


def _read(source: str | Mapping[str, Any] | Path | None) -> Document:
    if isinstance(source, Path):
        return _read(with_used_files(read_file(source), source.parent))
    if isinstance(source, Mapping):
        return _with_files(source) if TEXT_KEY in source else read_object(source)
    if source and scripts.is_script(source):
        return scripts.read_script(source)
    if name := LIBRARY_NAME.fullmatch(library.DEFAULT if source is None else source):
        text = library.text(name[1])
    else:
        text = source or ""
    document = read_yaml(text)
    if document.data is None:
        raise document.error((), f"the strategy is empty\n{EXAMPLE}, or leave it out for `auto`")
    if isinstance(document.data, str) and document.data.endswith(library.FILE_SUFFIXES):
        raise document.error((), f"{quote(document.data)} is no strategy\n{library.FOR_A_FILE}")
    if not isinstance(document.data, dict):
        raise document.error((), f"a strategy is a mapping with the key `steps`\n{EXAMPLE}")
    return document


def _with_files(source: Mapping[str, Any]) -> Document:
    text, files = source[TEXT_KEY], read_object(source).data.get(FILES_KEY, {})
    is_right = isinstance(text, str) and isinstance(files, Mapping)
    if not is_right or source.keys() - {TEXT_KEY, FILES_KEY}:
        message = f"`yaml` is a text, with only `files` beside it\n{TO_SEND_FILES}"
        raise InputError.at("strategy", message)
    document = _read(text)
    if isinstance(own := document.data.get(FILES_KEY, {}), Mapping):
        document.data[FILES_KEY] = {**files, **own}
    return document


def _nodes(node: Node, path: KeyPath) -> Iterator[tuple[Node, KeyPath]]:
    """Each model inside `node`, with the path to its keys."""
    yield node, path
    for key, value in node:
        if isinstance(value, Node):
            yield from _nodes(value, (*path, key))
        elif key == "kernels":
            for name, entry in value.items():
                yield from _nodes(entry, (*path, key, name))
        elif key == "steps":
            for index, step in enumerate(value):
                yield from _nodes(step, (*path, key, index, step.kind))


def _place(strategy: Strategy, document: Document) -> None:
    for node, path in _nodes(strategy, ()):
        places: dict[str | None, Position] = {
            key: document.position((*path, key)) for key in node.model_fields_set
        }
        is_named = isinstance(node, Step | KernelStrategy)
        places[None] = document.key_position(path) if is_named else document.position(path)
        if node is strategy:
            places[OPS_TEXT] = document.block_texts.get(("ops",)) or document.position(("ops",))
        if isinstance(node, Script) and (start := document.block_texts.get((*path, "text"))):
            places[scripts.BLOCK if document.keys else scripts.STARTS["strategy"]] = start
        node.place(places)
        if isinstance(node, Step):
            inside = (it for it in document.formulas if it[: len(path)] == path)
            own = (it for it in inside if it[len(path)] != "steps")
            node.defer({it[len(path) :]: document.formulas[it] for it in own})


def _check_search(document: Document, strategy: Strategy, known: set[str]) -> None:
    for name in strategy.search.keys() - known:
        hint = suggestion(name, known) if known else f"write `${name}` in a step"
        message = f"`search` varies `{name}`, which is neither under `params` nor used\n{hint}"
        raise InputError.at("strategy", message, *document.key_position(("search", name)))


@dataclass
class _Checker:
    """Rules that concern a step's surroundings."""

    provided: Parameters
    # Files that use each other several times would multiply.
    nested_uses: int = 0
    used_bytes: int = 0

    def check(self, steps: list[Step], files: Mapping[str, str], using: tuple[str, ...]) -> None:
        """`using` lists the enclosing strategies."""
        for step in steps:
            if step.benefit != Step.model_fields["benefit"].default:
                message = "`benefit` has an effect only inside `greedy`\nremove it"
                raise step.error(message, "benefit")
            for inner in step.steps if isinstance(step, Greedy) else ():
                _check_greedy_step(inner)
            if isinstance(step, Use):
                self._check_use(step, files, (*using, seen_from("", step.strategy)))

    def _check_use(self, use: Use, files: Mapping[str, str], using: tuple[str, ...]) -> None:
        if using[-1] in using[:-1]:
            message = f"`use` goes round in a cycle: {' -> '.join(using)}"
            raise use.error(message)
        self.nested_uses += len(using) > 1
        self.used_bytes += len(files.get(using[-1], ""))
        if self.nested_uses > MOST_FILES or self.used_bytes > limits().max_strategy_bytes:
            limit = limits().describe("max_strategy_bytes")
            message = f"the used files hold over {MOST_FILES} of `use`, or more bytes than {limit}"
            raise LimitError.at("strategy", message, *use.position())
        self.check(expand(use, self.provided, files).steps, files, using)


def _check_greedy_step(step: Step) -> None:
    if isinstance(step, Greedy):
        message = "`greedy` cannot hold another `greedy`\nlist all the steps in one"
        raise step.error(message)
    if isinstance(step, Script) or (isinstance(step, Auto | Use) and step.when):
        message = f"`greedy` cannot hold `{step.kind}`\nput it before or after"
        raise step.error(message)
    if step.match is None:
        message = f"`{step.kind}` needs a `match` inside `greedy`, where steps form no chain"
        hint = "add for example `match: {marker: L1}`"
        raise step.error(f"{message}\n{hint}")
