"""The page's answer for one release and for two, against what `list` and `diff` print."""

import re

from msgspec import structs
from playwright.sync_api import expect

from quantrepro.core.cpu import Cpu
from quantrepro.core.errors import BadInput
from quantrepro.reports import releases
from quantrepro.reports.contents import measured, recorded
from quantrepro.stacks.spec import parse_release
from tests.support.browser import cell, expect_cases, follow
from tests.support.made_up_histories import LATEST, atlas, recorded_case, result
from tests.support.small_cases import needs

pytestmark = needs("chromium")
pytest_plugins = ["tests.support.page_fixtures"]

_READ_GROUPS = """Object.fromEntries([...document.querySelectorAll(".group")].map((group) => [
    group.dataset.group,
    [...group.querySelectorAll(".card")].map((card) => {
        const texts = (part) => [...card.querySelectorAll(part)].map((each) => each.textContent);
        return [texts(".name")[0], texts(".step"), texts(".workarounds .faint a")];
    }),
]))"""
_HEADINGS = {
    "Bugs that real models meet with ORT's": "met by default",
    "Bugs that real models meet with common": "met with options",
    "Limits": "limit",
    "Silent bugs": "silent",
    "Bugs with an error": "loud",
    "No bug": "no bug",
    "Go away": "goes",
    "Partly": "partly goes",
    "Arrive": "arrives",
    "Change": "unknown",
}


def by_scenario(lines):
    """From lines such as `reported, minimal: reproduced -> clean`."""
    pairs = (line.strip().removesuffix(".").replace("→", "->").split(": ", 1) for line in lines)
    return {name: said for names, said in pairs for name in names.lower().split(", ")}


def on_page(page):
    """Each group's cases in order, with what is said of their scenarios, and their workarounds."""
    return {
        group: [(name, by_scenario(steps), set(cures)) for name, steps, cures in cards]
        for group, cards in page.evaluate(_READ_GROUPS).items()
    }


def in_terminal(printed):
    """The same, of a command's output."""
    groups = {}
    for paragraph in printed.split("\n\n")[1:]:
        first, *lines = paragraph.replace("but on both releases", "but on both").splitlines()
        if heading := next((h for h in _HEADINGS if first.startswith(h)), None):
            cases = groups[_HEADINGS[heading]] = []
        elif re.match(r"\w+  ", first):
            others = ("  workaround_", "  No work", "   ", "  Also: ", "  Found beside: ")
            others += ("  On 1.", "  It shows the bug of ")
            steps = [line for line in lines if not line.startswith(others)]
            cures = set(re.findall(r"(?m)^  (workaround_\w+)", paragraph))
            cases.append((first.split()[0], by_scenario(steps), cures))
    groups.pop("partly goes", None)  # the page has that on the case's other card
    return groups


def names_in(groups):
    return {group: [name for name, *_ in cases] for group, cases in groups.items() if cases}


def test_a_picked_release_agrees_with_list(show, shipped_page, ask_shipped):
    page = show(shipped_page, "#?q=dag")
    for release in ("1.5.1", "1.16.0", "1.18.1", LATEST):
        follow(page, f"#?ort={release}")
        printed = ask_shipped("list", "--ort", release)
        shown, listed = on_page(page), in_terminal(printed)
        in_doubt = [name for name, *_ in shown.pop("in doubt", [])]
        assert in_doubt == printed.partition("not known to be absent:")[2].split()
        assert list(shown) == list(listed)
        assert {"silent", "loud", "no bug"} < listed.keys()
        for group, cases in listed.items():
            assert [(name, set(steps), cures) for name, steps, cures in shown[group]] == [
                (name, set(steps), cures) for name, steps, cures in cases
            ]
        assert printed.startswith(page.locator("#count").text_content())
        remark = r" \((?:Silent|No bug|A limit of the \w+)\.\)"
        headlines = re.findall(rf"(?m)^\w+  (.*?)(?:{remark})*$", printed)
        on_cards = page.locator(".card h4").all_text_contents()
        assert on_cards == [each.replace("`", "") for each in headlines]


def test_an_upgrade_agrees_with_diff(show, shipped_page, ask_shipped):
    page = show(shipped_page, "#?q=dag")
    for old, new in [
        ("1.16.3", "1.32.0"),
        ("1.32.0", "1.8.0"),
        ("1.11.1", "1.12.0"),
        ("1.18.1", "1.18.1"),
    ]:
        follow(page, f"#?ort={old}&to={new}")
        printed = ask_shipped("diff", old, new)
        shown = on_page(page)
        staying = re.sub(r" \(.*?\)", "", printed.rpartition("On both: ")[2].strip())
        assert [name for name, *_ in shown.pop("stays")] == staying.split(", ")
        assert shown == in_terminal(printed)


def test_only_a_case_that_no_longer_shows_goes_away(show, command, tmp_path):
    fixed = {"1.8.0-1.9.0": "reproduced", "1.10.0-": "clean"}
    cases = [
        recorded_case(tmp_path, "half", reported=fixed, minimal={"1.8.0-": "reproduced"}),
        recorded_case(tmp_path, "whole", reported=fixed, minimal=fixed),
    ]
    page = show(recorded(cases), "#?ort=1.9.0&to=1.10.0")
    assert names_in(on_page(page)) == {"goes": ["whole"], "stays": ["half"]}
    expect(page.locator(".partly")).to_have_text("Fixed only for reported.")
    printed = command("diff", "1.9.0", "1.10.0", f"--cases={tmp_path}")
    assert names_in(in_terminal(printed)) == {"goes": ["whole"]}
    assert "On both: half" in printed


def test_each_card_says_which_of_its_bugs_has_no_workaround(show, shipped_page, shipped_report):
    read = """[...document.querySelectorAll(".card:has(.workarounds)")].flatMap((card) =>
        [...card.querySelectorAll(".uncured a")].map((each) => each.hash.split("/").slice(0, 2)))"""
    page, found = show(shipped_page, "#?q=dag"), []
    for release in ("1.11.0", "1.20.1", LATEST):
        follow(page, f"#?ort={release}")
        uncured = [
            [f"#{section.name}", row.name]
            for section in shipped_report.sections
            if releases.workarounds(section, releases.showing(section, release), release)
            for row in releases.showing(section, release)
            if not releases.workarounds(section, [row], release)
        ]
        assert sorted(page.evaluate(read)) == sorted(uncured)
        found += uncured
    assert found


def test_a_release_is_picked_by_hand_and_has_a_link(show, small):
    page = show(small)
    page.get_by_label("My release").select_option("1.11.1")
    assert page.url.endswith("#?ort=1.11.1")
    expect_cases(page, "gone", "hidden")
    expect(page.locator(".card").first).to_contain_text("First fixed: 1.12.0.")
    expect(page.locator(".card").first).to_contain_text("workaround_uint8 held on 1.11.1")
    page.get_by_label("Upgrade to").select_option("1.12.0")
    assert page.url.endswith("#?ort=1.11.1&to=1.12.0")
    moved = {"goes": ["gone"], "arrives": ["alive"], "unknown": ["hidden"]}
    assert names_in(on_page(page)) == moved
    page.get_by_label("As a map").check()
    expect(page.locator(".headings .picked")).to_have_text(["1.11.1", "1.12.0"])
    expect(page.locator("#atlas .scenario")).to_have_count(3)
    page.go_back()
    expect(page.get_by_label("Upgrade to")).to_have_value("")
    page.locator(".name").first.click()
    expect(page.locator("#trial h3")).to_have_text("gone::reported on 1.11.1: reproduced")


def test_a_release_is_spelt_as_on_the_command_line(show, small):
    page = show(small)
    for typed in (
        *("1.18", "v1.18.1", "V1.18.1 ", "1.18.01", "1.20.0.0", "onnxruntime==1.18.1", "LATEST"),
        *("onnxruntime-gpu 1.16.3", "ort-1.9", "ORT: v1.10", "1.17.2", "1.1", "2.0", "1.18.x"),
    ):
        follow(page, f"#?ort={typed}")
        try:
            release, refusal = parse_release(typed), ""
        except BadInput as error:
            release, refusal = "", re.search(r"Nearest: [\d., ]+\d|is not a release", str(error))[0]
        expect(page.get_by_label("My release")).to_have_value(release)
        expect(page.locator("#opening")).to_contain_text(refusal)


def test_a_release_between_those_that_were_run_is_only_presumed(show, tmp_path):
    spans = {"1.8.0": "reproduced", "1.10.0": "reproduced", "1.12.0": "clean"}
    options = 'cpu={"vnni": False}'
    page = show(recorded([recorded_case(tmp_path, "sparse", options=options, reported=spans)]))
    follow(page, "#?ort=1.9.0")
    expect(page.locator(".step")).to_contain_text(
        "presumably reproduced (not run), only on a CPU without vnni"
    )
    follow(page, "#?ort=1.11.0")
    assert on_page(page) == {
        "in doubt": [("sparse", {"reported": "not run, only on a CPU without vnni"}, set())]
    }


def test_a_run_says_what_it_measured_and_nothing_else(show, tmp_path):
    def both(case, release, verdict, **fields):
        return [result(case, release, verdict, name, **fields) for name in ("reported", "minimal")]

    sums = recorded_case(tmp_path, "sums", options='cpu={"vnni": False}')
    wheel = {"column": "wheel-1.33.0-abc", "stack": "wheel", "status": "differs"}
    results = [
        # The history has `gone` reproduced here, with a workaround, and `alive` clean.
        *both("gone", "1.11.0", "clean", status="differs"),
        *both("alive", "1.11.0", "reproduced", status="differs"),
        result("hidden", "1.11.0", "clean", "minimal"),
        *both("sums", "1.11.0", "clean", cpu=Cpu("A newer CPU", ("vnni",))),
        *both("alive", "1.12.0", "unsupported", no_wheel=True),
        *both("gone", "1.12.0", "error", status="no answer"),
        result("stranger", "1.12.0", "reproduced"),
        *(structs.replace(each, **wheel) for each in both("gone", LATEST, "reproduced")),
    ]
    page = show(measured([*atlas(tmp_path), sums], results))
    expect(page.locator("#opening .notice")).to_contain_text("gone::reported on wheel-1.33.0-abc")

    page.get_by_label("My release").select_option("1.11.0")
    shown = on_page(page)
    assert names_in(shown) == {
        "silent": ["alive"],
        "in doubt": ["hidden", "stranger", "sums"],
        "absent": ["gone"],
    }
    assert shown["in doubt"][0][1] == {"minimal": "clean", "reported": "not run"}
    expect(page.locator(".card").first).to_contain_text("No workaround was seen to hold on 1.11.0")
    expect(page.locator(".card").first).to_contain_text("not as recorded")
    expect(page.locator("#notes")).to_contain_text("Only what this run measured, for its 5 cases.")

    follow(page, "#?ort=1.12.0")
    unsettled = ["alive", "gone", "hidden", "sums"]
    assert names_in(on_page(page)) == {"loud": ["stranger"], "in doubt": unsettled}

    follow(page, "#?ort=1.11.0&to=wheel-1.33.0-abc")
    moved = {"arrives": ["gone"], "unknown": ["alive"], "open": ["hidden", "stranger", "sums"]}
    assert names_in(on_page(page)) == moved

    for address in ("#?ort=1.18.1", "#?ort=1.11.0&to=1.18.1"):
        follow(page, address)
        expect(page.locator("#notes")).to_contain_text("This run has no trial on 1.18.1")
        expect(page.locator("#atlas")).to_be_empty()

    follow(page, "#?differs=1")
    expect_cases(page, "alive", "gone")
    cell(page, "alive::reported on 1.12.0").click()
    expect(page.locator("#trial")).to_contain_text("It did not run")
