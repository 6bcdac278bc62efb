"""Slips in what is sent as a program are named, and not left to MLIR's parser."""

import pytest

from tilewright.errors import InputError
from tilewright.frontends.text import read

PROGRAM = """func.func @f(%a: memref<4x${M}x${T}>) {
  %c = arith.constant ${C} : index
  return
}"""
GOOD = {"M": 2, "T": "f32", "C": -1}


def fault(text, **params):
    with pytest.raises(InputError) as raised:
        read(text, GOOD | params)
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    ("value", "shown", "way_out"),
    [
        (1e3, "1000.0", "the whole number `1000`"),
        (24.0, "24.0", "the whole number `24`"),
        (2.5, "2.5", "a whole number from 0"),
        (-1, "-1", "a whole number from 0"),
        (True, "true", "a whole number from 0"),
        ("1k", "1k", "a whole number from 0"),
    ],
)
def test_a_parameter_that_is_no_size(value, shown, way_out):
    found = fault(PROGRAM, M=value)
    assert (found.line, found.column) == (1, PROGRAM.index("${M}") + 1)
    assert f"`M` is `{shown}`" in found.message and way_out in found.message


@pytest.mark.parametrize(("name", "value"), [("T", "f33"), ("T", 32), ("C", 1.5), ("C", "one")])
def test_any_other_value_that_does_not_fit_is_named(name, value):
    assert f"`{name}` is `{value}`" in fault(PROGRAM, **{name: value}).message


def test_one_parameter_may_hold_several_sizes():
    assert "memref<4x2x3xf32>" in str(read(PROGRAM, GOOD | {"M": "2x3"}).module)


@pytest.mark.parametrize("fence", ["```", "```mlir", "~~~"])
def test_a_markdown_fence(fence):
    found = fault(f"Here's the kernel \u2014 try it:\n{fence}\n{PROGRAM}\n{fence[:3]}\n")
    assert (found.line, "Markdown fence" in found.message) == (2, True)


@pytest.mark.parametrize(
    "path",
    ["a.mlir", "kernels/a.mlir", "/my files/a (1).mlir", "./a", "C:\\k\\a.MLIR", "~/a.mlir\n"],
)
def test_a_path_in_place_of_the_text(path):
    assert "in Python, pass a `Path`" in fault(path).message


def test_a_comment_may_hold_a_path_or_a_fence():
    assert "func.func" in str(read(f"// kernels/a.mlir\n// ```\n{PROGRAM}", GOOD).module)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("f33", "unknown type `f33`\ndid you mean `f32`?"),
        ("memrf<4xf32>", "unknown type `memrf`\ndid you mean `memref`?"),
        ("memref<4x8xf33>", "unknown type `f33`"),
        ("tensor<4xfloat>", "unknown type `float`\nwrite for example"),
        ("", "a type is missing here"),
    ],
)
def test_a_type_that_does_not_exist_is_named(written, message):
    assert fault(f'func.func @"größe"(%a: {written}) {{ return }}').message.startswith(message)
