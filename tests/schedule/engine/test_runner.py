import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, remarks, transformed
from tilewright.errors import InternalError
from tilewright.schedule import cleanups

DENSE = example("kernels/dense_relu", M=13, K=16, N=37)


def counts(result):
    return [(step.step, step.matched, step.applied) for step in result.steps]


def test_no_steps_change_nothing():
    result = transformed(DENSE, [])
    assert (result.steps, "memref" in result.ir) == ([], False)


def test_chains_start_at_a_match_and_a_first_step_takes_every_structured_op():
    steps = [{"tile": {"sizes": [4, 8]}}, {"tile": {"match": "linalg.matmul", "sizes": [0, 0, 2]}}]
    result = check(DENSE, [*steps, "vectorize"])
    assert counts(result) == [("tile", 3, 3), ("tile", 1, 1), ("vectorize", 1, 1)]
    assert "(%arg0: tensor<13x16xf32>" in result.ir


def test_the_ir_after_each_step():
    result = transformed(matmul(8, 8, 8), [{"tile": {"sizes": [4]}}, "vectorize"], emit=["steps"])
    assert ["linalg.matmul" in step.ir for step in result.steps] == [True, False]
    assert result.steps[-1].ir == result.ir


def test_a_step_that_is_off_still_selects_but_does_not_mark():
    off = {"tile": {"match": "linalg.matmul", "sizes": [4], "when": False, "mark": "X"}}
    result = transformed(DENSE, {"steps": [off], "keep_markers": True})
    assert '"X"' not in result.ir
    assert counts(transformed(DENSE, [off, "generalize"])) == [("tile", 1, 0), ("generalize", 1, 1)]


def test_an_optional_refusal_passes_the_op_on():
    result = transformed(DENSE, [{"tile": {"sizes": [4, 8, 2], "optional": True}}, "vectorize"])
    assert counts(result) == [("tile", 3, 1), ("vectorize", 3, 3)]
    assert "linalg.fill at ir:7:11 (%init) was left as it is: there are 3 tile sizes" in remarks(
        result
    )


def test_a_strategy_that_changes_nothing_says_why():
    result = transformed(DENSE, [{"mark": {"match": "linalg.dot", "optional": True}}, "vectorize"])
    assert counts(result) == [("mark", 0, 0), ("vectorize", 0, 0)]
    assert "matches no op" in remarks(result)
    assert "its chain has ended" in remarks(result)


def test_steps_that_may_be_idle_are_not_remarked_while_another_one_works():
    absent = {"tile": {"match": "linalg.dot", "sizes": [4], "optional": True}}
    off = {"tile": {"match": "linalg.matmul", "sizes": [4], "when": False}}
    assert not remarks(transformed(DENSE, [absent, "vectorize", off, "vectorize"]))
    assert not remarks(transformed(matmul(64, 64, 64), "gemm"))
    assert not remarks(transformed(example("pytorch/mlp"), "auto"))


@pytest.mark.parametrize("marker", ["use1", "use1.result", "anchor1", "part"])
@pytest.mark.parametrize("kind", ["use", "auto"])
def test_a_marker_in_the_program_does_not_widen_a_match(marker, kind):
    line = "ins(%a, %a : memref<32x32xf32>, memref<32x32xf32>) outs(%c : memref<32x32xf32>)"
    text = f"""func.func @f(%a: memref<32x32xf32>, %c: memref<32x32xf32>) {{
      linalg.matmul {{__internal_linalg_transform__ = "{marker}"}} {line}
      linalg.matmul {line}
      return }}"""
    keys = {"strategy": "register-tile"} if kind == "use" else {}
    step = {kind: {"match": {"op": "linalg.matmul", "nth": 1}, **keys}}
    result = transformed(text, {"steps": [step], "keep_markers": True})
    assert (result.ir.count("linalg.matmul"), result.ir.count(f'"{marker}"')) == (1, 1)
    assert transformed(text, result.strategy).ir == result.ir


def test_use_keeps_a_library_strategys_own_markers_apart():
    text = """func.func @f(%a: memref<8x64xf32>, %b: memref<8x64xf32>) {
      linalg.negf {__internal_linalg_transform__ = "softmax.part"}
        ins(%a : memref<8x64xf32>) outs(%a : memref<8x64xf32>)
      linalg.softmax dimension(1) ins(%a : memref<8x64xf32>) outs(%b : memref<8x64xf32>)
      return }"""
    assert check(text, [{"use": {"strategy": "softmax"}}]).ir.count("linalg.") == 1


def test_a_refusal_names_both_places():
    strategy = "steps:\n  - generalize: {when: false}\n  - vectorize\n"
    diagnostic = refusal(matmul(4, "?", 4), strategy)
    assert diagnostic.render({"strategy": "gemm.yaml", "ir": "matmul.mlir"}).startswith(
        "gemm.yaml:3:5: step 2 (vectorize) cannot apply to linalg.matmul at matmul.mlir:3:3\n"
        "  loop 2 (k) has no constant bound"
    )


def test_a_step_removes_the_marker_unless_it_sets_one():
    def text(*steps, keep=True):
        return transformed(matmul(8, 8, 8), {"steps": list(steps), "keep_markers": keep}).ir

    marking = {"tile": {"sizes": [4], "mark": "L1"}}
    assert '__internal_linalg_transform__ = "L1"' in text(marking)
    assert "L1" not in text(marking, keep=False)
    assert "L1" not in text(marking, {"tile": {"sizes": [2]}})


def test_an_op_that_a_clean_up_removes_leaves_its_chain_with_a_remark():
    assert "leave the chain" in remarks(transformed(matmul(0, 4, 4), ["generalize"]))


def test_use_is_spelled_out_and_gives_the_same_ir_again():
    use = {"use": {"strategy": "gemm", "params": {"mr": 3, "nr": 16}}}
    result = transformed(DENSE, [use])
    assert "use:" not in result.strategy
    assert "vector<3x16xf32>" in result.ir
    assert transformed(DENSE, result.strategy).ir == result.ir


def test_use_with_a_match_leaves_other_ops_alone():
    result = transformed(DENSE, [{"use": {"strategy": "register-tile", "match": "linalg.matmul"}}])
    assert ("linalg.matmul" in result.ir, "linalg.fill" in result.ir) == (False, True)


def test_use_continues_a_chain_and_passes_its_main_op_on():
    use = {"use": {"strategy": "gemm", "params": {"mr": 4, "nr": 16}}}
    result = transformed(
        DENSE, [{"mark": {"match": "linalg.matmul"}}, use, {"unroll": {"factor": 2}}]
    )
    assert "linalg.fill" in result.ir
    assert counts(result)[-1] == ("unroll", 1, 1)
    assert transformed(DENSE, result.strategy).ir == result.ir


def test_use_does_not_take_the_ops_that_an_earlier_one_left():
    first = {"use": {"strategy": "transpose", "match": "linalg.fill", "optional": True}}
    second = {"use": {"strategy": "register-tile", "match": "linalg.matmul"}}
    assert "linalg.fill" in transformed(DENSE, [first, second]).ir


def test_a_first_step_that_finds_only_a_softmax_suggests_decompose():
    assert "`decompose`" in refusal(example("kernels/softmax", M=2, N=4), ["vectorize"]).message


def test_changing_a_parameter_that_nothing_refers_to_is_remarked():
    strategy = {"params": {"a": 1, "b": 1, "c": 1}, "steps": [{"tile": {"sizes": ["$c"]}}]}
    result = transformed(matmul(4, 4, 4), strategy, params={"a": 2, "b": 1, "c": 2})
    assert result.remarks == ["the parameter `a` changes nothing, since neither text refers to it"]


def test_clean_ups_that_never_settle_are_our_error(monkeypatch):
    monkeypatch.setattr(cleanups, "RULES", (lambda ops: True,))
    with pytest.raises(InternalError, match="not converged"):
        transformed(matmul(4, 4, 4), ["generalize"])
