import json
import random
from contextlib import suppress

import pytest

from tilewright.errors import InputError
from tilewright.strategy import library, load
from tilewright.strategy.document import read_yaml

PLAIN = """\
params: {mr: 6}
ops: |
  def f(A: f32(M)) -> (B: f32(M)) { B(m) = A(m); }
steps:
  - tile: {match: linalg.matmul, sizes: [$mr, 8]}  # größer
  - vectorize
"""
AS_SAVED = {
    "bom": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final newline": PLAIN.rstrip(),
    "trailing spaces": PLAIN.replace("ize\n", "ize  \n"),
    "trailing tabs": PLAIN.replace("ize\n", "ize\t\n").replace("steps:", "steps:\t") + "\t\n",
    "tab before a comment": PLAIN.replace("  #", "\t#"),
    "tab after a colon": PLAIN.replace("tile: ", "tile:\t").replace("sizes: ", "sizes:\t"),
    "end of document": PLAIN + "...\n",
    "empty second document": PLAIN + "---\n",
}


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_means_the_same(saved):
    strategy = load(saved)
    assert strategy == load(PLAIN)
    assert strategy.steps[0].position("sizes") == (5, 41)
    assert strategy.ops_line == 3


@pytest.mark.parametrize("word", ["no", "on", "off", "yes", "y", "NO", "2021-01-01", "1_000"])
@pytest.mark.parametrize("header", ["", "%YAML 1.1\n---\n"])
def test_words_stay_words(word, header):
    strategy = load(f"{header}steps:\n- mark: {{match: {{marker: {word}}}, mark: {word}}}")
    assert (strategy.steps[0].match.marker, strategy.steps[0].mark) == ([word], word)
    assert load(strategy.to_yaml()) == strategy


def test_scalars_follow_yaml_1_2():
    data = read_yaml("[010, 0x10, 1e3, -.5, '7', ~, true, 1:30]").data
    assert data == [10, 16, 1000.0, -0.5, "7", None, True, "1:30"]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_is_yaml(indent):
    strategy = {"description": "🙂", "steps": [{"promote": {"inner_tiles": {"1": [0, 4]}}}]}
    assert load(json.dumps(strategy, indent=indent)) == load(strategy)


def test_anchors_and_merges():
    strategy = load("steps:\n- tile: &a {sizes: [4], mark: x}\n- tile: {<<: *a, mark: y}")
    assert [(step.sizes, step.mark) for step in strategy.steps] == [([4], "x"), ([4], "y")]


def nested_aliases(leaf):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    return "\n".join([f"l0: &l0 {leaf}", *levels])


def nested_lists(depth):
    return [nested_lists(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("steps: []\n#" + "x" * 2**20, "TILEWRIGHT_MAX_STRATEGY_BYTES"),
        (nested_aliases("[]"), "TILEWRIGHT_MAX_STRATEGY_NODES"),
        (nested_aliases("x" * 1000), "TILEWRIGHT_MAX_STRATEGY_BYTES"),
        ("steps: " + "[" * 100_000, "TILEWRIGHT_MAX_NESTING"),
        ({"steps": nested_lists(100)}, "TILEWRIGHT_MAX_NESTING"),
        ({"steps": [[]] * 100_001}, "TILEWRIGHT_MAX_STRATEGY_NODES"),
        ({"description": "x" * 2**21}, "TILEWRIGHT_MAX_STRATEGY_BYTES"),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused_by_its_name(source, limit):
    with pytest.raises(InputError, match=limit):
        load(source)


def test_a_mistyped_strategy_is_never_a_crash():
    chance = random.Random(0)
    texts = [PLAIN, *map(library.text, library.names())]
    pieces = [*"[]{}:,-#&*!|>?%@`'\"\\\t\n $", "", "<<: ", "null", "1e999", "\x85", "\u2028"]
    accepted = 0
    for _ in range(400):
        text = chance.choice(texts)
        start = chance.randrange(len(text))
        with suppress(InputError):
            strategy = load(text[:start] + chance.choice(pieces) + text[start + 1 :])
            assert load(strategy.to_yaml()).steps == strategy.steps
            accepted += 1
    assert 50 < accepted < 350
