"""The playground in Chromium, against a real server."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.playground import Playground

MARKUP = "<img src=x onerror=alert(1)>"
# Each control that is cut off at a side or at the bottom of what holds it.
CUT_OFF = """() => [...document.querySelectorAll('header *, .bar *, .toolbar *, #settings *')]
  .filter((it) => {
    const own = it.getBoundingClientRect();
    const row = it.parentElement.closest('header, .bar, .toolbar, #settings');
    const { right, bottom } = row.getBoundingClientRect();
    return own.width && (own.right > Math.min(right, innerWidth) + 1 || own.bottom > bottom + 1);
  })
  .map((it) => it.outerHTML)"""


def test_the_ir_follows_the_texts_and_errors_are_marked(playground):
    page, output = playground.page, playground.editor("Transformed IR")
    expect(output).to_contain_text("vector.contract")
    expect(page.locator("#ir .tok-macroName")).to_have_text("linalg.matmul")

    playground.write("Strategy", "steps:\n  - tile: {sizes: [$rows]}")
    expect(page.locator("#strategy .cm-lintRange-error")).to_have_text("$rows")
    page.get_by_label("rows", exact=True).fill("3")
    expect(output).to_contain_text("memref<3x128xf32")
    expect(page.locator(".problem, .cm-lintRange-error")).to_have_count(0)

    playground.write("Strategy", "steps:\n  - tile: {sizes: [$rows, 1, 1, 1]}")
    expect(page.locator("#ir .cm-lintRange-error")).to_have_text("linalg.matmul")

    playground.write("Strategy", "steps:\n  - tile: {sizes: [$rows]}")
    playground.write("Program", "func.func @f() {\n  return %nothing : f32\n}")
    expect(page.locator("#ir .cm-lintRange-error")).to_have_text("%nothing")
    playground.click("Program 2:10")
    expect(playground.editor("Program")).to_be_focused()
    expect(page.locator("#params input")).to_have_count(1)


def test_comments_alone_are_auto_and_a_quoted_parameter_has_a_field(playground):
    playground.write("Strategy", 'steps: [{tile: {sizes: ["$rows"]}}]')
    expect(playground.field("rows")).to_be_visible()
    playground.write("Strategy", "# nothing yet")
    playground.settle()
    expect(playground.editor("Transformed IR")).to_contain_text("vector.contract")


def test_steps_and_code_by_keyboard(playground):
    page = playground.page
    playground.write("Strategy", "steps:\n  - tile: {sizes: [4, 16, 1]}\n  - vec")
    page.keyboard.press("Control+Space")
    page.get_by_role("option", name="vectorize").click()
    page.keyboard.insert_text("\n  - generalize: {match: {op: linalg.fill, may_be_absent: true}}")
    playground.settle()

    page.keyboard.press("Alt+Shift+2")
    expect(page.locator("#step-summary")).to_contain_text("Step 1: tile")
    expect(page.locator(".line-added", has_text="scf.for")).to_have_count(3)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".line-removed", has_text="linalg.matmul")).to_have_count(1)
    expect(page.locator(".line-added", has_text="vector.contract")).to_have_count(1)
    expect(page.locator("#strategy .line-current")).to_have_text("- vectorize")
    page.keyboard.press("End")
    expect(page.locator("#step-remarks")).to_contain_text("matches no op")

    page.keyboard.press("Alt+Shift+4")
    expect(playground.editor("LLVM IR")).to_contain_text("define")
    page.keyboard.press("ArrowRight")
    expect(playground.editor("Assembly")).to_contain_text(re.compile(r"\tv?f(madd|mla)|mulps"))


def test_run_shows_the_verdict_the_baselines_and_the_roofline(playground):
    playground.write("Strategy", "steps: []")
    playground.page.keyboard.press("Control+Enter")
    report = playground.page.get_by_role("tabpanel", name="Benchmark")
    expect(report.locator(".verdict")).to_contain_text("Verified against NumPy")
    expect(report.locator(".baselines tr", has_text="NumPy").locator(".fill")).to_be_visible()
    expect(report.get_by_role("img", name="Roofline").locator(".dot.ours")).to_be_visible()
    expect(report.locator(".advice")).to_contain_text("linalg.matmul")
    playground.page.get_by_label("M", exact=True).fill("5")
    expect(report.get_by_text("before your last edit")).to_be_visible()


def test_compare_and_adopt(playground):
    panel = playground.open_tab("Compare")
    panel.get_by_label("auto").uncheck()
    playground.click("Pin this version")
    playground.write("Strategy", "steps: [{tile: {sizes: [1, 1, 1, 1]}}]")
    playground.click("Compare")
    expect(panel.locator("tr", has_text="pinned 1")).to_contain_text("fastest")
    expect(panel.locator("tr", has_text="editor")).to_contain_text("Did not run")
    playground.click("Adopt pinned 1")
    expect(playground.editor("Strategy")).to_contain_text("What Tune tries")
    playground.editor("Strategy").press("Control+z")
    expect(playground.editor("Strategy")).to_contain_text("[1, 1, 1, 1]")


def test_tune_plots_its_trials_and_stop_keeps_the_best(playground):
    panel = playground.open_tab("Tune")
    playground.click("Tune")
    expect(panel.locator(".plot .dot").nth(1)).to_be_visible()
    expect(panel.get_by_role("progressbar")).to_be_visible()
    playground.click("Stop")
    playground.click("Adopt the winner")
    expect(playground.editor("Strategy")).to_contain_text(re.compile(r"params: \{mr: \d+, nr: \d+"))
    playground.settle()


def test_a_link_and_curl_carry_the_page_but_not_the_key(playground):
    page = playground.page
    strategy = "# größer 🙂 '$(echo no)' `echo no`\nsteps: []"
    playground.write("Strategy", strategy)
    page.get_by_label("M", exact=True).fill("7")
    page.get_by_label("API key").fill("hush")
    playground.open_tab("Strategy as run")

    command = playground.copied("Copy as curl")
    assert "$TILEWRIGHT_API_KEY" in command and "hush" not in command
    assert (
        json.loads(command.partition("<<'JSON'")[2].rpartition("JSON")[0])["strategy"] == strategy
    )
    answer = subprocess.run(["sh", "-c", command], capture_output=True, check=True)
    assert "memref<7x128xf32>" in json.loads(answer.stdout)["ir"]

    link = playground.copied("Copy link")
    other = Playground(page.context.new_page(), link)
    expect(other.editor("Strategy")).to_contain_text("größer 🙂")
    expect(other.page.get_by_label("M", exact=True)).to_have_value("7")
    expect(other.page.get_by_label("API key")).to_have_value("")
    expect(other.page.get_by_role("tab", selected=True)).to_have_text("Strategy as run")

    other.page.goto(link[:-40])
    expect(other.page.locator("#toast")).to_contain_text("This link is damaged")
    expect(other.editor("Strategy")).to_contain_text("What Tune tries")
    other.page.close()


def test_users_text_is_never_markup(playground):
    page = playground.page
    playground.write("Strategy", f"steps: [{MARKUP}]")
    expect(page.locator(".problem")).to_contain_text(MARKUP)
    expect(page.locator("main img[src=x]")).to_have_count(0)

    playground.write("Strategy", "steps: []")
    playground.write("Program", f'func.func @main() {{\n vector.print str "{MARKUP}"\n return\n}}')
    page.locator("#run").click()
    expect(page.locator(".report pre")).to_contain_text(MARKUP)
    expect(page.locator("main img[src=x]")).to_have_count(0)


def test_a_missing_key_a_lost_server_and_the_theme(playground):
    page = playground.page

    def ask_for_key(route):
        if route.request.headers.get("authorization") == "Bearer right":
            return route.continue_()
        return route.fulfill(status=401, json={"status": 401, "detail": "no key"})

    page.route("**/v1/**", ask_for_key)
    playground.write("Strategy", "steps: []")
    expect(page.locator(".problem")).to_contain_text("needs a valid API key")
    page.get_by_label("API key").fill("wrong")
    expect(page.locator(".problem")).to_contain_text("does not know this one")
    page.get_by_label("API key").fill("right")
    expect(page.locator(".problem")).to_have_count(0)

    page.route("**/v1/**", lambda route: route.abort())
    page.locator("#run").click()
    expect(page.locator(".problem")).to_contain_text("The server does not answer")

    light, dark = "rgb(241, 243, 247)", "rgb(15, 18, 24)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Theme").select_option("Light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_the_ir_and_the_code_follow_the_target(playground):
    menu = playground.field("target")
    playground.write("Strategy", "steps: [{tile: {sizes: [1, $lanes, 1]}}]")
    for target, lanes in (("x86-64-v4", 16), ("neoverse-n1", 4)):
        menu.select_option(target)
        expect(playground.editor("Transformed IR")).to_contain_text(f"memref<1x{lanes}xf32")
    playground.fill(M=16, K=16, N=16)
    playground.write("Strategy", "auto")
    playground.open_tab("Assembly")
    expect(playground.editor("Assembly")).to_contain_text("fmla")
    menu.select_option("cuda:sm_80")
    expect(playground.page.get_by_role("tab", selected=True)).to_have_text("PTX")
    expect(playground.editor("Assembly")).to_contain_text("fma.rn.f32")
    playground.page.reload()
    expect(menu).to_have_value("cuda:sm_80")
    playground.result_of("Run")
    expect(playground.page.locator("#panel-run")).to_contain_text(re.compile(r"block.? of \d+ thr"))


def test_the_outline_after_each_step_shows_loops_names_and_markers(playground):
    page, shown = playground.page, playground.editor("What the step changed")
    playground.write("Strategy", "steps: [{mark: {mark: mine}}, {tile: {sizes: [4]}}]")
    playground.open_tab("Steps")
    expect(page.locator(".line-added")).to_contain_text('"mine"')
    page.get_by_label("Outline").check()
    expect(page.locator(".line-added")).to_contain_text("96x256  %matmul  [mine]")
    page.get_by_role("option", name="tile").and_(page.locator("#step-list *")).click()
    expect(shown).to_contain_text("for 0..96 by 4")
    page.get_by_role("option", name="input").click()
    expect(shown).to_have_text("linalg.matmul 96x128, 128x256 -> 96x256  %matmul")


@pytest.mark.parametrize(("width", "height"), [(800, 600), (360, 740)])
def test_nothing_is_cut_off_and_run_brings_the_results_into_view(playground, width, height):
    page, panel = playground.page, playground.page.locator("#panel-run")
    page.set_viewport_size({"width": width, "height": height})
    for tab in ("Steps", "Compare", "Tune"):
        playground.open_tab(tab)
        assert page.evaluate(CUT_OFF) == []
    playground.result_of("Run")
    expect(panel.locator(".figures")).to_be_in_viewport(ratio=1)
    assert panel.bounding_box()["height"] > 0.7 * height
    assert panel.locator(".report").evaluate("(it) => it.scrollWidth <= it.clientWidth")
    assert page.evaluate("document.documentElement.scrollWidth") == width
