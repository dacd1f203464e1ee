import re

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness.programs import program
from tests.support.hosted import Hosted
from tests.support.server import ADMIN_KEY

# Chromium logs every refusal, and the console learns what a key may do by being refused.
REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (40[0149]|503)")
PATIENCE_MS = 20_000


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """On one database only, since the console cannot tell them apart."""
    with Hosted(tmp_path_factory.mktemp("console") / "home") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """For one module at a time: while Playwright runs, no other test can start an event loop."""
    executable = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    """Fails its test on a script error, a CSP violation, an alert, or a request that is not to the service."""
    faults = []

    def block(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error" and not REFUSAL.match(message.text):
            faults.append(message.text)

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.route(re.compile(f"^(?!{re.escape(server.url)}/)"), block)
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(f"alert {dialog.message}"), dialog.dismiss()))
        yield page
    assert faults == []


@pytest.fixture
def visit(page, server):
    """Opens an address in the console, signing in the first time."""

    def open_address(address, key=ADMIN_KEY):
        is_first = page.url == "about:blank"
        page.goto(f"{server.url}/ui#{address}")
        if is_first:
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")
        page.wait_for_selector("main[aria-busy=false]")

    return open_address
