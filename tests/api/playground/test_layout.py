"""Small screens."""

import pytest
from playwright.sync_api import expect

# Each control that is cut off at a side or at the bottom of what holds it.
CUT_OFF = """() => [...document.querySelectorAll('header *, .bar *, .toolbar *, #settings *')]
  .filter((it) => {
    const own = it.getBoundingClientRect();
    const row = it.parentElement.closest('header, .bar, .toolbar, #settings');
    const { right, bottom } = row.getBoundingClientRect();
    return own.width && (own.right > Math.min(right, innerWidth) + 1 || own.bottom > bottom + 1);
  })
  .map((it) => it.outerHTML)"""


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
