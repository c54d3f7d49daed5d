"""A real browser, and the names that try a page."""

import shutil
from contextlib import contextmanager

from helpers import missing

PROBE = "v1/probe"
"""Where the board shows the made-up entries of release v1."""
MARKUP = '<b>bold</b> & <a href="x">link</a>'
SUM = "=1+1"
OVERRIDE = "qwen:7b\u202egnp"
_FLAGS = [
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
]


def chromium_program():
    return shutil.which("chromium") or missing("Chromium on the PATH")


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = chromium_program()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program,
            args=[f"--{flag}" for flag in _FLAGS],
            ignore_default_args=["--disable-back-forward-cache"],  # visitors have it on
        )
        yield browser
        browser.close()
