"""The IR that users see, in full. After a deliberate change: UPDATE_GOLDEN=1 pytest tests/golden"""

import os
from pathlib import Path

import pytest

from tests.support import oracle
from tests.support.examples import example
from tests.support.transforming import matmul, transformed

TILE = {"tile": {"sizes": [4, 16, 8]}}
GEMM = {"strategy": "gemm", "params": {"mr": 6, "nr": 32, "kc": 16, "nc": 64}}
REGISTER_TILE = {"strategy": "register-tile", "params": {"mr": 12, "nr": 32, "kr": 16}}
CASES = {
    "tile": (matmul(10, 16, 32), [TILE]),
    "promote_full_tile": (matmul(10, 16, 32), [TILE, {"promote": {"full_tile": True}}]),
    "register_tile": (matmul(24, 64, 192), [{"use": REGISTER_TILE}]),
    "gemm_with_edges": (matmul(25, 33, 100), [{"use": GEMM}]),
    "row_sum": (example("kernels/row_sum", M=6, N=40), [{"tile": {"sizes": [2, 16]}}, "vectorize"]),
}


@pytest.mark.parametrize("name", CASES)
def test_golden_ir(name):
    program, strategy = CASES[name]
    text = transformed(program, strategy).ir
    path = Path(__file__).with_name(f"{name}.mlir")
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()
    oracle.assert_same_results(program, text)
