"""What the page shows is of the request that it seems to be of."""

import json
import re

import pytest
from playwright.sync_api import expect

TWO_FUNCTIONS = "func.func @one() { return }\nfunc.func @other() { return }"
SIZED = "params: {{M: {}, K: 8, N: 8}}\nsteps: []"


def compared(playground):
    """By name, each strategy as it ran."""
    results = playground.result_of("Compare")["results"]
    return {row["name"]: row["result"]["strategy"] for row in results}


def test_rivals_and_pins_keep_their_own_values_and_are_adopted_with_them(playground):
    page, panel = playground.page, playground.open_tab("Compare")
    playground.fill(mr=1, nr=8)
    playground.click("Pin this version")
    playground.fill(mr=3, nr=16)
    panel.get_by_label("auto").uncheck()
    panel.get_by_label("gemm", exact=True).check()
    held = []
    page.route("**/v1/strategies", lambda route: held.append(route))
    page.reload()
    playground.settle()
    expect(page.locator("#start-compare")).to_be_disabled()
    for route in held:
        route.continue_()
    page.unroute("**/v1/strategies")
    ran = compared(playground)
    assert sorted(ran) == ["editor", "gemm", "pinned 1"]
    assert "sizes: [1, 8, 1]" in ran["pinned 1"] and "sizes: [3, 16, 1]" in ran["editor"]
    assert not re.search(r"sizes: \[[13], \d+, 1\]", ran["gemm"])

    for name in ("gemm", "pinned 1"):
        playground.click(f"Adopt {name}")
        assert playground.result_of("Run")["strategy"] == ran[name]
        playground.open_tab("Compare")
    playground.click("Remove pinned 1")
    page.reload()
    expect(panel.locator(".rival", has_text="gemm").first).to_be_visible()
    expect(panel.locator(".rival", has_text="pinned")).to_have_count(0)


def test_a_hidden_value_does_not_return_but_undo_brings_it_back(playground):
    playground.fill(mr=1)
    playground.open_tab("Strategy as run")
    playground.click("Edit this")
    expect(playground.field("mr")).to_have_count(0)
    playground.page.get_by_label("Library strategy").select_option("gemm")
    expect(playground.field("mr")).to_have_value("")
    playground.page.keyboard.press("Control+z")
    playground.page.keyboard.press("Control+z")
    expect(playground.field("mr")).to_have_value("1")


def test_different_programs_are_refused_and_sizes_reach_every_rival(playground):
    playground.fill(M="", K="", N="")
    playground.write("Strategy", SIZED.format(24))
    panel = playground.open_tab("Compare")
    playground.click("Pin this version")
    playground.write("Strategy", SIZED.format(240))
    playground.click("Compare")
    expect(panel).to_contain_text("M is 240 in editor and 24 in pinned 1")
    playground.click("Remove pinned 1")
    playground.click("Compare")
    playground.click("Adopt auto")
    expect(playground.field("M")).to_have_value("240")


def test_old_figures_are_visibly_old_until_the_edit_is_undone(playground):
    page = playground.page
    page.set_viewport_size({"width": 1366, "height": 700})
    playground.result_of("Run")
    page.locator(".advice").scroll_into_view_if_needed()
    playground.editor("Strategy").press("#")
    notice = page.locator("#panel-run .outdated")
    expect(notice).to_be_in_viewport(ratio=1)
    expect(page.locator("#panel-run .columns")).to_have_css("filter", "grayscale(1)")
    page.keyboard.press("Control+z")
    expect(notice).to_be_hidden()


def test_each_tab_shows_this_program(playground):
    playground.open_tab("Assembly")
    playground.write("Strategy", "steps: []")
    playground.write("Program", TWO_FUNCTIONS)
    expect(playground.page.locator(".problem")).to_contain_text("entry")
    playground.open_tab("Transformed IR")
    expect(playground.editor("Transformed IR")).to_contain_text("@other")
    expect(playground.page.locator(".problem")).to_have_count(0)


@pytest.mark.parametrize("title", ["Softmax", "int8 matmul, dynamic sizes", "An op of your own"])
def test_a_figure_comes_with_advice_and_a_roofline(playground, title):
    playground.pick_example(title)
    playground.result_of("Run")
    expect(playground.page.locator(".advice li").first).to_be_visible()
    expect(playground.page.get_by_role("img", name="Roofline")).to_be_visible()


def test_equal_times_are_not_called_faster_and_an_unknown_peak_is_explained(playground):
    def level(route):
        job = json.loads(route.fetch().text().rpartition("event: end\ndata: ")[2])
        job["result"]["benchmark"] |= {"speedup": {"numpy": 0.999}, "peak_gflops": None}
        route.fulfill(body=f"data: {json.dumps(job)}\n\n")

    playground.page.route("**/v1/jobs/*/events", level)
    playground.page.keyboard.press("Control+Enter")
    expect(playground.page.locator(".baselines")).to_contain_text("about the same")
    expect(playground.page.locator("#panel-run")).to_contain_text("only the roof of memory")
