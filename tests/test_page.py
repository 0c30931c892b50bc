"""The HTML report, in a real browser."""

import pytest
from browser import chromium
from casework import needs
from playwright.sync_api import expect
from reportwork import ESCAPES, HOSTILE, LATEST, atlas, recorded_case, result

from quantrepro.cases.catalog import select
from quantrepro.core.text import plain
from quantrepro.inputs.log import parse_log
from quantrepro.known.logs import match_log
from quantrepro.known.symptoms import load_known
from quantrepro.reports.contents import measured, recorded
from quantrepro.reports.writing import write_pages

pytestmark = needs("chromium")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Open a report's page. Any console message, dialog or request but its own fails the test."""
    page, trouble = browser.new_page(viewport={"width": 1440, "height": 900}), []
    own = (tmp_path / "report.html").as_uri()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == own or trouble.append(request.url))

    def open_page(report, address=""):
        write_pages(tmp_path, report)
        page.goto(own + address)
        return page

    yield open_page
    page.close()
    assert trouble == []


@pytest.fixture
def page(show, tmp_path):
    return show(recorded(atlas(tmp_path)))


def expect_cases(page, *names):
    expect(page.locator("#atlas .case .label a")).to_have_text(list(names))


def cell(page, label):
    return page.get_by_role("link", name=label)


def test_the_map_reads_without_colour_and_says_that_it_is_recorded(page):
    expect(page.locator("#origin")).to_contain_text("This shows recorded results")
    expect(cell(page, "gone::reported on 1.11.0: reproduced")).to_have_text("X")
    expect(cell(page, "gone::reported on 1.12.0: clean")).to_have_text("·")
    expect(cell(page, "hidden::reported on 1.12.0: blocked")).to_have_text("b")


def test_search_takes_a_few_words_or_a_pasted_error(page):
    page.get_by_role("searchbox").fill("Negatives  ZERO")
    expect_cases(page, "alive")
    page.get_by_role("searchbox").fill(
        'File "x.py", line 3 AssertionError: Graph main is not a DAG'
    )
    expect_cases(page, "gone")
    page.get_by_role("searchbox").fill("([*")
    expect(page.locator("#atlas")).to_have_text("No case matches.")


def test_a_pasted_text_is_matched_as_triage_matches_it(show):
    page, (known, _) = show(recorded(select().cases)), load_known(None)
    for pasted, count in [
        ("/me/q.py: Assertion\nError: Graph is n\not a DAG", 3),
        ("in q.py: Mismatch: negative values pass where the Relu was: error is 0.7", 1),
        ("in q.py: ModuleNotFoundError: No module named 'sympy'", 1),
        ('File "/venv/sympy/core.py", line 3, in f: KeyError: 7', 0),
    ]:
        names = sorted({m.known.module.name for m in match_log(parse_log(pasted), known)})
        assert len(names) == count
        page.get_by_role("searchbox").fill(pasted)
        expect_cases(page, *names)


def test_filters(page):
    page.get_by_label("Symptom").select_option("exception")
    expect_cases(page, "gone", "hidden")
    page.get_by_label("Symptom").select_option("any kind")
    page.get_by_label(f"Alive on {LATEST}").check()
    expect_cases(page, "alive")
    page.get_by_label("Every scenario").check()
    expect(page.locator("#atlas .scenario .label")).to_have_text(["reported", "workaround_uint8"])


def test_a_trial_opens_and_its_address_can_be_shared(show, tmp_path):
    results = [
        result("gone", "1.11.0", "reproduced", traceback="Traceback: in topological_sort"),
        result("gone", "1.11.0", "clean", "workaround_uint8"),
    ]
    page = show(measured(atlas(tmp_path), results))
    page.get_by_role("searchbox").fill("topological_sort")
    cell(page, "gone::reported on 1.11.0").click()
    assert page.url.endswith("#gone/reported/1.11.0")
    page.reload()
    for text in ("in topological_sort", "onnx 1.2.3", "Some CPU", "gone::reported --ort 1.11.0"):
        expect(page.locator("#trial")).to_contain_text(text)
    for text in ("Cause: It fails.", "Said: It fails.", "Not so.", "held on 1.11.0"):
        expect(page.locator("#detail")).to_contain_text(text)
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_visible()


def test_an_unrun_release_has_no_verdict(show, tmp_path):
    spans = {"reported": {"1.11.0": "reproduced", "1.12.0": "clean"}}
    results = [result("sparse", r, "clean", "minimal") for r in ("1.11.0", "1.12.0")]
    page = show(measured([recorded_case(tmp_path, "sparse", **spans)], results))
    # On 1.11.0 the scenario that shows the bug was left out, so the case is not called clean.
    expect(page.locator("#atlas a.mark")).to_have_attribute("href", "#sparse/minimal/1.12.0")
    page.goto(f"{page.url}#sparse/minimal/1.13.1")
    expect(page.locator("#detail")).to_contain_text("minimal was not run on 1.13.1.")


@pytest.mark.parametrize("address", ["#nowhere", "#%E0%A4", "#__proto__/x/y"])
def test_a_bad_address_shows_the_overview(show, tmp_path, address):
    expect_cases(show(recorded(atlas(tmp_path)), address), "alive", "gone", "hidden")


def test_the_keyboard_is_enough(page):
    page.keyboard.press("/")
    page.keyboard.type("fails")
    for key in ["Tab"] * 4 + ["ArrowDown", "ArrowDown", "End", "ArrowLeft", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#trial h3")).to_have_text(f"reported on {LATEST}: blocked")
    for key in ["Home", "ArrowRight", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#trial h3")).to_have_text("reported on 1.5.1: reproduced")
    page.keyboard.press("Escape")
    expect(cell(page, f"hidden::reported on {LATEST}")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("fails")


def test_every_shipped_case_fits_a_phone(show):
    report = recorded(select().cases)
    page = show(report)
    page.set_viewport_size({"width": 360, "height": 740})
    page.reload()
    expect(page.locator("#atlas thead").get_by_text(LATEST)).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for section in report.sections:
        column = next(iter(section.lead.entries), "")
        page.evaluate("to => location.hash = to", f"{section.name}/{section.lead.name}/{column}")
        expect(page.locator("h2")).to_have_text(section.name)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, section.name


def test_text_stays_text_in_html(show, tmp_path):
    text = f"{HOSTILE} <!-- /* data */ {ESCAPES}"
    module = recorded_case(tmp_path, "nasty", text=text, url="javascript:alert(3)")
    said = dict.fromkeys(["detail", "traceback", "stderr", "rerun"], text)
    page = show(measured([module], [result("nasty", "1.11.0", "reproduced", **said)]))
    expect(page.locator("#atlas .faint")).to_have_text(plain(text))
    cell(page, "nasty::reported on 1.11.0").click()
    expect(page.locator("#trial pre")).to_have_text([plain(text)] * 4)
    expect(page.locator("main script, main img, a[href^=javascript]")).to_have_count(0)


def test_a_related_symptom_is_told_from_the_one_in_the_title(show):
    page = show(recorded(select(["resnet50_dag"]).cases))
    expect(cell(page, "on 1.11.0: reproduced")).to_have_text("X")
    expect(cell(page, "empty_resize on 1.20.1: reproduced")).to_have_text("+")
