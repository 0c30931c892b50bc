"""The page's search, filters and pasted errors, and what survives a reload and Back."""

from playwright.sync_api import expect

from quantrepro.reports.contents import measured
from quantrepro.trials.result import read_results
from tests.support.browser import cell, expect_cases, follow, is_uncovered
from tests.support.made_up_histories import LATEST, atlas, result
from tests.support.places import REPOSITORY
from tests.support.small_cases import needs

pytestmark = needs("chromium")
pytest_plugins = ["tests.support.page_fixtures"]

DAG_LOG = """Traceback (most recent call last):
  File "/home/me/private/q.py", line 3, in <module>
  File "/venv/onnxruntime/quantization/onnx_model.py", line 9, in topological_sort
AssertionError: Graph main is not a DAG
"""
THROUGH_SYMPY = """Traceback (most recent call last):
  File "/venv/lib/python3.11/site-packages/sympy/core/basic.py", line 3, in subs
KeyError: 7"""
UNRELATED = """Traceback (most recent call last):
  File "train.py", line 12, in load_labels
IndexError: list index out of range"""
WRONG_SHAPE = (
    "Expected shape from model of {1,2} does not match actual shape of {8,2} for output logits"
)
REDUCE_MAX = (
    "[W:onnxruntime:, execution_frame.cc:811 VerifyOutputSizes] Expected shape from model of {} "
    "does not match actual shape of {1,1,1} for output 231_ReduceMax"
)


def place(page):
    return page.evaluate("[scrollY, document.querySelector('#atlas .scroller')?.scrollLeft]")


def test_search_takes_a_few_words_and_says_where_it_found_them(show, small):
    page = show(small)
    page.get_by_role("searchbox").fill("Negatives  ZERO")
    expect_cases(page, "alive")
    expect(page.locator(".found")).to_have_text("In its symptoms: negatives become zero")
    page.get_by_role("searchbox").fill("([*")
    expect(page.locator("#atlas")).to_have_text("No case matches.")
    page.get_by_role("button", name="Clear").click()
    expect_cases(page, "alive", "gone", "hidden")


def test_searching_for_a_release_leads_to_it(show, small):
    page = show(small)
    page.get_by_role("searchbox").press_sequentially("1.11.1")
    expect(page.locator("#heading")).to_have_text("Bugs on 1.11.1")
    expect_cases(page, "gone", "hidden")
    page.get_by_label("Upgrade to").select_option("1.12.0")
    assert page.url.endswith("#?ort=1.11.1&to=1.12.0")
    follow(page, "#?q=fails+1.11.1")
    expect_cases(page, "gone", "hidden")
    expect(cell(page, "All the bugs on 1.11.1")).to_have_attribute("href", "#?ort=1.11.1")
    page.get_by_role("searchbox").fill("1.17.2")
    expect(page.locator(".notice")).to_contain_text("Nearest: 1.17.1, 1.17.3")


def test_filters(show, small):
    page = show(small)
    page.get_by_label("Symptom").select_option("exception")
    expect_cases(page, "gone", "hidden")
    page.get_by_label("Symptom").select_option("any kind")
    page.get_by_label(f"Alive on {LATEST}").check()
    expect_cases(page, "alive")
    page.get_by_label("Every scenario").check()
    expect(page.locator("#atlas .scenario .label")).to_have_text(["reported", "workaround_uint8"])


def test_a_filter_or_a_release_that_hides_a_match_says_so(show, small):
    page = show(small, f"#?alive=1&ort={LATEST}&q=hidden")
    notes = page.locator("#notes")
    expect(notes).to_contain_text(
        f"1 matching case hidden by the filter “Alive on {LATEST}”: hidden"
    )
    expect(page.locator("#atlas")).to_be_empty()
    page.get_by_role("button", name="Show them").click()
    expect_cases(page, "hidden")
    page.get_by_role("searchbox").fill(f"ORT 1.11.0\n{DAG_LOG}")
    expect(notes).to_contain_text(f"1 matching case hidden, as not seen on {LATEST}: gone")
    page.get_by_role("button", name="Show every release").click()
    expect_cases(page, "gone")


def test_a_pasted_error_gets_the_answer_of_triage_and_shows_what_matched(show, command, tmp_path):
    stored = read_results(REPOSITORY / "tests/stored/results.jsonl")
    wrong_numbers = next(r.traceback for r in stored if r.case == "relu_dropped" and r.traceback)
    page = show(address="#?q=dag")
    for pasted, case, matched in [
        (WRONG_SHAPE, "xlmr_dynamic_axes", "does not match actual shape"),
        (REDUCE_MAX, "reducemin_warnings", "Expected shape from model of {}"),
        (wrong_numbers, "relu_dropped", "negative values pass where the Relu was"),
        (THROUGH_SYMPY, None, ""),
        (UNRELATED, None, ""),
    ]:
        page.get_by_role("searchbox").fill(pasted)
        (tmp_path / "error.txt").write_text(pasted, encoding="utf-8")
        opening = page.locator("#answer .lead").text_content()
        assert opening in " ".join(
            command("triage", "error.txt").replace("`", "").replace("\\", "").split()
        )
        matches = page.locator("#answer .matches li")
        if case:
            expect(matches.first.locator(".name")).to_have_text(case)
            expect(matches.first.locator("mark")).to_contain_text(matched)
        else:
            expect(matches).to_have_count(0)
            expect_cases(page)


def test_the_picker_counts_where_a_pasted_text_names_no_release(show, small):
    page = show(small)
    answer, link = page.locator("#answer"), page.locator("#answer .name")
    page.get_by_role("searchbox").fill(DAG_LOG)
    expect(answer).to_contain_text("Pick your release above")
    page.get_by_label("My release").select_option("1.11.0")
    expect(answer).to_contain_text("this held on 1.11.0 for")
    expect(answer).to_contain_text("This is for 1.11.0, which you picked.")
    expect(link).to_have_attribute("href", "#gone/reported/1.11.0")
    page.get_by_label("My release").select_option(LATEST)
    expect(link).to_have_attribute("href", f"#gone/reported/{LATEST}")
    page.get_by_role("searchbox").fill(f"onnxruntime==1.11.1\n{DAG_LOG}")
    expect(answer).to_contain_text(
        f"This is for 1.11.1, which the text names, and not for {LATEST}"
    )
    expect(link).to_have_attribute("href", "#gone/reported/1.11.1")
    page.get_by_role("searchbox").fill(f"onnxruntime==1.17.2\n{DAG_LOG}")
    expect(answer).to_contain_text("The text names 1.17.2, which is no release on record.")


def test_a_message_with_several_causes_gets_a_short_list(show):
    page = show(address="#?ort=1.8.0")
    page.get_by_role("searchbox").fill("Graph is not a DAG")
    causes = page.locator("#answer .causes > li")
    expect(causes.locator(".name")).to_have_text(
        ["resnet50_dag", "shared_weight_dag", "broken_graph_dag"]
    )
    expect(causes.locator(".when")).to_contain_text(["If "] * 3)
    expect(causes.locator(".cure")).to_contain_text(["Upgrade with", *["held on 1.8.0"] * 2])
    assert is_uncovered(causes.last.locator(".name"))
    # Where the picked release rules every cause out, the few words are still an error.
    page.get_by_label("My release").select_option(LATEST)
    page.get_by_role("searchbox").fill("implementation for ConvInteger(10)")
    expect(page.locator("#answer")).to_contain_text(f"do not show it on {LATEST}")


def test_a_match_that_the_run_lacks_is_named_without_a_link(show, tmp_path):
    page = show(measured(atlas(tmp_path), [result("alive", LATEST, "reproduced")]))
    page.get_by_role("searchbox").fill(DAG_LOG)
    expect(page.locator("#answer .matches")).to_contain_text("gone This case is not in this report")
    expect(page.locator("#answer .matches a")).to_have_count(0)
    expect(page.locator("#answer")).to_contain_text("from the recorded histories, and not from")


def test_a_pasted_log_survives_and_stays_out_of_the_address(show, small):
    page = show(small)
    page.get_by_role("searchbox").fill(DAG_LOG)
    page.get_by_label("Every scenario").check()
    page.reload()
    assert page.url.endswith("#?scenarios=1")
    page.locator("#answer .name").click()
    assert page.url.endswith("#gone/reported/1.11.1")
    page.reload()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value(DAG_LOG)
    expect_cases(page, "gone")


def test_search_filters_and_position_survive_a_reload_and_back(show):
    page = show(address="#?q=relu", width=390)
    page.get_by_role("searchbox").fill("")
    page.get_by_role("searchbox").press_sequentially("conv")
    page.get_by_label("Symptom").select_option("exception")
    there = page.locator("#atlas .case").nth(7).locator("a.mark").nth(20)
    there.evaluate("cell => cell.scrollIntoView({block: 'center', inline: 'center'})")
    assert is_uncovered(there)
    before, count = place(page), page.locator("#count").text_content()
    assert min(before) > 300
    page.reload()
    assert place(page) == before
    for go_back in (page.go_back, lambda: page.keyboard.press("Escape")):
        there.click()
        page.reload()
        go_back()
        expect(page.get_by_role("searchbox")).to_have_value("conv")
        expect(page.get_by_label("Symptom")).to_have_value("exception")
        expect(page.locator("#count")).to_have_text(count)
        expect(there).to_be_focused()
        assert place(page) == before
        assert page.url.endswith("#?q=conv&kind=exception")


def test_the_place_in_a_release_s_bugs_survives_too(show):
    page = show(address="#?ort=1.18.1")
    page.locator("summary").first.click()
    there = page.locator(".card .name").nth(8)
    there.scroll_into_view_if_needed()
    before = there.bounding_box()
    there.click()
    page.go_back()
    page.reload()
    expect(page.locator("details[open]")).to_have_count(1)
    assert there.bounding_box() == before


def test_the_page_works_without_storage(show, small):
    page = show(small)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.get_by_role("searchbox").fill("negatives")
    cell(page, "alive::reported on 1.12.0").click()
    page.reload()
    page.go_back()
    expect_cases(page, "alive")
