"""A transform script as the page's strategy."""

from playwright.sync_api import expect

from tests.support.scripts import MATMUL, script, tile
from tilewright.strategy.scripts import is_script

SCRIPT = script(MATMUL, tile("%tiled", "%matmul", [4, 16, 0]))
TILES = "memref<4x16xf32"


def test_a_pasted_script_runs_takes_fields_and_is_converted_either_way(playground):
    page, output = playground.page, playground.editor("Transformed IR")
    playground.write("Strategy", SCRIPT.replace("[4,", "[${rows},"))
    expect(page.locator("#strategy-kind")).to_have_text("transform script")
    expect(page.locator("#strategy .tok-keyword", has_text="tile_using_for")).to_be_attached()
    playground.fill(rows=4)
    expect(output).to_contain_text(TILES)

    playground.click("To YAML")
    expect(playground.editor("Strategy")).to_contain_text("sizes: [4, 16")
    playground.fill(M="")
    playground.write("Strategy", "params: {M: 12}\nsteps: [{tile: {sizes: [3, 8]}}]")
    playground.click("To script")
    expect(playground.editor("Strategy")).to_contain_text("tile_sizes [3, 8")
    expect(playground.field("M")).to_have_value("12")
    playground.settle()
    expect(output).to_contain_text("memref<3x8xf32")
    page.keyboard.press("Control+z")
    expect(page.locator("#strategy-kind")).to_have_text("YAML")
    expect(playground.editor("Strategy")).to_contain_text("params: {M: 12}")


def test_what_cannot_be_converted_stays_and_is_marked(playground):
    playground.write("Strategy", text := "kernels:\n  matmul: gemm")
    playground.click("To script")
    expect(playground.page.locator(".problem")).to_contain_text("has no counterpart")
    assert playground.draft()["strategy"] == text


def test_without_a_strategy_the_programs_own_script_runs_and_races(playground):
    playground.write("Program", playground.draft()["ir"] + SCRIPT)
    playground.write("Strategy", "")
    playground.settle()
    expect(playground.page.locator("#convert")).to_have_text("To YAML")
    playground.open_tab("Compare").get_by_label("auto").uncheck()
    (row,) = playground.result_of("Compare")["results"]
    assert TILES in row["result"]["ir"] and "vector" not in row["result"]["ir"]


def test_the_page_and_the_server_tell_a_script_alike(call):
    texts = [SCRIPT, "// c\nmodule {}", "%a = transform.x", "auto", "// transform.sequence"]
    texts += ["steps:\n  - script: {text: transform.named_sequence}", '{"steps": []}']
    assert [call("scripts.js", "isScript", it) for it in texts] == list(map(is_script, texts))
