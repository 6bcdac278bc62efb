"""Takes the playground's pictures, from a server's URL and an ONNX file. Needs an idle machine."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).parents[1] / "docs/images"


def main(url: str, model: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 800}, device_scale_factor=1.5)
        page.set_default_timeout(600_000)
        page.goto(url)
        page.get_by_text("steps in").wait_for()
        page.keyboard.press("Control+Enter")
        page.get_by_role("img", name="Roofline").wait_for()
        page.screenshot(path=FOLDER / "playground.png")

        page.set_input_files("#file-input", model)
        page.get_by_role("img", name="Roofline of the kernels").wait_for()
        page.get_by_text("steps in").wait_for()
        for _ in range(5):
            page.get_by_role("separator").press("ArrowUp")
        page.get_by_role("separator").blur()
        page.screenshot(path=FOLDER / "playground-model.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
