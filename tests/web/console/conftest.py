import os
import re
import shutil
from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness.programs import program
from tests.support.api import document
from tests.support.hosted import Hosted
from tests.support.server import ADMIN_KEY, ok

# Chromium logs every refusal, also those that a page expects.
REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of (40[01349]|503)")
PATIENCE_MS = 20_000
FIREFOX_SETTINGS = {"dom.events.testing.asyncClipboard": True}


def pytest_generate_tests(metafunc):
    """Firefox is slower to drive, so it runs the tests that are marked for it, or all of them with FIREFOX=all."""
    if "browser" in metafunc.fixturenames:
        in_both = metafunc.definition.get_closest_marker("also_in_firefox") or os.environ.get("FIREFOX") == "all"
        metafunc.parametrize("browser", ["chromium", "firefox"] if in_both else ["chromium"], indirect=True)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """On one database only, since the console cannot tell them apart."""
    with Hosted(tmp_path_factory.mktemp("console") / "home") as running:
        yield running


@pytest.fixture(scope="package")
def launch():
    """For this folder only: while Playwright runs, no other test can start an event loop."""
    expect.set_options(timeout=PATIENCE_MS)

    @cache
    def launch(name):
        if name == "firefox":
            executable = program("firefox-esr")
            return playwright.firefox.launch(
                channel="moz-firefox", executable_path=executable, firefox_user_prefs=FIREFOX_SETTINGS
            )
        # Its headless shell takes half the processor time, since it draws no browser around the page.
        return playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or program("chromium"),
            args=["--disable-gpu", "--enable-bfcache"],
            ignore_default_args=["--disable-back-forward-cache"],
        )

    with sync_playwright() as playwright:
        yield launch


@pytest.fixture
def browser(request, launch):
    return launch(request.param)


@pytest.fixture
def page(new_page, server):
    return new_page()


@pytest.fixture
def new_page(browser):
    """Each has its own cookies. A script error, a CSP violation, an alert or a request to elsewhere fails the test."""
    faults = []

    def block(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    def note(message):
        if message.type == "error" and not REFUSAL.match(message.text):
            faults.append(message.text)

    def answer(dialog):
        if dialog.type != "beforeunload":
            faults.append(f"alert {dialog.message}")
        dialog.accept()

    def open_page():
        is_chromium = browser.browser_type.name == "chromium"
        permissions = ["clipboard-read", "clipboard-write"] if is_chromium else []
        context = contexts.enter_context(browser.new_context(permissions=permissions))
        context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), block)
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", answer)
        return page

    with ExitStack() as contexts:
        yield open_page
    assert faults == []


@pytest.fixture
def visit(page, server):
    """Opens an address in the console, signing in the first time."""

    def open_address(address, key=ADMIN_KEY):
        if page.url == "about:blank":
            page.goto(f"{server.url}/ui#{address}")
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")
            page.wait_for_selector("main[aria-busy=false]")
        else:
            page.evaluate(GO, address)

    return open_address


GO = """(address) => new Promise((shown) => {
    document.querySelector("main").addEventListener("shown", () => shown(), { once: true });
    if (location.hash === `#${address}`) dispatchEvent(new Event("hashchange"));
    else location.hash = address;
})"""


@pytest.fixture
def open_tool(visit, admin, api, domain):
    """Uploads a document of one operation, whose calls go to `api`, and opens its tool."""

    def upload_and_open(operations, settings=None, **more):
        report = ok(admin.upload(document(operations, **more), domain=domain, name="pets", baseUrl=api.url))
        admin.configure(domain, **settings or {})
        [path] = admin.tools(report).values()
        visit(path)
        return path

    return upload_and_open
