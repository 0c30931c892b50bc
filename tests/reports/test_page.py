"""The HTML report in a real browser: its map, what a cell opens, the keyboard and a phone."""

import pytest
from msgspec import structs
from playwright.sync_api import expect

from quantrepro.core.text import plain
from quantrepro.reports.contents import measured, recorded
from tests.support.browser import cell, expect_cases, follow, is_uncovered, press
from tests.support.made_up_histories import ESCAPES, HOSTILE, LATEST, atlas, recorded_case, result
from tests.support.small_cases import needs

pytestmark = needs("chromium")
pytest_plugins = ["tests.support.page_fixtures"]


def copied(page):
    expect(page.locator("#announcement")).to_have_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_map_reads_without_colour_and_says_that_it_is_recorded(show, small):
    page = show(small)
    expect(page.locator("#origin")).to_contain_text("This shows recorded results")
    expect(cell(page, "gone::reported on 1.11.0: reproduced")).to_have_text("X")
    expect(cell(page, "gone::reported on 1.12.0: clean")).to_have_text("·")
    expect(cell(page, "hidden::reported on 1.12.0: blocked")).to_have_text("b")


def test_a_related_symptom_is_told_from_the_one_in_the_title(show):
    page = show(address="#?q=resnet50_dag")
    expect(cell(page, "on 1.11.0: reproduced")).to_have_text("X")
    expect(cell(page, "empty_resize on 1.20.1: reproduced")).to_have_text("+")
    follow(page, "#?ort=1.20.1&q=resnet50_dag")
    expect(page.locator(".card h4")).to_contain_text("The calibrator asks")
    expect(page.locator(".card")).to_contain_text("Found beside: Static quantization of a face")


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
    # What the history knows is offered, and not as though this run had found it.
    expect(page.locator("#trial")).to_contain_text("On record, it is gone from 1.12.0")
    expect(page.locator("#trial")).not_to_contain_text("pip install")


@pytest.mark.parametrize("width", [390, 1280])
def test_a_cell_opens_on_what_happened_and_what_to_do(show, width):
    page = show(address="#resnet50_dag/empty_resize/v1.18.1", width=width)
    expect(page.locator(".happened")).to_contain_text("minimum and maximum of an empty tensor")
    to_do = page.locator("#trial .to-do")
    expect(to_do.locator("li").first).to_contain_text("workaround_skip_resize held on 1.18.1")
    expect(to_do.locator("pre")).to_have_text("pip install onnxruntime==1.21.0")
    for part in (":focus", "#trial h3", "#trial .to-do code", ".headings .picked"):
        assert is_uncovered(page.locator(part).first), part
    expect(page.locator("#trial h3")).to_contain_text("resnet50_dag")


def test_on_a_phone_every_control_is_large_enough_to_tap(show):
    page = show(width=390)
    small = """[...document.querySelectorAll("button, select, summary, #back, #filters label")]
        .filter((each) => each.checkVisibility())
        .map((each) => [each.outerHTML, each.getBoundingClientRect()])
        .filter(([, box]) => Math.min(box.width, box.height) < 44).map(([html]) => html)"""
    for address in ("#?ort=1.18.1", "#?q=Graph+is+not+a+DAG", "#resnet50_dag/minimal/1.11.0"):
        follow(page, address)
        expect(page.locator(".copy:visible").first).to_be_visible()
        assert page.evaluate(small) == []


def test_a_cell_offers_only_what_held_on_its_own_release(show, small):
    page = show(small, "#alive/reported/1.12.1")
    to_do = page.locator("#trial .to-do")
    expect(to_do).to_contain_text("Cure: It fails.")
    follow(page, "#alive/reported/1.13.1")
    expect(to_do).to_have_text("What to doNot fixed.No workaround is recorded to hold on 1.13.1.")
    follow(page, "#alive/workaround_uint8/1.13.1")
    expect(page.locator(".happened")).to_contain_text("The workaround did not help.")
    follow(page, "#hidden/reported/1.11.1")  # blocked is no fix
    expect(to_do).to_contain_text("No fix is known: later releases are blocked.")


def test_blocked_by_leads_to_the_bug_that_blocks(show, tmp_path):
    page = show(address="#resnet50_dag/reported/1.18.1")
    expect(page.locator("#trial .to-do")).to_contain_text("avoided what blocks it on 1.18.1")
    page.locator(".happened a").click()
    expect(page.locator("#trial h3")).to_have_text(
        "resnet50_dag::empty_resize on 1.18.1: reproduced"
    )
    follow(page, "#calibration_table_json/minimal/1.7.0")  # no scenario looks for this blocker
    expect(page.locator(".happened")).to_contain_text("No module named 'flatbuffers'")
    expect(page.locator("#trial .pair a")).to_have_text(["1.11.0"])
    page = show(recorded(atlas(tmp_path)[2:]), "#hidden/reported/1.12.0")
    expect(page.locator(".happened")).to_contain_text("gone.SYMPTOM, of a case that is not in this")
    expect(page.locator(".happened a")).to_have_count(0)


def test_an_unrun_release_has_no_verdict(show, tmp_path):
    spans = {"reported": {"1.11.0": "reproduced", "1.12.0": "clean"}}
    results = [result("sparse", r, "clean", "minimal") for r in ("1.11.0", "1.12.0")]
    page = show(measured([recorded_case(tmp_path, "sparse", **spans)], results))
    # On 1.11.0 the scenario that shows the bug was left out, so the case is not called clean.
    expect(page.locator(".case a.mark")).to_have_attribute("href", "#sparse/minimal/1.12.0")
    expect(page.locator(".scenario a.mark")).to_have_text(["·", "·"])
    follow(page, "#sparse/minimal/1.13.1")
    expect(page.locator(".notice")).to_have_text("minimal was not run on 1.13.1.")
    follow(page, "#sparse/reported/1.11.0")
    expect(page.locator(".notice")).to_contain_text("reported was not run, so this report has no")


def test_a_link_to_what_is_absent_says_so(show, small):
    page = show(small)
    for address, said in {
        "#gone/nothing": "gone has no scenario “nothing”.",
        "#gone/reported/1.17.2": "Unknown release “1.17.2”. Nearest: 1.17.1, 1.17.3.",
        "#?ort=newest": "“newest” is not a release.",
        "#?ort=1.11.0&to=9": f"Unknown release “9”. Nearest: {LATEST}.",
        "#?to=1.12": "Pick your release too",
        "#%E0%A4": "There is no case “%E0%A4” in this report.",
        "#__proto__/x/y": "There is no case “__proto__”",
        "#gon": "There is no case “gon” in this report. Nearest: gone.",
    }.items():
        follow(page, address)
        expect(page.locator(".notice:visible")).to_contain_text(said)
    expect_cases(page, "alive", "gone", "hidden")


def test_a_run_has_only_its_own_columns_and_opens_on_a_line_for_each_case(show, tmp_path):
    tool = structs.replace(result("gone", "1.8.0", "reproduced"), stack="t", column="lpot-1.5.1")
    results = [result(name, "1.11.0", "reproduced") for name in ("gone", "hidden")]
    page = show(measured(atlas(tmp_path), [*results, tool]))
    expect(page.locator(".headings a")).to_have_text(["1.11.0"])
    expect(page.locator(".not-run")).to_have_count(0)
    expect(page.locator(".tool")).to_have_text("on lpot-1.5.1X")
    expect(page.locator("#summary .name")).to_have_text(["gone", "hidden"])
    expect(page.locator("#summary li").last).to_contain_text("Seen on 1.11.0")
    expect(page.get_by_label("Alive on")).to_be_hidden()  # the latest release was not run


def test_the_keyboard_is_enough(show, small):
    page = show(small)
    page.keyboard.press("/")
    page.keyboard.type("fails")
    press(page, "Enter", "ArrowDown", "ArrowDown", "End", "ArrowLeft", "ArrowRight", "Enter")
    expect(page.locator("#trial h3")).to_have_text(f"hidden::reported on {LATEST}: blocked")
    press(page, "Home", "ArrowRight", "Enter")
    expect(page.locator("#trial h3")).to_have_text("hidden::reported on 1.5.1: reproduced")
    press(page, "Tab", "Enter")
    assert copied(page).endswith("hidden.py::reported --ort 1.5.1")
    page.keyboard.press("Escape")
    expect(cell(page, f"hidden::reported on {LATEST}")).to_be_focused()
    expect(page.get_by_role("searchbox")).to_have_value("fails")
    press(page, *["ArrowUp"] * 3, "ArrowLeft", "ArrowRight", "Enter")
    expect(page.locator("#heading")).to_have_text(f"Bugs on {LATEST}")
    page.get_by_label("Upgrade to").focus()
    press(page, "ArrowDown", "ArrowDown", "ArrowDown")
    expect(page.locator("#heading")).to_contain_text(f"From {LATEST} to")
    page.go_back()  # once, for all the steps through the list
    expect(page.locator("#heading")).to_have_text(f"Bugs on {LATEST}")


def test_code_is_copied_whole_and_without_a_clipboard_too(show):
    page = show(address="#calibration_table_json/minimal/1.18.1")
    page.locator("#trial .snippet button").first.click()
    assert copied(page) == "write_calibration_table(plain_ranges(ranges))"
    # As on a page that is served without HTTPS.
    page.evaluate("() => { navigator.clipboard.writeText = undefined; }")
    code = page.locator("#trial .workarounds .copyable").first
    code.get_by_role("button").click()
    expect(code.get_by_role("button")).to_have_attribute("data-said", "Copied")
    assert copied(page) == code.locator("pre").text_content()
    assert copied(page).startswith("from typing import Any, Dict, List\n\ndef plain_ranges(")


@pytest.mark.parametrize("width", [390, 900, 1280])
def test_headings_stay_over_their_cells_and_nothing_is_cut(show, width):
    page = show(width=width)
    assert is_uncovered(page.get_by_label("My release"))
    assert is_uncovered(page.get_by_role("searchbox"))
    there = page.locator('a[href="#relu_dropped/minimal/1.11.0"]')
    there.evaluate("cell => cell.scrollIntoView({block: 'center', inline: 'center'})")
    heading = page.locator('.headings a[href="#?ort=1.11.0"]')
    assert is_uncovered(heading)
    assert is_uncovered(page.locator('a[href="#relu_dropped"]'))
    assert heading.bounding_box()["x"] == pytest.approx(there.bounding_box()["x"], abs=1)
    overflowing = """[document.documentElement, ...document.querySelectorAll(".label")]
        .filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.textContent.slice(0, 80))"""
    assert page.evaluate(overflowing) == []


def test_on_a_phone_the_focus_is_never_hidden(show):
    page = show(width=390)
    page.locator("#atlas .label a").nth(14).focus()
    for keys in [
        ["End", *["ArrowLeft"] * 15],
        ["ArrowUp"] * 10,
        ["Shift+Tab"] * 2,
        ["Home", "ArrowRight"],
    ]:
        for key in keys:
            page.keyboard.press(key)
            assert is_uncovered(page.locator(":focus")), key


def test_on_a_phone_a_found_bug_opens_where_it_shows(show):
    page = show(width=390)
    assert is_uncovered(page.locator(".headings a").last)
    page.get_by_role("searchbox").fill("resnet50 dag")
    shown = page.locator('a[href="#resnet50_dag/reported/1.11.1"]')
    assert is_uncovered(shown)
    expect(page.locator(".shows").first).to_have_text("Shows on 1.8.0 to 1.20.1.")
    page.locator('a[href="#resnet50_dag"]').click()
    assert is_uncovered(page.locator(".first-advice code").first)
    shown.last.evaluate("cell => scrollBy(0, cell.getBoundingClientRect().top - 400)")
    assert is_uncovered(shown.last)


def test_every_shipped_case_fits_a_phone(show, shipped_page, shipped_report):
    views = {"Bugs on 1.32.0": "#?ort=1.32.0", "From 1.16.3 to 1.32.0": "#?ort=1.16.3&to=1.32.0"}
    for section in shipped_report.sections:
        column = [*section.lead.entries, *section.lead.reproduced_on()][-1]
        views[section.name] = f"#{section.name}/{section.lead.name}/{column}"
    widths = """(addresses) => addresses.map((address) => {
        location.hash = address;
        return [document.title.split(":")[0], document.documentElement.scrollWidth];
    })"""
    page = show(shipped_page, "#?q=dag", width=360)
    assert page.evaluate(widths, list(views.values())) == [[title, 360] for title in views]


def test_text_stays_text_in_html(show, tmp_path):
    text = f"{HOSTILE} <!-- /* data */ /* scripts */ {ESCAPES}"
    module = recorded_case(tmp_path, "nasty", text=text, url="javascript:alert(3)")
    said = dict.fromkeys(["detail", "traceback", "stderr", "rerun"], text)
    page = show(measured([module], [result("nasty", "1.11.0", "reproduced", **said)]))
    markup = page.locator("main script, main img, a[href^=javascript]")
    expect(page.locator("#atlas .title")).to_have_text(plain(text))
    expect(markup).to_have_count(0)
    cell(page, "nasty::reported on 1.11.0").click()
    expect(page.locator("#trial pre")).to_have_text([plain(text)] * 4)
    expect(markup).to_have_count(0)
    for address in ("#?ort=1.11.0", f"#?ort={HOSTILE}", f"#{HOSTILE}", "#?q=onerror"):
        follow(page, address)
        expect(page.locator("#overview")).to_contain_text("<img src=x onerror=alert(2)>")
        expect(markup).to_have_count(0)
    page.get_by_role("searchbox").fill(f"Traceback:\nValueError: it went {HOSTILE} wrong")
    expect(page.locator("#answer mark")).to_contain_text("<img src=x")
    expect(markup).to_have_count(0)
