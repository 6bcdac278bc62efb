import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from safetensors.numpy import save_file

from tests.support.commands import MATMUL, ROOT, tilewright
from tests.support.manual import code_blocks
from tests.support.networks import layers
from tilewright.bench.gates import Verdict
from tilewright.cli.check import gates, kernels, reports
from tilewright.cli.check.suite import Baseline, Case
from tilewright.cli.options import Where
from tilewright.cli.status import Status
from tilewright.protocol import (
    Benchmark,
    CompareResult,
    CompareRow,
    CompileRequest,
    CompileResult,
    KernelReport,
)

AWKWARD = "[bold]x[/] :smile: <b>&amp; a|b ``` *c* @d [e](f) \\"


def test_the_example_suite_runs(on_server):
    Path("examples").symlink_to(ROOT / "examples")
    [command] = code_blocks("ci.md", "sh")
    result = tilewright(*shlex.split(command)[1:], *on_server)
    # Whether its gates hold depends on timing, which a test may not.
    assert result.exit_code in (0, 1), result.output
    totals = ElementTree.parse("kernels.xml").getroot().attrib
    assert (totals["tests"], totals["errors"]) == ("5", "0")
    assert "| `edges are right [M=7, K=3, N=65]` | passed |" in Path("kernels.md").read_text()


def test_every_case_runs_and_the_worst_sets_the_status():
    defaults = {"file": MATMUL[0], "params": {"M": 4, "K": 4, "N": 4}, "benchmark": False}
    cases = [
        {"name": "bad", "strategy": {"steps": ["tyle"]}},
        {"name": "slow", "strategy": {"steps": []}, "expect": {"min_gflops": 1}},
        {"name": AWKWARD, "strategy": {"steps": []}},
    ]
    Path("suite.yaml").write_text(json.dumps({"defaults": defaults, "cases": cases}))
    result = tilewright("check", "suite.yaml", "--junit", "j.xml")
    assert result.exit_code == 2
    assert f"\n{AWKWARD}  passed" in result.stdout
    assert result.stdout.endswith("\n1 passed, 2 failed\n")
    bad, slow, good = ElementTree.parse("j.xml").iter("testcase")
    assert "did you mean `tile`?" in bad.find("error").text
    assert (
        slow.find("failure").get("message")
        == "min_gflops: wanted 1, measured nothing: the benchmark is turned off"
    )
    assert "held to: verification, min_gflops=1" in slow.find("system-out").text
    assert [child.tag for child in good] == ["system-out"]


def test_names_stay_text_in_every_format(capsys):
    outcomes = [gates.Outcome(AWKWARD + "\x1b\x00", Status.BAD_INPUT, [f"```\n{AWKWARD}"])]
    shown = AWKWARD + "\\x1b\\x00"

    reports.print_table(outcomes)
    assert capsys.readouterr().out.count(shown) == 2

    case = ElementTree.fromstring(reports.junit(AWKWARD, outcomes)).find(".//testcase")
    assert (case.get("name"), case.get("classname")) == (shown, AWKWARD)

    html = MarkdownIt().enable("table").render(reports.markdown(AWKWARD, outcomes))
    page = ElementTree.fromstring(f"<body>{html}</body>")
    assert [it.text for it in page.iter("code")] == [AWKWARD, shown, shown, f"```\n{AWKWARD}\n"]
    assert len(page.findall(".//td")) == len(page.findall(".//th"))


def test_every_report_says_what_a_case_was_held_to(capsys, monkeypatch):
    monkeypatch.setattr(gates, "_run", lambda *_: comparison(1))
    request = CompileRequest(ir="", expect={"min_speedup": {"numpy": 0.9}})
    outcomes = [gates.run_case(Case("a", request, Baseline(strategy="gemm")), Where())]
    reports.print_table(outcomes)
    table = capsys.readouterr().out
    for report in (table, reports.junit("", outcomes).decode(), reports.markdown("", outcomes)):
        assert "verification, min_speedup.numpy=0.9, max_slowdown=1.1" in report


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_no_name_or_message_is_a_command_to_a_ci_system(options):
    names = ["::error::a", "  ::stop-commands::b", "c\n::error::d", "e ##[error]f", "##vso[task.g]"]
    names += ["h" * length + " ::error::i" * 9 for length in range(150, 161)]
    cases = [{"name": name, "ir": "x", "strategy": "::error::j: k"} for name in names]
    Path("suite.yaml").write_text(json.dumps({"cases": cases}))
    result = tilewright("check", "suite.yaml", *options)
    assert result.exit_code == 2
    assert not re.search(r"^\s*::|##(vso)?\[", result.output, re.MULTILINE)
    if options:
        assert [case["name"] for case in json.loads(result.stdout)["cases"]] == names


def comparison(slowdown):
    """The case takes `slowdown` times as long as its baseline, give or take 2%."""
    timed = Benchmark(median_s=1, min_s=1, ci95_s=(1, 1), samples=9)
    fields = {"verification": {"status": "passed"}, "machine": {"cpu": "", "threads": 1}}
    result = CompileResult(ir="", strategy="", steps=[], benchmark=timed, **fields)
    names = [gates.BASELINE, "strategy"][:: 1 if slowdown >= 1 else -1]
    gap = max(slowdown, 1 / slowdown)
    first = CompareRow(name=names[0], result=result, slowdown=1, ci95=(1, 1))
    second = CompareRow(name=names[1], result=result, slowdown=gap, ci95=(gap / 1.02, gap * 1.02))
    return CompareResult(results=[first, second])


@pytest.mark.parametrize(
    ("timings", "reported", "status"),
    [
        ([0.5], 0.5, Status.OK),
        ([1.05], 1.05, Status.OK),
        ([1.4, 1.0], 1.0, Status.OK),
        ([1.09, 1.4, 1.095], 1.095, Status.OK),
        ([1.3, 1.09, 1.35], 1.3, Status.EXPECTATION_FAILED),
    ],
)
def test_one_disturbed_timing_does_not_fail_a_baseline(timings, reported, status, monkeypatch):
    pending = [comparison(slowdown) for slowdown in timings]
    monkeypatch.setattr(gates, "_run", lambda *_: pending.pop(0))
    outcome = gates.run_case(Case("", CompileRequest(ir=""), Baseline(strategy="gemm")), Where())
    assert (outcome.status, outcome.baseline.slowdown, pending) == (status, reported, [])


def test_a_model_fails_as_a_whole_and_its_slower_kernel_is_named():
    text, weights = layers([256, 256, 32])
    Path("net.mlir").write_text(text)
    save_file(weights, "net.safetensors")
    scalar = {"kernels": {"matmul_relu_8x256x256": {"steps": []}}}
    case = {"name": "net", "file": "net.mlir", "weights": "net.safetensors", "strategy": scalar}
    case |= {"baseline": {"strategy": "auto"}, "benchmark": {"seconds": 0.05}}
    Path("suite.yaml").write_text(json.dumps({"cases": [case]}))
    result = tilewright("check", "suite.yaml", "--json", "--markdown", "m.md", "--junit", "j.xml")
    assert result.exit_code == 1, result.output
    [outcome] = json.loads(result.stdout)["cases"]
    assert outcome["slower_kernels"][0]["name"] == "matmul_relu_8x256x256"
    for report in ("m.md", "j.xml"):
        assert re.search(
            r"matmul_relu_8x256x256 takes .* from net.mlir:\d", Path(report).read_text()
        )


def profile(**shares):
    return [KernelReport(name=name, share=share) for name, share in shares.items()]


def test_a_kernel_is_slower_by_its_time_and_not_by_its_share():
    def named(ours, slowdown):
        verdict = Verdict(slowdown, (slowdown, slowdown), passed=slowdown <= 1.1)
        found = kernels.slower(ours, profile(a=0.5, b=0.4, c=0.1), verdict, 1.1)
        return [(it.name, round(it.slowdown, 2), round(it.added, 2)) for it in found]

    assert named(profile(a=0.25, b=0.6, c=0.15), 2) == [("b", 3, 0.8), ("c", 3, 0.2)]
    assert named(profile(a=0.375, b=0.5, c=0.125), 0.8) == []
    assert named(profile(a=0.43, b=0.42, c=0.15), 1) == [("c", 1.5, 0.05)]
    assert named(profile(net=1), 2) == []
    assert (
        "leaves the model whole" in kernels.describe_mismatch(profile(net=1), profile(a=1, b=1))[0]
    )
    assert kernels.describe_largest(profile(a=0.2, b=0.8)) == [
        "most of its time goes to b (80%), a (20%)"
    ]
