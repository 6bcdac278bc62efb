import numpy as np
import pytest

import tilewright
from tests.support.importing import onnx_file, random
from tilewright.errors import UnverifiedError, VerificationError
from tilewright.frontends.importing import SourceError, passes
from tilewright.frontends.onnx import running

LAYER = "(float[3,8] x) => (float[3,4] y) {a = MatMul(x, w) b = Tanh(a) y = Add(b, a)}"


def test_a_model_is_compiled_and_verified(tmp_path):
    model = tilewright.compile(onnx_file(tmp_path, LAYER, {"w": (w := random(8, 4))}))
    assert model.verification.status == "passed"
    x = random(3, 8)
    np.testing.assert_allclose(model(x), np.tanh(x @ w) + x @ w, atol=1e-5)


def test_a_model_that_onnx_runtime_lacks_is_checked_by_the_standards_own_code(tmp_path):
    graph = "(double[5] x) => (double[5] y) {y = Atan(x)}"
    assert tilewright.compile(onnx_file(tmp_path, graph)).verification.status == "passed"


def test_a_faulty_import_does_not_pass(tmp_path, monkeypatch):
    run = passes.run
    monkeypatch.setattr(passes, "run", lambda *a, **k: run(*a, **k).replace(".tanh", ".atan"))
    path = onnx_file(tmp_path, LAYER.replace("a = ", "[faulty] a = "), {"w": random(8, 4)})
    with pytest.raises(VerificationError, match="imported wrongly"):
        tilewright.compile(path)


def test_a_model_that_its_framework_cannot_run_is_not_verified(tmp_path, monkeypatch):
    def fail(*_):
        raise SourceError("no kernel")

    monkeypatch.setattr(running, "run", fail)
    with pytest.raises(UnverifiedError, match="cannot run it: no kernel"):
        tilewright.compile(onnx_file(tmp_path, LAYER, {"w": random(8, 4) + 1}))
