"""Chromium, for the tests of the HTML report. Run as a script, this retakes docs/atlas.png."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from quantrepro.cases.catalog import select
from quantrepro.reports.contents import recorded
from quantrepro.reports.writing import write_pages
from tests.support.places import REPOSITORY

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


def cell(page, label):
    return page.get_by_role("link", name=label)


def expect_cases(page, *names):
    """These and no others are in the map, or in the answer for a release."""
    expect(page.locator("#atlas :is(.case .label a, .name)")).to_have_text(list(names))


def follow(page, address):
    """Type another address, which does not load the page anew."""
    page.evaluate(
        """to => new Promise((done) => {
            addEventListener("hashchange", () => done(), { once: true });
            location.hash = to;
        })""",
        address,
    )


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def is_uncovered(locator):
    """Whether it is in the window, with nothing on top of it."""
    return locator.evaluate(
        """async (element) => {
            await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
            const box = element.getClientRects()[0];
            const top = (y) => document.elementFromPoint(box.x + box.width / 2, y);
            return [box.top + 2, box.bottom - 2].every((y) => element.contains(top(y)));
        }"""
    )


def take_atlas():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        _, html = write_pages(Path(folder), recorded(select().cases))
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(f"{html.as_uri()}#?ort=1.18.1")
        # It ends where a bug does.
        last = page.locator(".card").nth(2).bounding_box()
        page.set_viewport_size({"width": 1000, "height": int(last["y"] + last["height"])})
        page.screenshot(path=REPOSITORY / "docs/atlas.png")


if __name__ == "__main__":
    take_atlas()
