"""Drives the playground as a person would."""

import re

import pytest
from playwright.sync_api import expect

from tilewright.api.playground import FOLDER

STATE = f"(await import('./{FOLDER}/js/state.js'))"
TRANSFER = """(files) => {
  const transfer = new DataTransfer();
  for (const [name, bytes] of files) transfer.items.add(new File([new Uint8Array(bytes)], name));
  return transfer;
}"""

# No test reads a figure's last digits, and the page has no field for this.
TIME_BRIEFLY = """() => {
  const send = window.fetch;
  window.fetch = (route, options) => {
    if (!/v1\\/(compile|compare|tune)$/.test(route)) return send(route, options);
    const body = JSON.stringify({ benchmark: { seconds: 0.05 }, ...JSON.parse(options.body) });
    return send(route, { ...options, body });
  };
}"""


class Playground:
    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self.settle()

    def settle(self):
        """Waits for the answer to the last edit."""
        expect(self.page.locator("#status")).to_contain_text(re.compile(r" in \d"))

    def wait_for_library(self):
        """It comes with the schema, which completion needs."""
        expect(self.page.locator("#library option").nth(1)).to_be_attached()

    def state(self, part):
        return self.page.evaluate(f"async () => {STATE}.state.{part}")

    def draft(self):
        return self.state("draft")

    def edit_draft(self, **changes):
        """As a link would."""
        self.page.evaluate(f"async (it) => {STATE}.editDraft(it)", changes)

    def editor(self, name):
        return self.page.get_by_role("textbox", name=name, exact=True)

    def write(self, name, text):
        self.editor(name).press("Control+a")
        self.page.keyboard.insert_text(text)

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        return self.page.get_by_role("tabpanel", name=name)

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def copied(self, button):
        self.page.evaluate("document.getElementById('toast').replaceChildren()")
        self.click(button)
        expect(self.page.locator("#toast")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def fill(self, **values):
        for name, value in values.items():
            self.field(name).fill(str(value))

    def pick_example(self, title):
        before = self.editor("Program").text_content()
        self.field("Example").select_option(label=title)
        expect(self.editor("Program")).not_to_have_text(before)

    def drop(self, *paths):
        """Onto the Program editor, which must leave files to the page."""
        files = [[path.name, list(path.read_bytes())] for path in paths]
        transfer = self.page.evaluate_handle(TRANSFER, files)
        for event in ("dragover", "drop"):
            self.page.dispatch_event("#ir .cm-content", event, {"dataTransfer": transfer})

    def result_of(self, button):
        """Starts a job, waits for its report, and returns what the server gave for it."""
        self.page.evaluate(TIME_BRIEFLY)
        self.page.locator("#run" if button == "Run" else f"#start-{button.lower()}").click()
        return self.result(button.lower())

    def result(self, tab):
        panel = self.page.locator(f"#panel-{tab} .report")
        expect(panel).to_have_attribute("aria-busy", "false")
        slot = "kernel" if tab == "run" and self.draft()["kernel"] else tab
        return self.state(f"jobs.{slot}.result") or pytest.fail(panel.text_content())
