"""Real browsers, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import CHROMIUM

LAPTOP = {"width": 1366, "height": 680}
# Firefox sends all but loopback to the proxy, where nothing listens.
FIREFOX = {
    "channel": "moz-firefox",
    "executable_path": shutil.which("firefox-esr") or shutil.which("firefox"),
    "firefox_user_prefs": {"network.dns.disabled": True, "network.proxy.type": 1}
    | {f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")}
    | {f"network.proxy.{kind}_port": 9 for kind in ("http", "ssl")},
}


@contextmanager
def launched(name):
    options = {"chromium": CHROMIUM, "firefox": FIREFOX}[name]
    if not options["executable_path"]:
        pytest.skip(f"needs {name} on the PATH")
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(**options)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url):
    """Fails on any script error, dialog, or request beyond the page's own address."""
    page, faults = browser.new_page(viewport=LAPTOP), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.accept()))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
    page.goto(url)
    yield page
    page.close()
    assert not faults
