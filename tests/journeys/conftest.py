import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.journeys.visitor import Visitor

# Chromium without its windows and toolbars, which take most of its time.
SHELL = "chromium-headless-shell"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PATIENCE_MS = 90_000
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


# Not for the whole run: Django refuses database calls while Playwright's event loop is open.
@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, (SHELL, *BROWSERS))), None)
    if path is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a browser window of its own for each person."""
    visitors = []

    def open_window(address):
        context = browser.new_context(viewport={"width": 1366, "height": 800})
        context.set_default_timeout(PATIENCE_MS)
        visitors.append(Visitor(context.new_page(), address))
        return visitors[-1]

    yield open_window
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
