"""A model on the page: from its file to its kernels, and back."""

import re

import numpy as np
import onnx
import pytest
import yaml
from playwright.sync_api import expect

from tests.support.importing import onnx_file, random
from tests.support.small_model import save_model
from tests.support.weights import PROGRAM, weights_file

MARKUP = "<img src=x onerror=alert(1)>"
LAYERS = """(float[batch,32] x) => (float[batch,16] y) {
  h = MatMul(x, first)
  r = Relu(h)
  y = MatMul(r, second)
}"""
FIRST, SECOND = "matmul_relu_8x64x32", "matmul_8x16x64"
SEARCH = """# mine
params: {rows: 1}
search: {rows: [1, 4]}
steps:
  - tile: {match: linalg.matmul, sizes: [$rows, 16, 1]}
  - vectorize
"""


@pytest.fixture
def model(tmp_path):
    path = onnx_file(tmp_path, LAYERS, {"first": random(32, 64), "second": random(64, 16)})
    graph = onnx.load(path)
    graph.graph.node[0].name = MARKUP
    onnx.save(graph, named := tmp_path / "<b>two.onnx")
    return named


def kernel_button(playground, name):
    return playground.page.get_by_role("button", name=name, exact=True)


def test_a_dropped_model_is_profiled_and_a_kernel_is_tuned_and_put_back(playground, model):
    page, report = playground.page, playground.page.locator("#panel-run")
    with page.expect_request("**/v1/jobs/*/events"):
        playground.drop(model)
    expect(playground.field("batch")).to_have_value("1")
    expect(playground.editor("Program as read")).to_contain_text("tensor<1x32xf32>")
    expect(kernel_button(playground, "matmul_16x64")).to_be_enabled()
    playground.fill(batch=8)
    expect(kernel_button(playground, "matmul_16x64")).to_be_disabled()

    kernels = playground.result_of("Run")["kernels"]
    slowest_first = sorted(kernels, key=lambda it: -it["share"])
    expect(report.locator(".identity button")).to_have_text([it["name"] for it in slowest_first])
    widths = [it.bounding_box()["width"] for it in report.locator(".kernels .fill").all()]
    ratio = slowest_first[1]["share"] / slowest_first[0]["share"]
    assert widths[1] / widths[0] == pytest.approx(ratio, abs=0.02)
    expect(report.locator(".bubble")).to_have_count(2)
    expect(report.locator("tr", has_text=FIRST)).to_contain_text(MARKUP)
    expect(page.locator("#files")).to_contain_text("<b>two.onnx")
    expect(page.locator("main :is(img[src=x], b)")).to_have_count(0)

    kernel_button(playground, SECOND).click()
    expect(playground.editor("Program as read")).to_contain_text(f"@{SECOND}_alone")
    (opened,) = (it["strategy"] for it in kernels if it["name"] == SECOND)
    assert "version: 1\n" + playground.draft()["strategy"] == opened
    expect(playground.field("batch")).to_be_disabled()
    assert [it["name"] for it in playground.result("run")["kernels"]] == [SECOND]

    playground.write("Strategy", SEARCH)
    playground.open_tab("Tune")
    playground.fill(seconds=2)
    tuned = playground.result_of("Tune")["result"]["kernels"][0]["strategy"]
    playground.click("Adopt the winner")
    page.reload()
    playground.click("Put back")
    expect(report.locator(".change")).to_contain_text(re.compile(r"took \d.* before, and takes \d"))
    rows = {row["name"]: row["result"] for row in playground.result("run")["results"]}
    steps = {name: {it["name"]: it["strategy"] for it in rows[name]["kernels"]} for name in rows}
    assert steps["now"] == steps["before"] | {SECOND: tuned} != steps["before"]
    assert list(yaml.safe_load(playground.draft()["strategy"])["kernels"]) == [SECOND]

    report.locator(".bubble", has_text=SECOND).dispatch_event("click")
    expect(playground.editor("Strategy")).to_contain_text("search: {rows: [1, 4]}")
    playground.editor("Strategy").press("Control+z")
    expect(playground.editor("Strategy")).not_to_contain_text("kernels:")
    playground.click("Discard")
    playground.click("Undo")
    assert playground.draft()["strategy"] == ""


def test_a_missing_file_is_asked_for_and_joins_the_model(playground, tmp_path):
    page = playground.page
    with page.expect_file_chooser() as chooser:
        playground.click("Open files…")
    chooser.value.set_files(save_model(tmp_path / "model.onnx", "numbers.bin"))
    expect(page.locator(".problem")).to_contain_text(re.compile("numbers.bin.*\n?drop the file"))
    np.savez(tmp_path / "mine.npz", x=np.ones((1, 64), np.float32))
    expect(page.locator("#status")).to_contain_text("Not transformed")
    playground.drop(tmp_path / "numbers.bin", tmp_path / "mine.npz")
    expect(page.locator("#panel-run .progress")).to_be_visible()
    assert page.locator(".problem").count() == 0
    expect(page.locator("#panel-run .verdict")).to_contain_text("Verified")
    expect(page.locator("#files .quiet")).to_contain_text(["program", "external data", "inputs"])
    assert '"data":"blob:' in playground.state("jobs.run.body")
    page.go_back()
    page.go_back()
    expect(playground.editor("Program")).to_contain_text("linalg.matmul")
    expect(page.locator("#files .chip")).to_have_count(0)


def test_dropped_text_is_editable_and_takes_weights(playground, tmp_path):
    page = playground.page
    (tmp_path / "a.mlir").write_bytes(PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "a.yaml").write_text("steps: [generalize]")
    playground.drop(tmp_path / "a.mlir", tmp_path / "a.yaml")
    expect(page.locator(".problem")).to_contain_text("is missing\ndrop the file")
    assert (playground.draft()["ir"], playground.draft()["sizes"]) == (PROGRAM, [])
    playground.drop(weights := weights_file(tmp_path))
    expect(page.locator("#panel-run .verdict")).to_contain_text("Verified")
    assert playground.result("run")["steps"][0]["step"] == "generalize"
    playground.click(f"Remove {weights.name}")
    expect(page.locator(".problem")).to_contain_text("is missing")


def test_files_that_cannot_be_used_leave_the_page_as_it_was(playground, tmp_path, model):
    page, before = playground.page, playground.draft()
    (archive := tmp_path / "model.pt2").write_bytes(b"PK\3\4")
    playground.drop(archive)
    expect(page.locator(".problem")).to_contain_text("a server loads no such file")
    playground.drop(model, save_model(tmp_path / "other.onnx"))
    expect(page.locator(".problem")).to_contain_text("are programs")
    page.route("**/v1/blobs", lambda it: it.fulfill(status=413, json={"detail": "no room"}))
    playground.drop(model)
    expect(page.locator(".problem")).to_contain_text("no room")
    page.route("**/v1/blobs", lambda it: it.fulfill(status=401))
    playground.drop(model)
    expect(page.locator(".problem")).to_contain_text("needs a valid API key")
    page.route("**/v1/blobs", lambda _: None)
    playground.field("API key").fill("right")
    expect(page.locator("#intake")).to_contain_text("sending <b>two.onnx")
    playground.click("Stop")
    expect(page.locator("#intake, #drop-cover, .problem").filter(visible=True)).to_have_count(0)
    assert playground.draft() == before

    gone = {"role": "weights", "name": "old.safetensors", "size": 1, "blob": "blob:" + "0" * 64}
    playground.edit_draft(files=[gone])
    expect(page.locator(".problem")).to_contain_text("does not have old.safetensors")


def test_a_text_models_steps_go_by_kernel_and_a_kernel_goes_back_into_json(playground):
    page = playground.page
    playground.pick_example("A small model, cut into kernels")
    playground.fill(batch=2)
    playground.open_tab("Steps")
    names = ["matmul_relu_2x512x256", "matmul_2x128x512", "softmax_2x128"]
    expect(page.locator("#step-list strong")).to_have_text(names)

    whole = {"strategy": '{"kernels": {"softmax*": "softmax"}}', "params": {"batch": "2"}}
    playground.edit_draft(kernel=names[0], whole=whole, strategy="steps: [{tile: {match: a}}]")
    expect(page.locator(".problem")).to_be_visible()
    expect(page.get_by_role("button", name="Put back")).to_be_disabled()
    playground.write("Strategy", "steps: [{generalize: {match: {name: hidden}}}]")
    playground.click("To script")
    expect(page.locator("#problems")).to_contain_text("only beside a whole program")
    playground.click("Put back")
    expect(page.locator("#kernel-bar")).to_be_hidden()
    entries = yaml.safe_load(playground.draft()["strategy"])["kernels"]
    assert list(entries) == [names[0], "softmax*"]
    assert entries[names[0]] == {"steps": [{"generalize": {"match": {"name": "hidden"}}}]}
    expect(page.locator(".change")).to_contain_text(names[0])


ENTRY = "k:\n    steps:\n      - vectorize"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("", f"kernels:\n  {ENTRY}\n"),
        ("# c\nauto", f"# c\nkernels:\n  {ENTRY}\n"),
        ("params: {M: 1}\nsteps:\n  - auto\n", f"params: {{M: 1}}\nkernels:\n  {ENTRY}\n"),
        ("kernels:\n  '*': gemm # c\n", f"kernels:\n  {ENTRY}\n  '*': gemm # c\n"),
        ("kernels:\n  k: gemm\n  j: auto", f"kernels:\n  {ENTRY}\n  j: auto"),
        (
            "kernels:\n  k:\n    steps:\n    - auto\n  # of j\n  j: auto",
            f"kernels:\n  {ENTRY}\n  # of j\n  j: auto",
        ),
        ('kernels:\n  k:\n    steps: [auto]\n  "*": auto', f'kernels:\n  {ENTRY}\n  "*": auto'),
        ('{"kernels": {"j": "auto"}}', None),
        ("kernels:\n  k: &shared gemm\n  j: *shared", None),
    ],
)
def test_a_kernels_steps_are_written_into_the_models_strategy(call, text, wanted):
    assert call("declarations.js", "withKernel", text, "k", "steps:\n  - vectorize\n") == wanted
