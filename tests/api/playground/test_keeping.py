"""Nothing that was typed or searched for is lost."""

import pytest
from playwright.sync_api import expect

from tests.support.playground import Playground


def test_a_search_is_rejoined_after_a_lost_connection_a_reload_and_in_a_new_tab(playground):
    page, panel = playground.page, playground.open_tab("Tune")
    playground.write("Strategy", "auto")
    playground.fill(seconds=300)
    playground.click("Tune")
    expect(panel.locator(".plot .dot").first).to_be_visible()
    page.context.set_offline(True)
    expect(panel).to_contain_text("reconnecting")
    page.context.set_offline(False)
    expect(panel).not_to_contain_text("reconnecting")
    expect(page.locator(".problem")).to_have_count(0)

    page.reload()
    expect(panel.locator(".plot .dot").first).to_be_visible()
    other = Playground(page.context.new_page(), page.url)
    other.open_tab("Tune")
    other.click("Stop")
    other.page.get_by_role("button", name="Adopt the winner").wait_for()
    other.page.close()
    expect(panel).to_contain_text("Stopped. The best so far")


def test_a_job_whose_receipt_is_lost_is_not_started_twice(playground):
    ids = []

    def lose_the_first(route):
        response = route.fetch()
        ids.append(response.json()["id"])
        return route.abort() if len(ids) == 1 else route.fulfill(response=response)

    playground.page.route("**/v1/compile", lose_the_first)
    playground.result_of("Run")
    assert len(ids) == 2 and ids[0] == ids[1]


def test_a_second_run_replaces_the_first(playground):
    page, held = playground.page, []
    page.route("**/v1/compile", lambda route: held.append(route), times=1)
    page.keyboard.press("Control+Enter")
    playground.fill(M=5)
    assert "5x128xf32" in playground.result_of("Run")["ir"]
    with page.expect_request(lambda request: request.method == "DELETE"):
        held[0].continue_()
    expect(page.locator("#panel-run .outdated")).to_be_hidden()


def test_back_returns_all_that_an_example_replaced(playground):
    playground.write("Program", "memref<${mine}xf32>")
    playground.fill(mine=7, threads=2, entry="f", inputs="{}")
    playground.pick_example("Softmax")
    playground.fill(M=3)
    playground.page.go_back()
    expect(playground.editor("Program")).to_have_text("memref<${mine}xf32>")
    for name, value in {"mine": "7", "threads": "2", "entry": "f", "inputs": "{}"}.items():
        expect(playground.field(name)).to_have_value(value)
    playground.page.go_forward()
    expect(playground.field("M")).to_have_value("3")


def test_edit_this_takes_only_this_programs_strategy_and_is_undone_first(playground):
    page = playground.page
    playground.open_tab("Strategy as run")
    playground.editor("Program").press("Control+End")
    page.keyboard.insert_text("// mine")
    playground.click("Edit this")
    expect(playground.editor("Strategy")).not_to_contain_text("What Tune tries")
    page.keyboard.press("Control+z")
    expect(playground.editor("Strategy")).to_contain_text("What Tune tries")
    expect(playground.editor("Program")).to_contain_text("// mine")

    playground.write("Program", "func.func @broken(")
    expect(page.locator(".problem")).to_be_visible()
    expect(page.get_by_role("button", name="Edit this")).to_be_disabled()


def test_a_reload_keeps_the_last_keystroke_and_undo_stops_at_it(playground):
    playground.write("Strategy", "steps: [] # just typed")
    playground.page.reload()
    expect(playground.editor("Strategy")).to_have_text("steps: [] # just typed")
    for _ in range(2):
        playground.editor("Strategy").press("Control+z")
    expect(playground.editor("Strategy")).to_have_text("steps: [] # just typed")


def test_the_winner_is_adopted_with_its_search_block(playground):
    steps = "steps: [{tile: {sizes: [$mr, $nr, 1]}}, vectorize]"
    playground.write("Strategy", f"params: {{mr: 1}}\nsearch: {{mr: [4], nr: [8]}}\n{steps}")
    playground.open_tab("Tune")
    playground.fill(seconds=3, nr=16)
    winner = playground.result_of("Tune")["strategy"]
    playground.click("Adopt the winner")
    expect(playground.editor("Strategy")).to_contain_text("search: {mr: [4], nr: [8]}")
    ran = playground.result_of("Run")["strategy"]
    assert ran.partition("steps:\n")[2] == winner.partition("steps:\n")[2] != ""


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("params: {a: $lanes, b: 1} # c", "params: {a: 4, b: 1} # c"),
        ("params:\n  b: 1\n  'a': 2 # c\n", "params:\n  b: 1\n  'a': 4 # c\n"),
        ("params:\n  b: 1\n", "params:\n  a: 4\n  b: 1\n"),
        ("params: {}", "params: {a: 4}"),
        ("# c\nsearch: {a: [4]}", "# c\nparams: {a: 4}\nsearch: {a: [4]}"),
        ('{"search": {"a": [4]}}', '{params: {a: 4}, "search": {"a": [4]}}'),
        ("params: {a: &shared 1}", None),
    ],
)
def test_a_value_is_written_into_any_style_of_yaml(call, text, wanted):
    assert call("declarations.js", "withValue", text, "a", "4") == wanted


def test_an_error_stays_for_as_long_as_it_holds(playground):
    playground.fill(inputs="{", M=9)
    playground.page.keyboard.press("Control+Enter")
    playground.settle()
    expect(playground.page.locator(".problem")).to_contain_text("is not JSON")
    playground.fill(inputs="")
    expect(playground.page.locator(".problem")).to_have_count(0)
