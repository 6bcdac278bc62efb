"""Programs and weights as files, here and on a server."""

import json
from pathlib import Path

import pytest

from tests.support.commands import tilewright
from tests.support.service import shared_server
from tests.support.weights import PROGRAM, sha256, weights_file
from tilewright.cache.store import Store
from tilewright.settings import limits


@pytest.fixture
def model(tmp_path):
    Path("model.mlir").write_text(PROGRAM)
    return ["model.mlir", "--weights", weights_file(tmp_path).name]


def verified(*arguments, **options):
    ran = tilewright("compile", *arguments, "--no-benchmark", "--json", **options)
    assert ran.exit_code == 0, ran.output
    return json.loads(ran.stdout)["verification"]["status"] == "passed"


def test_every_command_takes_weights(model):
    assert verified(*model)
    assert tilewright("transform", *model).exit_code == 0
    assert tilewright("export", *model, "-o", "scale").exit_code == 0
    assert tilewright("compare", *model, "-s", "auto", "--no-benchmark").exit_code == 0


def test_weights_are_not_an_output(model):
    ran = tilewright("tune", *model, "-o", model[-1])
    assert (ran.exit_code, "it is the input" in ran.stderr) == (2, True)


@pytest.mark.parametrize(("path", "cause"), [("nothing", "No such file"), (".", "Is a directory")])
def test_weights_that_cannot_be_read_are_named(model, path, cause):
    ran = tilewright("compile", model[0], "--weights", path)
    assert (ran.exit_code, f"cannot read {path}: {cause}" in ran.stderr) == (2, True)


def test_a_program_may_be_larger_than_a_body(model, on_server):
    text = f"// {' ' * limits().max_body_bytes}\n{PROGRAM}"
    Path("model.mlir").write_text(text)
    assert verified(*model)
    assert verified(*model, *on_server)
    assert verified("-", *model[1:], input=text)


def test_a_server_is_sent_only_what_it_lacks(model, on_server, tmp_path):
    route = f"/v1/blobs/{sha256(weights_file(tmp_path, first=99).read_bytes())}"
    assert verified(*model, *on_server)
    assert verified(*model, *on_server)
    requests = [it for it in shared_server().log("request") if it["path"] == route]
    assert [(it["method"], it["status"]) for it in requests if it["method"] == "PUT"] == [
        ("PUT", 201)
    ]


def test_a_suite_names_weights_beside_it(model, tmp_path):
    defaults = {"weights": f"../{model[-1]}", "benchmark": False}
    cases = [{"name": "a", "file": "../model.mlir"}, {"name": "b", "ir": PROGRAM}]
    (suite := tmp_path / "suites" / "suite.json").parent.mkdir()
    suite.write_text(json.dumps({"defaults": defaults, "cases": cases}))
    assert tilewright("check", suite).exit_code == 0
    Path(model[-1]).unlink()
    ran = tilewright("check", suite)
    assert (ran.exit_code, "suite.json:1:26: cannot read" in ran.stderr) == (2, True), ran.stderr


def test_the_cache_is_shown_and_cleared(cache_dir):
    Store.configured().put("ab12", b"value")
    facts = json.loads(tilewright("cache", "info", "--json").stdout)
    assert (facts["folder"], facts["entries"], facts["bytes"]) == (str(cache_dir), 1, 4096)
    assert "4.00 KiB of at most 2.00 GiB" in tilewright("cache", "info").stdout
    assert "removed 4.00 KiB" in tilewright("cache", "clear").stdout
    assert Store.configured().get("ab12") is None


def test_a_cache_that_cannot_be_written_loses_only_time(model, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", model[0])
    assert verified(*model)
    assert "nothing can be kept there" in tilewright("cache", "info").stdout
