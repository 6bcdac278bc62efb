import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.playground import Playground
from tests.support.service import PATIENCE_S, shared_server
from tilewright.api.playground import FOLDER


@pytest.fixture(scope="module")
def page():
    # The shell starts and draws with less work than the whole browser.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()


@pytest.fixture(scope="module")
def faults(page):
    """Script errors, and requests to any other host."""
    found = []
    url = shared_server().url
    page.context.on("weberror", lambda it: found.append(it.error))
    page.context.on("request", lambda it: it.url.startswith(url) or found.append(it.url))
    page.context.on("console", lambda it: "Content Security" in it.text and found.append(it.text))
    return found


@pytest.fixture
def playground(page, faults):
    """Freshly loaded, on the first example."""
    faults.clear()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="light")
    yield Playground(page, shared_server().url)
    page.unroute_all(behavior="ignoreErrors")
    page.context.set_offline(False)
    # From a page without scripts, so that nothing is stored again.
    page.goto(f"{shared_server().url}/healthz")
    page.evaluate("localStorage.clear(); sessionStorage.clear()")
    assert faults == []


@pytest.fixture
def call(page):
    """Calls a function of one of the page's modules, without the page."""
    page.goto(f"{shared_server().url}/healthz")
    script = "async ([url, name, values]) => (await import(url))[name](...values)"
    return lambda module, name, *values: page.evaluate(
        script, [f"/{FOLDER}/js/{module}", name, list(values)]
    )
