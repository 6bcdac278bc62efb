"""Files as people save them, parameters, and what files carry besides the program."""

import numpy as np
import pytest
from iree.compiler import ir

from tests.support import oracle
from tests.support.examples import example
from tests.support.reading import fault, function, ops_named, printed
from tests.support.transforming import matmul
from tilewright.frontends.text import read
from tilewright.ir.constants import to_numpy
from tilewright.ir.context import new_context
from tilewright.ir.printing import print_module
from tilewright.ir.tags import position, tag_of

CLEAN = matmul(2, 3, 4)
SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.no_such_op ops{["linalg.matmul"]} in %root : !transform.any_op
    transform.yield
  }
}"""
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace("  ", "\t"),
    "scripts in comments": CLEAN.replace("// C", '// Умножение 矩阵 "${X} \ud83d'),
    "run line": CLEAN.replace("// C", "// RUN: mlir-opt %s | FileCheck %s"),
    "no last newline": CLEAN.rstrip(),
    "module": f"module {{ {CLEAN} }}",
    "nested modules": f"module {{ module {{ {CLEAN} }} }}",
    "locations": CLEAN.replace("\n  return", ' loc("model.py":70:1)\n  return loc(#l)')
    + '#l = loc(callsite("f(" at "b.py":9:9))',
    "transform script": CLEAN + SCRIPT,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_file_gives_the_same_module_and_lines(name):
    assert SAVED[name] != CLEAN
    module = read(SAVED[name], {}).module
    assert print_module(module) == printed(CLEAN)
    assert position(ops_named(module, "linalg.matmul")[0])[0] == 3


def test_the_generic_form_with_locations_reads():
    module = read(CLEAN, {}).module
    text = module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True)
    again = read(text, {}).module
    assert print_module(again) == printed(CLEAN)
    line, _ = position(ops_named(again, "linalg.matmul")[0])
    assert '"linalg.matmul"' in text.splitlines()[line - 1]


def test_an_error_is_placed_in_the_text_and_not_at_its_location():
    found = fault(function('%a = arith.addf %b, %b : i32 loc("x.py":99:9)', "%b: i32"))
    assert found.line == 2


def test_a_script_is_set_aside_with_its_ops_in_their_places():
    lines = read(CLEAN + SCRIPT, {}).script.split("\n")
    assert lines[:7] == [""] * 7
    assert lines[7:11] == (CLEAN + SCRIPT).split("\n")[7:11]


@pytest.mark.parametrize("part", [CLEAN, f"module {{\n{CLEAN}}}\n"])
def test_split_modules_read_as_one_or_are_named(part):
    assert "@other" in printed(f"{part}// -----\n{part.replace('@matmul', '@other')}")
    found = fault(f"{part}// -----\n{part}")
    assert "2 pieces split by `// -----`" in found.message
    assert found.line == part.count("\n") + 1


@pytest.mark.parametrize(
    ("character", "name"), [("\xa0", "no-break space"), ("\u201c", "quotation"), ("\0", "UTF-8")]
)
def test_a_foreign_character_is_named(character, name):
    found = fault(CLEAN.replace("  return", f" {character}return"))
    assert name in found.message
    assert (found.line, found.column) == (4, 2)


def test_columns_count_the_characters_that_the_user_wrote():
    line = 'func.func @f(%a: memref<${N}xf32> {my.note = "矩阵"}) { oops }'
    assert fault(line, {"N": 123456}).column == line.index("oops") + 1


@pytest.mark.parametrize("text", ["", "// Nothing.\n", "module {}"])
def test_an_empty_file_is_refused(text):
    assert "the program is empty" in fault(text).message


def test_parameters():
    text = function("%a = arith.constant ${V} : ${T} // ${UNUSED}")
    program = read(text, {"V": 1e-5, "T": "f64", "OTHER": 1})
    assert "1.000000e-05 : f64" in print_module(program.module)
    assert program.used_params == {"V", "T"}
    assert "did you mean `VV`" in fault(text, {"VV": 1, "T": "i8"}).message
    assert "one word" in fault(text, {"V": "1 : i8 }", "T": "i8"}).message


def test_markers_are_printed_only_on_request():
    text = CLEAN.replace("linalg.matmul", 'linalg.matmul {__internal_linalg_transform__ = "L2"}')
    module = read(text, {}).module
    assert tag_of(ops_named(module, "linalg.matmul")[0]).marker == "L2"
    assert print_module(module) == printed(CLEAN)
    kept = print_module(module, keep_markers=True)
    assert '__internal_linalg_transform__ = "L2"' in kept
    oracle.assert_accepted(kept)
    assert "no string" in fault(text.replace('"L2"', "2")).message


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_a_long_list_of_floats_reads_as_mlir_reads_it(element):
    rows = [[f"{x:.12e}" for x in row] for row in np.random.default_rng(0).normal(size=(90, 100))]
    literal = str(rows).replace("'", "")
    text = function(f"%a = arith.constant dense<{literal}> : tensor<90x100x{element}>")
    program = read(text, {})
    (ours,) = ops_named(program.module, "arith.constant")
    parsed = ir.Module.parse(text, new_context())
    (theirs,) = ops_named(parsed, "arith.constant")
    values = [to_numpy(op.attributes["value"], program.weights) for op in (ours, theirs)]
    np.testing.assert_array_equal(*values)
    assert "shape" in fault(text.replace("90x100", "100x90")).message


def test_elided_weights_are_refused_at_their_line():
    found = fault(example("pytorch/mlp_embedded_weights").partition("{-#")[0])
    assert found.line == 6
    assert "is missing" in found.message
