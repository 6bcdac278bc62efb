"""Takes the playground's picture for the docs from the server at a URL. Needs an idle machine."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs/images/playground.png"


def main(url: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 800}, device_scale_factor=1.5)
        page.goto(url)
        page.get_by_text("steps in").wait_for()
        page.keyboard.press("Control+Enter")
        page.get_by_role("img", name="Roofline").wait_for()
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main(sys.argv[1])
