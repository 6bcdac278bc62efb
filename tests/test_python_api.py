import subprocess
import sys

import pytest

import tilewright
from tests.support.commands import ROOT
from tests.support.manual import code_blocks

MATMUL = ROOT / "examples/kernels/matmul.mlir"
SIZES = {"M": 4, "K": 4, "N": 4}


def test_the_manual_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec("\n".join(code_blocks("python.md", "python")), names)
    assert "vector.contract" in names["kernel"].ir


def test_importing_loads_no_compiler():
    code = (
        "import sys, tilewright; tilewright.InputError; assert 'pydantic' not in sys.modules;"
        "tilewright.Strategy; assert not {'numba', 'numpy', 'iree'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_form_of_a_strategy_gives_the_same_ir(tmp_path):
    text = "steps: [{tile: {sizes: [2]}}]"
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8-sig")
    mapping = {"steps": [{"tile": {"sizes": [2]}}]}
    forms = [text, tmp_path / "s.yaml", mapping, tilewright.Strategy(**mapping)]
    results = {tilewright.transform(MATMUL, form, SIZES).ir for form in forms}
    results.add(tilewright.transform(MATMUL.read_text(), params=SIZES, flags=["tile-sizes=2"]).ir)
    [ir] = results
    assert "scf.for" in ir


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tilewright.transform(ROOT / "missing.mlir"), "cannot read"),
        (lambda: tilewright.compile(MATMUL, params=SIZES, threads=0), "at least 1"),
        (lambda: tilewright.compile(MATMUL, params={"M": [4]}), "one word"),
        (lambda: tilewright.compile(MATMUL, "gemm.yaml", SIZES), "in Python, pass a `Path`"),
        (lambda: tilewright.Strategy(steps=["tyle"]), "did you mean `tile`"),
    ],
)
def test_bad_input_is_an_input_error(call, message):
    with pytest.raises(tilewright.InputError, match=message):
        call()
