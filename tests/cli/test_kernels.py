"""A program of several kernels, through the command's confined children."""

import json
from pathlib import Path

import pytest

from tests.support.commands import tilewright
from tilewright.cache.store import Store
from tilewright.jobs import child
from tilewright.protocol import TransformRequest

PROGRAM = """func.func @f(%x: tensor<8x16xf32>, %v: tensor<16x32xf32>, %w: tensor<32x8xf32>,
    %h: tensor<8x32xf32>, %y: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = linalg.matmul ins(%x, %v : tensor<8x16xf32>, tensor<16x32xf32>)
      outs(%h : tensor<8x32xf32>) -> tensor<8x32xf32>
  %1 = linalg.matmul ins(%0, %w : tensor<8x32xf32>, tensor<32x8xf32>)
      outs(%y : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %1 : tensor<8x8xf32>
}"""


@pytest.fixture(autouse=True)
def program(in_scratch_folder):
    Path("a.mlir").write_text(PROGRAM)


def compiled(*options):
    ran = tilewright("compile", "a.mlir", "--no-benchmark", "--json", *options)
    assert ran.exit_code == 0, ran.output
    return json.loads(ran.stdout)


def test_kernels_come_from_the_cache_unless_it_is_damaged():
    def entries():
        return {entry.path: entry.path.stat().st_ino for entry in Store.configured().entries()}

    first, written = compiled(), entries()
    assert len(written) > len(first["kernels"]) == 2
    assert (compiled()["ir"], entries()) == (first["ir"], written)
    for path in written:
        path.write_bytes(path.read_bytes()[:-1])
    again = compiled()
    assert (again["ir"], again["verification"]) == (first["ir"], first["verification"])
    assert all(entries()[path] != written[path] for path in written)


def test_one_kernel_is_taken_alone_by_a_command_or_a_suite(on_server):
    name = compiled()["kernels"][1]["name"]
    assert name in tilewright("compile", "a.mlir", "--seconds", "0.01").stdout
    for where in ([], on_server):
        assert [kernel["name"] for kernel in compiled("--kernel", name, *where)["kernels"]] == [
            name
        ]
    cases = [{"name": it, "kernel": it} for it in (name, "nothing")]
    defaults = {"file": "a.mlir", "benchmark": False}
    Path("suite.json").write_text(json.dumps({"defaults": defaults, "cases": cases}))
    outcomes = json.loads(tilewright("check", "suite.json", "--json").stdout)["cases"]
    assert [outcome["status"] for outcome in outcomes] == [0, 2]


def test_progress_is_told_kernel_by_kernel():
    reports = []
    child.run("transform", TransformRequest(ir=PROGRAM), progress=reports.append)
    assert 0 < reports[0].fraction < reports[1].fraction <= 1
