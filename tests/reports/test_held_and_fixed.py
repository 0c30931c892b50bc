""" "Held", "worked" and "fixed" mean the same in the terminal and on the page."""

import re

import pytest
from playwright.sync_api import expect

from benchmark.pasting import triage_answer
from quantrepro.cases.code import shown_code
from quantrepro.core.text import first_sentence
from quantrepro.known.advice import what_to_do, where_it_shows
from quantrepro.known.symptoms import known_in, load_known
from quantrepro.reports.answers import first_fixed
from quantrepro.reports.contents import recorded_section
from quantrepro.reports.page_standings import standings
from quantrepro.stacks.declared import releases
from tests.support.made_up_histories import recorded_case
from tests.support.small_cases import needs

pytest_plugins = ["tests.support.page_fixtures"]

DAG = "AssertionError: Graph is not a DAG"
HELD = re.compile(r"(.*) \(this held on (.*) for the case's model, and was not run on yours\)\.")


@pytest.fixture(scope="module")
def known():
    return load_known(None)[0]


def truly_held(module, workaround, column):
    """Straight from the history."""
    entries = (module.history.scenarios.get(n, {}) for n in (workaround.cures, workaround.name))
    return [column in e and e[column].verdict for e in entries] == ["reproduced", "clean"]


def columns_in(words, every):
    for span in words.split(", "):
        first, _, last = span.partition(" to ")
        yield from every[every.index(first) : every.index(last) + 1] if last else [first]


def workarounds_behind(one, sentence, code):
    section = recorded_section(one.module)
    rows = (row for row in section.workarounds if row.cures in [s.name for s in one.scenarios])
    alike = (row.scenario for row in rows if first_sentence(row.description)[:-1] == sentence)
    return [scenario for scenario in alike if shown_code(scenario) == code]


def test_a_logs_workaround_held_wherever_it_is_said_to_and_is_called_the_cases(known):
    checked = 0
    for one in known:
        for release in (None, *one.releases):
            step = what_to_do(one, release)
            if step and not step.sentence.startswith("Upgrade with `"):
                sentence, where = HELD.fullmatch(step.sentence).groups()
                cures = workarounds_behind(one, sentence, step.code)
                for column in columns_in(where, one.releases):
                    assert any(truly_held(one.module, c, column) for c in cures), (one.name, column)
                    checked += 1
    assert checked > 10_000


def test_the_pages_cells_offer_what_held_and_nothing_else(shipped_report):
    for section in shipped_report.sections:
        module, drawn = section.module, standings(section, shipped_report, releases())
        for release, number in zip(releases(), drawn["standingOn"], strict=True):
            rows = drawn["standings"][number]["rows"]
            offered = {name for row in rows for name in row.get("workarounds", [])}
            held = {r.name for r in section.workarounds if truly_held(module, r.scenario, release)}
            assert offered == held, (section.name, release)


def test_a_workaround_that_passes_where_its_own_scenario_does_has_not_held(tmp_path):
    spans = {"minimal": {"1.11.0-": "reproduced"}, "workaround_uint8": {"1.11.0-": "clean"}}
    spans["reported"] = {"1.11.0": "reproduced", "1.11.1-": "clean"}
    assert "held on 1.11.0 for" in answer_for(tmp_path, "1.11.0", **spans)
    assert answer_for(tmp_path, "1.12.0", **spans).endswith(
        "No workaround is known to hold for you."
    )


def test_the_dag_error_on_1_9_0_gets_no_workaround_of_a_scenario_that_is_clean_there(known):
    [dag] = [one for one in known if one.name == "resnet50_dag.NOT_A_DAG"]
    assert "held on 1.11.0" in what_to_do(dag, "1.11.0").sentence
    assert what_to_do(dag, "1.9.0").sentence.startswith("Upgrade with")


@needs("chromium")
def test_a_pasted_error_and_the_cells_that_it_links_to_agree(show):
    page, release = show(), "1.9.0"
    page.get_by_role("searchbox").fill(f"onnxruntime=={release}\n{DAG}")
    items = page.locator(".causes > li")
    expect(items).to_have_count(3)
    links = [item.locator("a.name").get_attribute("href") for item in items.all()]
    for said, address in zip(items.all_inner_texts(), links, strict=True):
        assert address.endswith(release)
        cell = show(address=address).inner_text("#trial .to-do")
        assert (f"held on {release}" in said) == (f"held on {release}" in cell), address


def case_with(folder, **scenarios):
    """Its bug shows on 1.11.0, where the history names its symptom as a real one does."""
    module = recorded_case(folder, "one", **scenarios)
    for entries in module.history.scenarios.values():
        entries["1.11.0"] = entries["1.11.0"]._replace(symptom="one.SYMPTOM")
    return module


def answer_for(folder, release, **scenarios):
    known = known_in([case_with(folder, **scenarios)])
    text = f"ORT {release}\nValueError: it went all wrong"
    answer = triage_answer(text, known)
    return " ".join([*answer["sentences"], answer["step"][0]])


def test_nobody_is_told_to_upgrade_to_a_release_that_they_have(tmp_path):
    spans = {"1.11.0": "reproduced", "1.11.1": "clean", "1.12.0": "blocked", "1.12.1-": "clean"}
    before, after = (answer_for(tmp_path, r, reported=spans) for r in ("1.11.0", "1.12.0"))
    assert "fixed in 1.11.1 for the case's models. Upgrade" in before
    assert "Upgrade" not in after


def test_a_log_from_a_release_where_the_case_is_clean_is_not_told_that_it_cannot_be(tmp_path):
    said = answer_for(tmp_path, "1.12.0", reported={"1.11.0": "reproduced", "1.11.1-": "clean"})
    assert "that case's models do not show it on 1.12.0, so this is another form" in said


@pytest.mark.parametrize(
    ("later", "in_an_answer", "in_a_table"),
    [
        ({"1.11.1-": "clean"}, "fixed in 1.11.1", "1.11.1"),
        (
            {"1.11.1": "blocked", "1.12.0-": "clean"},
            "fixed by 1.12.0",
            "after 1.11.0 and by 1.12.0",
        ),
        ({"1.11.1": "clean", "1.12.0-": "unsupported"}, None, "1.11.1 (unsupported on"),
        ({"1.11.1-": "blocked"}, None, "unknown"),
    ],
)
def test_only_the_clean_releases_of_the_bugs_own_scenario_are_a_fix(
    tmp_path, later, in_an_answer, in_a_table
):
    cure = {"1.11.0": "reproduced", "1.11.1-": "clean"}
    module = case_with(tmp_path, reported={"1.11.0": "reproduced", **later}, workaround_uint8=cure)
    said = re.search(r"fixed \w+ [\d.]+", where_it_shows(*known_in([module])))
    assert (said and said[0]) == in_an_answer
    assert first_fixed(recorded_section(module).lead, releases()).startswith(in_a_table)
