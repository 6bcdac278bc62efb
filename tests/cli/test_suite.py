from pathlib import Path

import pytest

from tests.support.commands import ROOT, tilewright
from tests.support.manual import code_blocks
from tilewright.cli.check.suite import read_suite


def cases_of(text):
    Path("suites").mkdir()
    Path("suites/a.mlir").write_text("the IR")
    Path("suites/s.yaml").write_text("steps: []")
    Path("suites/suite.yaml").write_text(text)
    return read_suite(Path("suites/suite.yaml"))


def test_sweeps_defaults_and_relative_paths():
    cases = cases_of("""
        defaults: {file: a.mlir, strategy: s.yaml, params: {K: 1, M: 0}, benchmark: false}
        cases:
          - {name: product, sweep: {M: [1, 2], on: [true, false]}, params: {K: 9}}
          - {name: sets, sweep: [{M: 5}, {T: f32}], ir: inline, flags: [vectorize], benchmark: true}
    """)
    assert {case.name: case.request.params for case in cases} == {
        "product [M=1, on=true]": {"K": 9, "M": 1, "on": True},
        "product [M=1, on=false]": {"K": 9, "M": 1, "on": False},
        "product [M=2, on=true]": {"K": 9, "M": 2, "on": True},
        "product [M=2, on=false]": {"K": 9, "M": 2, "on": False},
        "sets [M=5]": {"K": 1, "M": 5},
        "sets [T=f32]": {"K": 1, "M": 0, "T": "f32"},
    }
    first, last = cases[0].request, cases[-1].request
    assert (first.ir, first.strategy, first.benchmark) == ("the IR", "steps: []", None)
    assert (last.ir, last.strategy, last.benchmark.seconds) == ("inline", None, 0.5)


def test_a_default_gate_holds_until_a_case_names_it():
    cases = cases_of("""
        $schema: suite.json
        defaults: {ir: x, expect: {max_seconds: 1, min_speedup: {numpy: 2}}}
        cases:
          - {name: more, expect: {min_gflops: 3, min_speedup: {untransformed: 4}}}
          - {name: other, expect: {max_seconds: 5}}
          - {name: fewer, expect: {max_seconds: null, min_speedup: {numpy: null}}}
          - {name: none, expect: null}
    """)
    default = {"max_seconds": 1, "min_speedup.numpy": 2}
    assert [case.request.expect and case.request.expect.bounds() for case in cases] == [
        default | {"min_gflops": 3, "min_speedup.untransformed": 4},
        default | {"max_seconds": 5},
        {},
        None,
    ]


def test_the_manuals_suite_reads():
    Path("kernels").symlink_to(ROOT / "examples/kernels")
    Path("ci").mkdir()
    for name in ("matmul.yaml", "released"):
        Path("ci", name).symlink_to(ROOT / "examples/ci" / name)
    Path("ci/suite.yaml").write_text(*code_blocks("ci.md", "yaml"))
    cases = read_suite(Path("ci/suite.yaml"))
    assert cases[0].name == "gemm [M=128, K=512, N=512]"
    assert "vectorize" in cases[1].baseline.strategy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "suite.yaml: the suite is empty"),
        ("cases: []", "1:8: `cases` must have at least 1 item"),
        ("cases:\n- {ir: x}", "2:3: `cases[0].name` is missing"),
        ("cases:\n- name: a\n  ir: x\n  expect:\n", "4:3: `expect` has no value"),
        ("cases:\n- {name: a}", "2:3: a case needs one program"),
        ("cases:\n- {name: a, ir: x, swep: {}}", "2:20: `cases[0]`: unknown key `swep`"),
        ("cases:\n- {name: a, ir: x, sweep: {M: 4}}", "2:31: `cases[0].sweep.M` must be a list"),
        ("cases:\n- {name: a, ir: x}\n- {name: a, ir: y}", "3:3: two cases are named `a`"),
        ("cases:\n- {name: a, file: no.mlir}", "2:19: cannot read no.mlir"),
        ("defaults: {strategy: no.yaml}\ncases: [{name: a, ir: x}]", "1:22: cannot read no.yaml"),
        ("cases:\n- {name: a, ir: x, baseline: {strategy: no.yaml}}", "2:41: cannot read no.yaml"),
        (
            "cases:\n- {name: a, ir: x, benchmark: false, baseline: {strategy: gemm}}",
            "2:3: a `baseline` is timed",
        ),
        (
            f"cases:\n- {{name: a, ir: x, sweep: {{A: &n {[*range(99)]}, B: *n, C: *n, D: *n}}}}",
            "more than 1000 runs",
        ),
    ],
)
def test_a_fault_in_the_suite_is_located(text, message):
    Path("suite.yaml").write_text(text)
    result = tilewright("check", "suite.yaml")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
