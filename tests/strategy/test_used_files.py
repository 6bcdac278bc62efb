import pytest

import tilewright
from tests.support.outline import outline
from tests.support.transforming import matmul, refusal, transformed
from tilewright import InputError

BLOCKS = "params: {rows: 2}\nsteps:\n  - tile: {sizes: [$rows]}\n  - use: {strategy: inner.yaml}\n"
MAIN = "steps:\n  - use: {strategy: ./parts/blocks.yaml, params: {rows: 2 * 2}}\n"
FILES = {"parts/blocks.yaml": BLOCKS, "parts/inner.yaml": "steps: [{tile: {sizes: [0, 2]}}]"}
LOOPS = "for 0..8 by 4\n  for 0..8 by 2\n    linalg.matmul 4x8, 8x2 -> 4x2"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "parts").mkdir()
    for name, text in {"main.yaml": MAIN, **FILES}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_file_is_found_beside_its_user_and_is_spelled_out(folder):
    result = tilewright.transform(matmul(8, 8, 8), folder / "main.yaml")
    assert outline(result.ir) == LOOPS
    assert transformed(matmul(8, 8, 8), result.strategy).ir == result.ir


def test_a_request_carries_the_files_and_no_path_is_read(folder, monkeypatch):
    assert outline(transformed(matmul(8, 8, 8), {"yaml": MAIN, "files": FILES}).ir) == LOOPS
    monkeypatch.chdir(folder)
    assert "was not sent" in refusal(matmul(8, 8, 8), MAIN).message


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        ("steps:\n  - tile: {sizes: [-1]}", "`use` of `parts/inner.yaml`, line 2: step 1"),
        (
            "steps:\n- decompose",
            "step 1 (decompose in `parts/inner.yaml`, line 2) cannot apply",
        ),
        ("steps: [{use: {strategy: ../parts/blocks.yaml}}]", "goes round in a cycle"),
        ("steps: []\nlowering: {contraction: dot}", "`lowering` holds for a whole program"),
        ("steps: [" + "{use: {strategy: auto}}, " * 70 + "]", "over 64 of `use`"),
    ],
)
def test_a_fault_in_a_file_is_reported_at_the_use(inner, message):
    files = FILES | {"parts/inner.yaml": inner}
    fault = refusal(matmul(8, 8, 8), {"yaml": MAIN, "files": files})
    assert message in fault.message and fault.line == 2


def test_a_missing_file_is_named(folder):
    (folder / "parts/inner.yaml").unlink()
    with pytest.raises(InputError, match=r"cannot read .*inner\.yaml.*\n.*in parts/blocks.yaml"):
        tilewright.transform(matmul(8, 8, 8), folder / "main.yaml")
