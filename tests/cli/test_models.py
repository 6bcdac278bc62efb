"""ONNX and `.pt2` files in commands and over HTTP."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.support.commands import tilewright
from tests.support.service import problem, shared_server
from tests.support.small_model import WEIGHT, save_model
from tilewright.frontends.weights import load
from tilewright.jobs.files import external_data

BATCH = ["-p", "batch=3"]


def status(*arguments):
    ran = tilewright("compile", *arguments, "--no-benchmark", "--json")
    assert ran.exit_code == 0, ran.output
    return json.loads(ran.stdout)["verification"]["status"]


@pytest.mark.parametrize("location", [None, "data/" + "w" * 130])
def test_an_onnx_file_compiles_here_and_on_a_server(location, on_server):
    model = save_model("models/a.onnx" if location else "a.onnx", location)
    assert list(external_data(Path(model))) == [location] * bool(location)
    assert status(model, *BATCH) == status(model, *BATCH, *on_server) == "passed"


def test_a_form_carries_external_data():
    model = Path(save_model("a.onnx", "a.data")).read_bytes()
    fields = {"params": '{"batch": 3}', "benchmark": "false"}

    def post(**files):
        return shared_server().client.post("/v1/compile", files={"ir": model} | files, data=fields)

    assert "`external_data`" in problem(post(), 422)["detail"]
    result = post(external_data=("a.data", Path("a.data").read_bytes())).json()
    assert result["verification"]["status"] == "passed"


def test_import_writes_what_compiles_and_replaces_only_that():
    command = ["import", save_model("a.onnx"), *BATCH, "-o", "b.mlir"]
    assert [tilewright(*command).exit_code for _ in range(2)] == [0, 0]
    np.testing.assert_array_equal(load(Path("b.safetensors"))["w"], WEIGHT)
    assert status("b.mlir", "--weights", "b.safetensors") == "passed"
    Path("b.safetensors").write_text("the model's own")
    ran = tilewright(*command)
    assert (ran.exit_code, "did not write it" in ran.stderr) == (2, True)
    assert Path("b.safetensors").read_text() == "the model's own"


def test_weights_that_were_in_the_text_are_to_be_had_as_the_remark_says():
    data = np.tile(WEIGHT, (8, 1)).tobytes().hex()
    Path("a.mlir").write_text(f"""func.func @f(%x: tensor<512x48xf32>) -> tensor<512x48xf32> {{
      %w = arith.constant dense<"0x{data}"> : tensor<512x48xf32>
      %y = linalg.add ins(%x, %w : tensor<512x48xf32>, tensor<512x48xf32>)
          outs(%x : tensor<512x48xf32>) -> tensor<512x48xf32>
      return %y : tensor<512x48xf32>
    }}""")
    ran = tilewright("transform", "a.mlir", "-s", "steps: [generalize]")
    assert data[:64] not in ran.stdout.lower()
    assert "tilewright import FILE -o NAME.mlir" in ran.stderr
    Path("returned.mlir").write_text(ran.stdout)
    assert tilewright("import", "a.mlir", "-o", "b.mlir").exit_code == 0
    assert status("returned.mlir", "--weights", "b.safetensors") == "passed"


def test_a_pt2_file_is_converted_by_the_client_and_only_once(on_server):
    import torch

    program = torch.export.export(torch.nn.Linear(64, 48), (torch.ones(3, 64),))
    torch.export.save(program, "a.pt2")
    first, again = (tilewright("transform", "a.pt2") for _ in range(2))
    assert (first.exit_code, first.stdout) == (0, again.stdout)
    assert ("converting" in first.stderr, "converting" in again.stderr) == (True, False)
    assert status("a.pt2", *on_server) == "passed"
    assert "at one size only" in tilewright("tune", "a.pt2", "--sweep", "input_0=2,3").stderr
