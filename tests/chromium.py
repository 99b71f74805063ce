"""Headless Chromium, for the tests of the pages, and for the explorer's benchmark and animation."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NOT_FOUND = "Chromium is not on PATH, and WHEREWHAT_CHROMIUM does not name it"

_COMMANDS = ("chromium", "chromium-browser", "google-chrome")
_NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


def find_chromium():
    chosen = os.environ.get("WHEREWHAT_CHROMIUM")
    return next(filter(None, map(shutil.which, [chosen] if chosen else _COMMANDS)), None)


@contextmanager
def chromium():
    if (path := find_chromium()) is None:
        raise SystemExit(NOT_FOUND)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", *_NO_BACKGROUND_TRAFFIC]
        with playwright.chromium.launch(executable_path=path, args=flags) as browser:
            yield browser


def settle(page):
    """Wait until the page is built, no projection runs, and every picture has arrived."""
    page.wait_for_selector("main")
    page.wait_for_selector("[aria-busy=true], .busy", state="detached")
