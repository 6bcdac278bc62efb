"""The user's own arrays: `run` and `--data`."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support.commands import ROOT, tilewright
from tests.support.small_model import WEIGHT, save_model

MATMUL = ROOT / "examples/kernels/matmul_dynamic.mlir"
A, B, C = (np.random.default_rng(0).standard_normal(it) for it in [(5, 7), (7, 3), (5, 3)])
LOOKUP = """func.func @f(%t: tensor<4xbf16>, %i: i8) -> (bf16, i8) {
  %n = arith.index_cast %i : i8 to index
  %v = tensor.extract %t[%n] : tensor<4xbf16>
  return %v, %i : bf16, i8
}"""
TABLE = np.array([0.5, 1.5, 2.5, 3.5], ml_dtypes.bfloat16)


def run(program, *options):
    return tilewright("run", program, "--data", "in.npz", "-o", "out.npz", *options)


def test_a_model_runs_on_arrays_by_name_as_they_were_saved():
    x = np.asfortranarray(np.random.default_rng(1).standard_normal((3, 64)))
    np.savez_compressed("in.npz", x=x, expected=x @ WEIGHT)
    for _ in range(2):
        ran = run(save_model("a.onnx"))
        assert (ran.exit_code, "passed against" in ran.stdout) == (0, True), ran.output
    np.testing.assert_allclose(np.load("out.npz")["y"], x @ WEIGHT, atol=1e-4)


def test_memrefs_come_back_as_they_are_after_the_run():
    np.savez("in.npz", A, **{"1": B})
    assert "there is nothing for argument 2" in run(MATMUL).stderr
    assert run(MATMUL, "--input", "2.value=1").exit_code == 0
    np.testing.assert_allclose(np.load("out.npz")["arg2"], A @ B + 1, atol=1e-5)


def test_data_is_what_is_verified_whatever_was_before(on_server):
    Path("lookup.mlir").write_text(LOOKUP)
    np.savez("in.npz", TABLE, 2)
    assert run("lookup.mlir").exit_code == 0
    assert {key: it.item() for key, it in np.load("out.npz").items()} == {"0": 2.5, "1": 2}
    command = ["compile", "lookup.mlir", "--data", "in.npz", "--no-benchmark", "--json"]
    for where in ([], on_server):
        np.savez("in.npz", TABLE, 3)
        assert tilewright(*command, *where).exit_code == 0
        np.savez("in.npz", TABLE, 9)
        assert json.loads(tilewright(*command, *where).stdout)["status"] == 422


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"0": TABLE[:3], "1": 0}, "argument 0 is tensor<4xbf16>, and its array has the shape [3]"),
        ({"0": TABLE, "1": 300}, "argument 1 is i8, which cannot hold 300"),
        ({"0": TABLE, "1": 0.5}, "cannot hold 0.5"),
        ({"0": np.full(4, 1e300), "1": 0}, "cannot hold 1e+300"),
        ({"0": TABLE, "1": "one"}, "its array holds <U3"),
        ({"0": TABLE, "1": {"a": 1}}, "`1` of `data` is no array of numbers"),
        ({"0": TABLE, "arr_0": TABLE}, "has argument 0 twice"),
        ({"0": TABLE, "index": 0}, "`index`, which is no argument"),
        ({}, "has no arrays"),
    ],
)
def test_data_that_does_not_fit_is_named(arrays, message):
    Path("lookup.mlir").write_text(LOOKUP)
    np.savez("in.npz", **arrays)
    ran = run("lookup.mlir")
    assert (ran.exit_code, message in ran.stderr) == (2, True), ran.stderr


def test_a_damaged_file_is_named_and_another_archive_is_not_replaced():
    np.savez("out.npz", A, B, C)
    Path("in.npz").write_bytes(Path("out.npz").read_bytes()[:-40])
    assert "did not write it" in run(MATMUL).stderr
    Path("out.npz").unlink()
    assert "no `.npz` file, or a damaged one" in run(MATMUL).stderr
