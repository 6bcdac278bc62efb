import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.playground import Playground
from tests.support.service import PATIENCE_S, shared_server


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def playground(browser):
    """On the first example. No test may cause a script error or a request to another host."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=permissions, color_scheme="light") as context:
        url = shared_server().url
        faults = []
        context.on("weberror", lambda it: faults.append(it.error))
        context.on("request", lambda it: it.url.startswith(url) or faults.append(it.url))
        context.on("console", lambda it: "Content Security" in it.text and faults.append(it.text))
        yield Playground(context.new_page(), url)
    assert faults == []
