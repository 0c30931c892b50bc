"""The page's filters by method and by operator, against those of `list` and `diff`."""

import re

import pytest
from playwright.sync_api import expect

from quantrepro.cases.facts import Facts
from quantrepro.cases.reach import METHODS
from quantrepro.reports.contents import measured, recorded
from quantrepro.stacks.declared import releases
from tests.support.browser import expect_cases, follow
from tests.support.made_up_histories import LATEST, recorded_case, result
from tests.support.small_cases import needs

pytestmark = needs("chromium")
pytest_plugins = ["tests.support.page_fixtures"]

FILTERS = [
    *({"method": method} for method in METHODS),
    *({"operator": name} for name in ("Conv", "MatMulInteger", "gather,lstm")),
    {"method": "dynamic", "operator": "Conv"},
]
_SHOWN = """[...document.querySelectorAll("#atlas :is(.case .label a, .name)")]
    .map((each) => each.textContent)"""


@pytest.fixture
def cases(tmp_path):
    """`both` shows under static quantization up to 1.9.0, and under dynamic from then on."""

    def with_facts(name, spans, **done):
        module = recorded_case(tmp_path, name, **spans)
        for scenario, (method, operator) in done.items():
            module.history.facts[scenario] = Facts("1.9.0", (method,), operators=(operator,))
        return module

    always = {"reported": {"1.8.0-": "reproduced"}}
    early = {"1.8.0-1.9.0": "reproduced", "1.10.0-": "clean"}
    late = {"1.8.0-1.9.0": "clean", "1.10.0-": "reproduced"}
    return [
        with_facts("ancient", always),
        with_facts(
            "both",
            {"reported": early, "minimal": late},
            reported=("static", "Conv"),
            minimal=("dynamic", "MatMul"),
        ),
        with_facts("conv", always, reported=("dynamic", "Conv")),
    ]


@pytest.mark.parametrize("every", [26, pytest.param(1, marks=pytest.mark.thorough)])
def test_the_filters_agree_with_list_and_diff(
    show, shipped_page, shipped_report, ask_shipped, every
):
    page, names = show(shipped_page, "#?q=dag"), {s.name for s in shipped_report.sections}
    asked = [(), *((release,) for release in releases()), *((r, LATEST) for r in releases()[::5])]
    for picked, chosen in [(p, chosen) for p in asked for chosen in FILTERS][::every]:
        address = {**dict(zip(("ort", "to"), picked, strict=False)), **chosen}
        follow(page, "#?" + "&".join(map("=".join, address.items())))
        flags = [f"--{v}" if key == "method" else f"--operator={v}" for key, v in chosen.items()]
        words = ["diff", *picked] if picked[1:] else ["list", *(f"--ort={r}" for r in picked)]
        printed = ask_shipped(*words, *flags)
        listed = re.findall(r"(?m)^(\w+)  |^  (\w+)$", printed)
        staying = re.findall(r"\w+", printed.partition("\nOn both: ")[2])
        assert set(page.evaluate(_SHOWN)) == names & {*map("".join, listed), *staying}, address


def test_a_case_counts_as_it_shows_on_the_picked_release(show, cases):
    page = show(recorded(cases))
    page.get_by_label("Method").select_option("static")
    expect_cases(page, "both", "ancient")
    page.get_by_label("My release").select_option("1.10.0")
    expect_cases(page, "ancient")
    expect(page.locator("#notes")).to_contain_text("2 cases hidden by the filter “Method: static”")
    page.get_by_label("Method").select_option("dynamic")
    page.get_by_label("Operator").select_option("Conv")
    assert page.url.endswith("#?ort=1.10.0&method=dynamic&operator=Conv")
    page.reload()
    expect_cases(page, "conv", "ancient")
    page.get_by_role("button", name="Show them").click()
    expect(page.get_by_label("Operator")).to_have_value("")


@pytest.mark.parametrize("picked", ["", "&ort=1.9.0", "&ort=1.9.0&to=1.10.0"])
def test_a_case_without_facts_comes_last_and_says_so(show, cases, picked):
    page = show(recorded(cases), f"#?method=dynamic{picked}")
    assert page.evaluate(_SHOWN)[-2:] == ["conv", "ancient"]
    expect(page.locator(".unsure")).to_have_text(["No facts are recorded, so not ruled out."])


def test_a_bug_that_a_run_found_off_its_record_is_not_ruled_out(show, cases):
    found = result("conv", "1.7.0", "reproduced", status="differs")
    expect_cases(show(measured(cases, [found]), "#?ort=1.7.0&method=static"), "conv")


def test_a_link_with_an_unknown_method_or_operator_says_so(show, cases):
    page = show(recorded(cases), "#?method=constructor")
    expect(page.locator("#notes")).to_contain_text("“constructor” is not a method. Pick one of")
    expect_cases(page, "ancient", "both", "conv")
    follow(page, "#?operator=Conf")
    expect(page.locator("#notes")).to_contain_text("No case's model has an operator “Conf”.")
    expect(page.get_by_label("Operator")).to_have_value("Conf")


def test_a_search_finds_an_operator_by_the_facts(show, cases):
    page = show(recorded(cases), "#?q=matmul")
    expect_cases(page, "both")
    expect(page.locator(".found")).to_have_text("It can reach MatMul.")


def test_a_search_never_matches_a_case_by_its_workaround(show, small):
    page = show(small, "#gone")
    expect(page.locator("#detail")).to_contain_text("Cure: It fails.")
    for words in ("cure", "uint8"):
        follow(page, f"#?q={words}")
        expect_cases(page)


@pytest.mark.parametrize(
    "words",
    ["dynamic BERT", "Dynamically quantized BERT", "bugs for my dynamically quantized BERT model"],
)
def test_a_search_for_a_method_and_a_model_goes_by_the_facts(show, shipped_page, words):
    page = show(shipped_page, "#?ort=1.20.1&method=dynamic")
    reachable = set(page.evaluate(_SHOWN))
    follow(page, "#?ort=1.20.1")
    page.get_by_role("searchbox").fill(words)
    assert {"xlmr_dynamic_axes", "saturated_sums"} <= set(page.evaluate(_SHOWN)) < reachable
    page.get_by_role("searchbox").fill("dynamic shapes")
    expect(page.locator("#notes")).not_to_contain_text("method")
