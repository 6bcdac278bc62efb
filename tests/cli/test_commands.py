import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests.support.commands import MATMUL, ROOT, tilewright
from tests.support.service import shared_server
from tilewright import protocol
from tilewright.cli import commands
from tilewright.cli.app import app
from tilewright.strategy import library

TILED = "steps: [{tile: {sizes: [4, 8]}}]"
QUICK = ["--seconds", "0.01"]


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tilewright", "compile", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and "--strategy" in result.stdout
    assert not imported & {"tilewright.protocol", "numpy", "numba", "iree", "httpx", "fastapi"}


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_every_command_has_help_and_is_in_the_manual(name):
    assert f" {name} [OPTIONS]" in tilewright(name, "--help").stdout
    assert f"`{name}" in (ROOT / "docs/cli.md").read_text()


def test_every_field_of_a_request_has_an_option(monkeypatch):
    sent = []

    def send(kind, request, *_):
        sent.append(request)
        raise KeyboardInterrupt

    monkeypatch.setattr(commands, "send", send)
    options = (
        "--flags vectorize --flags promote --entry f --threads 2 --cpu znver4 --emit asm "
        "--input 0.shape=[3,4] --input 0.range=[0.5,1] --input 1={value:\\ 3} --seconds 2 "
        "--expect min_gflops=5 --expect min_speedup.numpy=0.9 -p T=f32 -p on=true "
        "--weights w --data w --kernel k --target x86-64-v3"
    )
    Path("w").touch()
    tilewright("compile", "-", *shlex.split(options), input="the IR")
    assert sent[0].model_fields_set == protocol.CompileRequest.model_fields.keys() - {
        "strategy",
        "external_data",
    }
    assert sent[0] == protocol.CompileRequest(
        ir="the IR",
        names={"ir": "<stdin>"},
        flags=["vectorize", "promote"],
        params={"T": "f32", "on": True},
        weights=Path("w"),
        data=Path("w"),
        kernel="k",
        target="x86-64-v3",
        entry="f",
        threads=2,
        cpu="znver4",
        emit=["asm"],
        inputs={0: {"shape": [3, 4], "range": [0.5, 1]}, 1: {"value": 3}},
        benchmark={"seconds": 2},
        expect={"min_gflops": 5, "min_speedup": {"numpy": 0.9}},
    )


@pytest.mark.parametrize(("strategy", "status"), [(TILED, 0), ("steps: [tyle]", 2)])
def test_json_is_exactly_the_http_body(strategy, status, on_server):
    request = {
        "ir": Path(MATMUL[0]).read_text(),
        "strategy": strategy,
        "params": {"M": 8, "K": 4, "N": 16},
        "names": {"ir": MATMUL[0], "strategy": "s.yaml"},
    }
    body = shared_server().client.post("/v1/transform", json=request).text
    Path("s.yaml").write_text(strategy)
    for where in ([], on_server):
        result = tilewright("transform", *MATMUL, "-s", "s.yaml", "--json", *where)
        assert (result.exit_code, result.stdout, result.stderr) == (status, body + "\n", "")


def test_only_the_ir_goes_to_standard_output():
    strategy = "steps: [{tile: {sizes: [4]}}, {generalize: {match: scf.for, optional: true}}]"
    result = tilewright("transform", *MATMUL, "-s", strategy, "--emit", "steps")
    body = json.loads(tilewright("transform", *MATMUL, "-s", strategy, "--json").stdout)
    assert result.stdout.strip() == body["ir"].strip()
    assert "after step 1 (tile)" in result.stderr
    assert "remark: step 2 (generalize)" in result.stderr


@pytest.mark.parametrize(("bound", "status", "word"), [(1e-6, 0, "passed"), (1e6, 1, "FAILED")])
def test_an_expectation_sets_the_status(bound, status, word, on_server):
    expect = ["--expect", f"min_gflops={bound}"]
    result = tilewright("compile", *MATMUL, "-s", TILED, *QUICK, *expect, *on_server)
    assert result.exit_code == status
    assert f"{word} min_gflops: wanted {bound:g}" in result.stdout


def test_an_illegal_strategy_is_a_row_of_the_comparison(on_server):
    Path("[bold]bad.yaml").write_text("steps: [{tile: {sizes: [1, 1, 1, 1]}}]")
    bad = ["-s", "[bold]bad.yaml", *QUICK, *on_server]
    result = tilewright("compare", *MATMUL, "-s", TILED, *bad)
    assert result.exit_code == 0
    _, first, second, *reason = result.stdout.splitlines()
    assert first.endswith("fastest")
    assert second.split() == ["[bold]bad.yaml", "did", "not", "run"]
    assert "[bold]bad.yaml:1:" in "\n".join(reason)
    assert tilewright("compare", *MATMUL, *bad).exit_code == 2


def test_the_library_is_listed_and_printed():
    listed = [line.split()[0] for line in tilewright("strategies").stdout.splitlines()]
    assert listed == library.names()
    assert tilewright("strategies", "gemm").stdout == library.text("gemm")
