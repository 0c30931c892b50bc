"""Fixtures for the tests of the HTML report, which name this in their `pytest_plugins`."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from quantrepro.cases.catalog import Selection, select
from quantrepro.commands import browsing
from quantrepro.reports.contents import recorded
from quantrepro.reports.page import page as page_of
from tests.support.browser import chromium
from tests.support.made_up_histories import atlas

_loads = count()


def _written(path, report):
    path.write_bytes(b"".join(page_of(report)))
    return path


@pytest.fixture(scope="session")
def shipped_report():
    return recorded(select().cases)


@pytest.fixture
def ask_shipped(command, monkeypatch, shipped_report):
    """Run a command, without loading every case anew."""
    monkeypatch.setattr(browsing, "select", lambda *given: Selection())
    monkeypatch.setattr(browsing, "recorded", lambda *given: shipped_report)
    return command


@pytest.fixture(scope="session")
def shipped_page(shipped_report, tmp_path_factory):
    return _written(tmp_path_factory.mktemp("shipped") / "report.html", shipped_report)


@pytest.fixture(scope="session")
def sample_page(shipped_report, tmp_path_factory):
    """Enough of the shipped cases to fill a few screens. It loads sooner than all of them."""
    wanted = re.compile("conv|relu|dag|calibration_table|reducemin|xlmr|sympy")
    sections = [section for section in shipped_report.sections if wanted.search(section.name)]
    path = tmp_path_factory.mktemp("sample") / "report.html"
    return _written(path, replace(shipped_report, sections=sections))


@pytest.fixture(scope="module")
def tab():
    """One tab for a module, and a list of its console messages, dialogs and requests."""
    with chromium() as browser:
        page, trouble = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []

        def note_request(request):
            if not (request.is_navigation_request() and request.url.startswith("file:")):
                trouble.append(request.url)

        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        yield page, trouble


@pytest.fixture
def show(tab, tmp_path, request):
    """Open a report or a written page, by default the sample. Any trouble fails the test."""
    page, trouble = tab

    def open_page(report=None, address="", *, width=1280):
        report = report or request.getfixturevalue("sample_page")
        path = report if isinstance(report, Path) else _written(tmp_path / "report.html", report)
        page.set_viewport_size({"width": width, "height": 800})
        # A query of its own makes the browser load a file anew, and not only follow the address.
        page.goto(f"{path.as_uri()}?{next(_loads)}{address}")
        return page

    trouble.clear()
    yield open_page
    assert trouble == []


@pytest.fixture
def small(tmp_path):
    return recorded(atlas(tmp_path))
