import pytest

from tests.support.examples import example
from tilewright import pipeline
from tilewright.errors import InputError
from tilewright.protocol import CompileRequest, TransformRequest

PROGRAM = """func.func @f(%image: tensor<8x16xf32>, %w: tensor<16x4xf32>) -> tensor<8x4xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<8x16xf32>
  %s = linalg.softmax dimension(1) ins(%image : tensor<8x16xf32>)
      outs(%e : tensor<8x16xf32>) -> tensor<8x16xf32>
  %o = tensor.empty() : tensor<8x4xf32>
  %0 = linalg.fill ins(%zero : f32) outs(%o : tensor<8x4xf32>) -> tensor<8x4xf32> loc("fc")
  %1 = linalg.matmul ins(%s, %w : tensor<8x16xf32>, tensor<16x4xf32>)
      outs(%0 : tensor<8x4xf32>) -> tensor<8x4xf32> loc("fc")
  return %1 : tensor<8x4xf32>
}"""


def transform(strategy, ir=PROGRAM, **fields):
    return pipeline.transform(TransformRequest(ir=ir, strategy=strategy, **fields))


def marked(match, before=()):
    steps = [*before, {"mark": {"match": match, "mark": "it"}}]
    lines = transform({"steps": steps, "keep_markers": True}).ir.splitlines()
    return [line.split("linalg.")[1].split()[0] for line in lines if '"it"' in line]


@pytest.mark.parametrize(
    ("match", "kinds"),
    [
        ({"name": "s"}, ["softmax"]),
        ({"name": "%s"}, ["softmax"]),
        ({"name": "fc"}, ["matmul"]),
        ({"name": 1}, ["matmul"]),
        ({"name": "fc*"}, ["fill", "matmul"]),
        ({"line": 7}, ["fill"]),
        ({"shape": "*x4"}, ["fill", "matmul"]),
        ({"rank": 2, "nth": -1}, ["matmul"]),
    ],
)
def test_a_match_takes_names_lines_and_shapes(match, kinds):
    assert marked(match) == kinds


def test_names_survive_steps_and_parts_get_suffixes():
    steps = [
        {"decompose": {"match": {"name": "s"}}},
        {"tile": {"match": {"name": "fc"}, "sizes": [2]}},
        {"promote": {"operands": [0]}},
    ]
    assert marked({"name": "s.max"}, steps) == ["generic"]
    assert len(marked({"name": "s"}, steps)) == 6
    assert marked({"name": "fc"}, steps) == ["matmul"]
    assert marked({"name": "fc.copy"}, steps) == ["copy"]


def test_a_failed_match_lists_the_nearest_ops():
    with pytest.raises(InputError, match=r"nearest are:\n +fc: linalg.matmul 8x4 at ir:8:8"):
        marked({"name": "fcc"})


def test_auto_writes_names_and_its_strategy_runs_without_remarks():
    first = transform("auto")
    assert "name: s.max" in first.strategy or "s.max," in first.strategy
    assert "mark" not in first.strategy
    again = transform(first.strategy)
    assert again.ir == first.ir
    assert [remark for step in again.steps for remark in step.remarks] == []


def test_remarks_name_the_file():
    steps = [{"tile": {"match": {"name": "fc"}, "sizes": [0]}}]
    [report] = transform({"steps": steps}, names={"ir": "net.mlir"}).steps
    assert report.remarks[0].startswith("linalg.matmul at net.mlir:8:8 (%fc)")


def test_a_header_has_the_names_of_the_arguments():
    text = example("kernels/matmul").replace("%b", "%int")
    request = CompileRequest(ir=text, params=dict.fromkeys("MNK", 4), verify=False)
    header = pipeline.export(request, "product").files[".h"].decode()
    assert "const float *a,\n    const float *arg1,\n    float *c" in header


@pytest.mark.parametrize("sizes", [[1, 8], [8, 1], [0, 0]])
def test_a_vectorized_reduction_keeps_its_name(sizes):
    steps = [
        {"decompose": {"match": {"name": "s"}}},
        {"tile": {"match": {"name": "s.max"}, "sizes": sizes}},
        "vectorize",
    ]
    steps.append({"mark": {"match": {"name": "s.max"}}})
    result = transform({"steps": steps}, emit=["outline"])
    assert result.steps[-1].matched == result.outline.count("%s.max\n") == 1


def test_a_misspelt_name_in_a_list_gets_a_remark():
    def remarks(step):
        return transform({"steps": [step]}).steps[0].remarks

    assert remarks({"mark": {"match": {"name": ["s", "fcc"]}}}) == ["no op is named `fcc`"]
    fuse = {"match": {"name": "fc"}, "sizes": [2]}
    assert remarks({"fuse": fuse | {"producers": {"name": ["fc_fill"]}}}) == []
    [remark] = remarks({"fuse": fuse | {"producers": {"name": ["fc_fill", "s.divid"]}}})
    assert remark.endswith("fusion reaches no producer named `s.divid`")


@pytest.mark.parametrize(
    ("match", "message"),
    [
        ({"name": "s.max"}, "`s` is still whole; `decompose` makes its parts"),
        ({"rank": 2, "nth": -4}, "only 3 pass the other keys, so `nth` runs from -3 to 2"),
    ],
)
def test_a_failed_match_says_what_would_work(match, message):
    with pytest.raises(InputError, match=message):
        marked(match)


def test_a_fuse_whose_marker_no_producer_has_tiles_and_says_so():
    fuse = {"match": {"name": "fc"}, "sizes": [2], "producers": {"marker": "none"}}
    result = transform({"steps": [{"fuse": fuse}]})
    assert "scf.for" in result.ir
    assert any("`producers` rejects it" in remark for remark in result.steps[0].remarks)
