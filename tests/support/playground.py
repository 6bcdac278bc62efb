"""Drives the playground as a person would."""

from playwright.sync_api import expect


class Playground:
    def __init__(self, page, url):
        self.page = page
        page.goto(url)
        self.settle()

    def settle(self):
        """Waits for the answer to the last edit."""
        expect(self.page.locator("#status")).to_contain_text(" in ")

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
