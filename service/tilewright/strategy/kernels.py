"""A strategy's `kernels`: finds each kernel's entry, and writes them all out."""

import textwrap
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from tilewright.errors import InputError, suggestion
from tilewright.strategy.model import KernelStrategy, Strategy
from tilewright.strategy.steps import Auto
from tilewright.strategy.values import quote

NARROWING = "truncf_"


def by_kernel(strategy: Strategy, names: Collection[str]) -> dict[str, Strategy]:
    """A kernel's own name comes first, then the first wildcard that fits, and last `auto`."""
    chosen = {}
    for name in names:
        keys = (key for key in strategy.kernels if fnmatchcase(name, key))
        chosen[name] = name if name in strategy.kernels else next(keys, None)
    for key in (key for key in strategy.kernels if key not in chosen.values()):
        cause = f"names no kernel of this program\n{_hint(key, names)}"
        if any(fnmatchcase(name, key) for name in names):
            cause = "fits only kernels that other entries take\nremove it, or put it first"
        place = strategy.kernels[key].position()
        raise InputError.at("strategy", f"{quote(key)} under `kernels` {cause}", *place)
    return {name: _entry(strategy, key) for name, key in chosen.items()}


def _hint(key: str, names: Collection[str]) -> str:
    if key.startswith(NARROWING) and not any(name.startswith(NARROWING) for name in names):
        return (
            "such kernels are for weights that 16 bits hold exactly, on a target that widens them: "
            "let `auto` write a strategy for these weights and this target"
        )
    return suggestion(key, names)


def _entry(strategy: Strategy, key: str | None) -> Strategy:
    if key is None:
        return Strategy(steps=strategy.steps or [Auto()])
    return own_steps(strategy, strategy.kernels[key])


def own_steps(strategy: Strategy, part: Strategy | KernelStrategy) -> Strategy:
    """The part's steps and what they need, without the strategy's parameters and definitions."""
    return Strategy(steps=part.steps, lowering=part.lowering, files=strategy.files | part.files)


def with_steps(strategy: Strategy, entry: Strategy) -> Strategy:
    """Its parameters and definitions, with the steps of one kernel."""
    own = {"steps": entry.steps, "lowering": entry.lowering, "files": entry.files}
    return strategy.model_copy(update=own | {"kernels": {}})


def write_by_kernel(strategy: Strategy, texts: Mapping[str, str], alone: str | None) -> str:
    """From each kernel's YAML, which is quicker than to read and write them all again."""
    head = with_steps(strategy, Strategy()).to_yaml().replace("steps: []\n", "")
    bodies = {name: text.partition("\n")[2] for name, text in texts.items()}
    if alone:
        return head + bodies[alone]
    entries = (f"  {name}:\n{textwrap.indent(body, '    ')}" for name, body in bodies.items())
    return f"{head}kernels:\n{''.join(entries)}"


def lines_of_steps(text: str) -> list[int]:
    """In the YAML that `to_yaml` writes."""
    return [number for number, line in enumerate(text.split("\n"), 1) if line.startswith("  - ")]
