import pytest

from tilewright.errors import InputError
from tilewright.strategy import expand, library, load


def test_every_strategy_loads_by_name_and_describes_itself():
    assert {"auto", "gemm", "register-tile"} <= set(library.names())
    for name in library.names():
        assert load(name) == load(library.text(name))
        assert load(name).description


def test_the_default_is_auto():
    assert [step.kind for step in load(None).steps] == ["auto"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "outside.yaml").write_text("steps: []")
    (tmp_path / "library").mkdir()
    (tmp_path / "library/inner.yaml").write_text("params: {n: 2}\nsteps: [{tile: {sizes: [$n]}}]")
    monkeypatch.setattr(library, "folder", lambda: tmp_path / "library")
    return tmp_path / "library"


def test_a_name_never_reads_outside_the_library(folder):
    outside = folder.parent / "outside"
    for name in ["../outside", "../library/inner", "inner.yaml", str(outside), f"{outside}.yaml"]:
        for source in (name, {"steps": [{"use": {"strategy": name}}]}):
            with pytest.raises(InputError, match=r"the library has no strategy|was not sent"):
                load(source)


def test_use_passes_parameters_and_reports_its_own_place(folder):
    [use] = load("steps:\n\n  - use: {strategy: inner, params: {n: $m}}", {"m": 5}).steps
    [tile] = expand(use, {}, {}).steps
    assert (tile.sizes, tile.position("sizes")) == ([5], (3, 5))


def test_a_cycle_of_use_is_refused(folder):
    (folder / "a.yaml").write_text("steps: [{use: {strategy: b}}]")
    (folder / "b.yaml").write_text("steps: [{use: {strategy: a}}]")
    with pytest.raises(InputError, match="cycle: b -> a -> b"):
        load("a")
