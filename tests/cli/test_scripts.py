"""Takes a transform script through the commands."""

import json
import textwrap
from pathlib import Path

from tests.support import scripts
from tests.support.commands import MATMUL, ROOT, tilewright
from tests.support.manual import code_blocks
from tests.support.transforming import matmul
from tests.support.weights import PROGRAM

PAGE = "transform-dialect.md"
SCRIPT = ROOT / "examples/scripts/register_tile.mlir"


def test_the_page_shows_the_example_in_both_forms():
    steps = tilewright("strategies", "convert", SCRIPT, "--to", "yaml").stdout
    assert [steps] == code_blocks(PAGE, "yaml")
    assert textwrap.indent(code_blocks(PAGE, "mlir")[0], "    ") in SCRIPT.read_text()


def test_a_script_is_timed_and_stepped_through(on_server):
    compiled = tilewright("compile", *MATMUL, "-s", SCRIPT, "--seconds", "0.01", *on_server).stdout
    assert "tile_using_for (1 op), vectorize (1 op)" in compiled
    assert "passed against numpy" in compiled
    assert "GFLOP/s" in compiled
    outline = tilewright("outline", *MATMUL, "-s", SCRIPT, "--after", "2", *on_server).stdout
    assert "linalg.matmul 4x1, 1x16 -> 4x16" in outline


def test_a_script_is_compared_and_gated(on_server):
    rivals = ["-s", SCRIPT, "-s", "register-tile", "--seconds", "0.01", "--json"]
    compared = tilewright("compare", *MATMUL, *rivals, *on_server)
    assert compared.stdout.count('"status":"passed"') == 2
    case = {"name": "tiles", "file": MATMUL[0], "strategy": str(SCRIPT)}
    case |= {"params": {"M": 8, "K": 4, "N": 16}, "benchmark": {"seconds": 0.01}}
    for seconds, status in [(10, 0), (1e-12, 1)]:
        suite = {"cases": [case | {"expect": {"max_seconds": seconds}}]}
        Path("suite.yaml").write_text(json.dumps(suite))
        assert tilewright("check", "suite.yaml", *on_server).exit_code == status


def test_a_script_that_changes_the_result_is_a_422_at_its_op(on_server):
    too_small = "transform.structured.vectorize %t vector_sizes [2, 16, 4] : !op"
    text = scripts.script(scripts.MATMUL, scripts.tile("%t", "%matmul", [3]), too_small)
    Path("edge.mlir").write_text("\ufeff" + text, newline="\r\n")
    result = tilewright("compile", *MATMUL, "-s", "edge.mlir", "--json", *on_server)
    problem = json.loads(result.stdout)
    assert (result.exit_code, problem["status"]) == (2, 422)
    assert problem["detail"].startswith("edge.mlir:6:5: `transform.structured.vectorize` changes")


def test_convert_says_what_it_needs_and_where_a_fault_is():
    assert "needs `--to yaml` or" in tilewright("strategies", "convert", "gemm").stderr
    assert "only `convert` takes" in tilewright("strategies", "gemm", "--to", "yaml").stderr
    Path("s.yaml").write_text("steps:\n  - inline\n")
    result = tilewright("strategies", "convert", "s.yaml", "--to", "transform")
    assert result.exit_code == 2
    assert result.stderr.startswith("s.yaml:2:5: `inline` has no counterpart")


def test_import_says_that_it_leaves_a_script_out():
    Path("both.mlir").write_text(matmul(8, 4, 16) + SCRIPT.read_text())
    assert "script is left out" in tilewright("import", "both.mlir", "-o", "plain.mlir").stderr
    assert "vector.contract" in tilewright("transform", "plain.mlir", "-s", "both.mlir").stdout


def test_convert_does_without_the_weights_that_a_program_names():
    Path("scale.mlir").write_text(PROGRAM)
    arguments = ["auto", "--to", "transform", "--program", "scale.mlir"]
    result = tilewright("strategies", "convert", *arguments)
    assert result.exit_code == 0
    assert "tile_using_for" in result.stdout
    assert "not verified, which `compile` can do: the weight `layer.weight`" in result.stderr
    assert "--weights" not in result.stderr
