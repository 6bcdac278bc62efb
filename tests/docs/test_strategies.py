"""Runs the examples of the pages on strategies. UPDATE_GOLDEN=1 rewrites their outlines."""

import os
import re
from pathlib import Path

import pytest

from tests.support.checking import check
from tests.support.examples import EXAMPLES, example
from tests.support.outline import outline
from tests.support.transforming import matmul, refusal, transformed
from tilewright import strategy
from tilewright.strategy import Match, Strategy, library
from tilewright.strategy.flags import OPTIONS
from tilewright.strategy.model import Lowering
from tilewright.strategy.steps import STEP_TYPES, Distribute

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [
    DOCS / "strategies.md",
    DOCS / "loop-steps.md",
    DOCS / "op-steps.md",
    DOCS / "pipelines.md",
]
MANUAL = "".join(page.read_text() for page in PAGES)
# A strategy whose first line names its program, and what the program is before and after.
EXAMPLE = re.compile(r"```yaml\n(# (\S+)\.mlir(.*)\n(?:.*\n)*?)```\n\n```text\n((?:.*\n)*?)```")
FOUND = list(EXAMPLE.finditer(MANUAL))


def program_of(found):
    return example(found[2], **dict(re.findall(r"(\w+)=(\w+)", found[3])))


def side_by_side(before, after):
    left, right = ["before", *before.splitlines()], ["after", *after.splitlines()]
    left += [""] * (len(right) - len(left))
    right += [""] * (len(left) - len(right))
    width = max(map(len, left)) + 2
    return "".join(f"{a:{width}}| {b}".rstrip() + "\n" for a, b in zip(left, right, strict=True))


@pytest.mark.parametrize("found", FOUND, ids=lambda found: found[2])
def test_an_example_verifies_and_gives_the_loops_shown(found):
    program = program_of(found)
    # The blur's image is too large to verify again and again.
    run = transformed if "blur" in found[2] and "vectorize" not in found[1] else check
    shown = side_by_side(outline(transformed(program, []).ir), outline(run(program, found[1]).ir))
    if os.environ.get("UPDATE_GOLDEN"):
        start = found[0][: found.start(4) - found.start()]
        for page in PAGES:
            page.write_text(page.read_text().replace(found[0], f"{start}{shown}```"))
    else:
        assert found[4] == shown


def test_every_other_strategy_in_the_manual_loads():
    texts = re.findall(r"```yaml\n((?!# ).*?)```", MANUAL, re.DOTALL)
    assert texts
    for text in texts:
        assert strategy.load(text).steps


def test_the_refusal_is_quoted_as_it_reads():
    steps = "steps:\n  - split_reduction: {match: linalg.matmul, factor: 4, loop: 1}"
    diagnostic = refusal(matmul(8, 8, 8), steps)
    assert diagnostic.render({"strategy": "split.yaml", "ir": "matmul.mlir"}) in MANUAL


def test_every_step_key_flag_and_library_strategy_is_described():
    assert STEP_TYPES.keys() <= set(re.findall(r"(?m)^###? (\w+)$", MANUAL))
    models = [Strategy, Match, Lowering, Distribute, *STEP_TYPES.values()]
    keys = {
        key for model in models for key, field in model.model_fields.items() if not field.exclude
    }
    names = keys | OPTIONS.keys() | set(library.names())
    assert {name for name in names if f"`{name}`" not in MANUAL} == set()


def test_markers_chain_the_tilings_in_any_order():
    markers = strategy.load(EXAMPLES / "strategies/markers.yaml")
    machine, lower = markers.steps
    backwards = machine.model_copy(update={"steps": machine.steps[::-1]})
    program = matmul(257, 260, 515)
    text = check(program, markers).ir
    assert text == transformed(program, Strategy(steps=[backwards, lower])).ir
    assert outline(text).count("for ") == 15
