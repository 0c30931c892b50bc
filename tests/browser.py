"""Chromium, for the tests of the HTML report. Run as a script, this retakes docs/atlas.png."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from casework import REPOSITORY
from playwright.sync_api import sync_playwright

from quantrepro.cases.catalog import select
from quantrepro.reports.contents import recorded
from quantrepro.reports.writing import write_pages

_OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_OFFLINE
        )
        yield browser
        browser.close()


def take_atlas():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        _, html = write_pages(Path(folder), recorded(select().cases))
        page = browser.new_page(viewport={"width": 1440, "height": 600})
        page.goto(html.as_uri())
        page.screenshot(path=REPOSITORY / "docs/atlas.png", full_page=True)


if __name__ == "__main__":
    take_atlas()
