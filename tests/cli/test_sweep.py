import csv
import json
from pathlib import Path

import pytest

from tests.support.commands import ROOT, tilewright
from tilewright import strategy

PROGRAM = [str(ROOT / "examples/kernels/matmul.mlir"), "-p", "K=8", "-p", "N=8"]
QUICK = ["--seconds", "0.01"]


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_a_comparison_has_a_row_for_each_size_and_strategy(on_server):
    Path("=rows.yaml").write_text("params: {rows: 2}\nsteps: [{tile: {sizes: [$rows // $M]}}]")
    rivals = ["-s", "=rows.yaml", "-s", "=rows.yaml:rows=-8"]
    saved = ["--csv", "t.csv", "--plot", "t.svg"]
    result = tilewright(
        "compare", *PROGRAM, *rivals, "--sweep", "M=1,2", *saved, *QUICK, *on_server
    )
    assert result.exit_code == 0, result.output
    assert result.stdout.count("passed") == result.stdout.count("did not run") == 2
    assert [(it["M"], it["strategy"], bool(it["median_s"])) for it in rows_of("t.csv")] == [
        (m, f"'=rows.yaml{own}", not own) for m in "12" for own in ("", ":rows=-8")
    ]
    assert ">=rows.yaml:rows=-8<" in Path("t.svg").read_text()


def test_a_size_that_fails_is_a_row_and_sets_the_status(on_server):
    steps = ["-s", "steps: [{tile: {sizes: [$M - 2]}}]", "--sweep", "M=1,4"]
    for _ in range(2):  # It replaces its own files.
        saved = ["--csv", "t.csv", "--plot", "t.png", "--json", *QUICK]
        result = tilewright("compile", *PROGRAM, *steps, *saved, *on_server)
        assert result.exit_code == 2
        assert [list(it) for it in json.loads(result.stdout)] == [
            *(["params", "error"], ["params", "result"])
        ]


def test_tuning_keeps_the_expressions_that_follow_the_size(on_server):
    Path("s.yaml").write_text(
        "search: {rows: [1, 4]}\nsteps:\n  - tile: {sizes: ['min($M, $rows)', 8, 1]}\n  - vectorize"
    )
    options = ["--sweep", "M=2,8", "--budget", "8", "-o", "best.yaml", "--csv", "t.csv"]
    result = tilewright("tune", *PROGRAM, "-s", "s.yaml", *options, *on_server)
    assert result.exit_code == 0, result.output
    assert [(it["M"], it["verification"]) for it in rows_of("t.csv")] == [
        (m, "passed") for m in "28"
    ]
    best = strategy.load(Path("best.yaml"), {"M": 1})
    assert best.steps[0].sizes == [1, 8, 1] and best.params["rows"] in (1, 4) and not best.search


def test_tuning_tries_what_auto_picks_for_one_size_on_all(on_server):
    options = ["--sweep", "M=1,8", "--budget", "1", "--json"]
    reply = json.loads(tilewright("tune", *PROGRAM, *options, *on_server).stdout)
    assert [trial["params"] for trial in reply["trials"][:2]] == [{}, {"M": 1}]
    assert [it["params"] for it in reply["sweep"]] == [{"M": 1}, {"M": 8}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sweep", "M"], "is not NAME=VALUES"),
        (["--sweep", "K=1,2"], "both set `K`"),
        (["--sweep", "M=" + "1," * 65], "more than 64 points"),
        (["--sweep", "M=1", "--plot", "t.gif"], "end its name with"),
        (["--sweep", "M=1", "--plot", "t.svg", "--no-benchmark"], "needs times"),
        (["--sweep", "M=1", "--csv", PROGRAM[0]], "it is the input"),
    ],
)
def test_a_slip_is_refused_before_any_work(options, message):
    result = tilewright("compile", *PROGRAM, *options)
    assert result.exit_code == 2 and message in result.stderr
