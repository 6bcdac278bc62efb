import jsonschema_rs
import pytest

from tilewright.errors import InputError
from tilewright.strategy import json_schema, load
from tilewright.strategy.document import read_yaml

PARAMS = {"M": 20, "low": -3, "kind": "f32", "on": True}


def step_with(keys):
    return load(f"steps:\n  - tile: {{{keys}}}", PARAMS).steps[0]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("8 * $M", 160),
        ("2*3+1", 7),
        ("4 - $low", 7),
        ("$M / 4", 5),
        ("$M // 6 + $M % 6", 5),
        ("ceil($M / 6)", 4),
        ("'min($M, 6, max(2, 9))'", 6),
        ("4 if $kind == f32 else 1 // 0", 4),
    ],
)
def test_a_number_is_worked_out(written, value):
    assert step_with(f"sizes: [{written}]").sizes == [value]


@pytest.mark.parametrize(
    ("written", "value"),
    [("$M >= 16", True), ("4 < $M < 16", False), ("not $on or $kind != f32", False)],
)
def test_a_condition_is_worked_out(written, value):
    assert step_with(f"sizes: [1], when: {written}").when is value


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("$M / 3", "must be a whole number.*\n.*comes from `\\$M / 3`"),
        ("$M // 0", "divides by zero"),
        ("2 * M", "write a parameter as `\\$M`"),
        ("2$M", "is no expression"),
        ("$M$M", "is no expression"),
        ("$M.5 * 2", "is no expression"),
        ("2 * $N", "`N` has no value"),
        ("$on + 1", "`true` is no number"),
        ("min($M, 4)", "a comma needs quotes"),
        ("9 ** 9 ** 9", "cannot compute"),
        ("$M.__class__ + 1", "no expression|cannot compute"),
        ("open(1)", "cannot compute"),
        ("9999999999 * 9999999999", "64 bits"),
        ("1 + " * 200 + "1", "more than 500 characters"),
        ("-" * 300 + "$M", "more than 200 parts"),
    ],
)
def test_a_faulty_one_is_refused_on_its_line(written, message):
    with pytest.raises(InputError, match=message) as caught:
        step_with(f"sizes: [{written}]")
    assert caught.value.diagnostics[0].line == 2


def test_a_default_follows_from_earlier_ones():
    text = "params: {nr: 8, nc: 4 * $nr}\nsteps: [{tile: {sizes: [$nc]}}]"
    assert [load(text, it).steps[0].sizes for it in ({}, {"nr": 2})] == [[32], [8]]


def test_names_and_markers_stay_text():
    step = step_with("match: {name: a(1), marker: a+b}, sizes: [1], mark: 1/2")
    assert (step.match.name, step.match.marker, step.mark) == (["a(1)"], ["a+b"], "1/2")


def test_a_size_waits_for_an_op_and_is_written_back():
    text = "steps:\n  - tile: {sizes: [size(0) // $M], distribute: {grid: [size(1)]}}"
    loaded = load(text, PARAMS)
    assert "size(0) // 20" in loaded.to_yaml()
    assert load(loaded.to_yaml()).steps == loaded.steps
    assert jsonschema_rs.is_valid(json_schema(), read_yaml(text).data)
    with pytest.raises(InputError, match="here is none"):
        step_with("sizes: [1], match: {rank: size(0)}")
