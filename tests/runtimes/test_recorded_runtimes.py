"""What is answered from the runtimes' histories: logs, `list`, `diff` and the page."""

import pytest
from playwright.sync_api import expect

from benchmark.pasting import disagreements, opened_page
from quantrepro.cases.catalog import OPERATORS, select
from quantrepro.cases.module import load_case
from quantrepro.inputs.issue import Issue
from quantrepro.inputs.log import parse_log
from quantrepro.known.symptoms import load_known
from quantrepro.known.text_answer import read_report, text_answer
from quantrepro.reports.contents import recorded_everywhere
from quantrepro.reports.page import page as page_of
from quantrepro.stacks.runtimes import all_runtimes, releases_of
from quantrepro.trials.plan import reaches_a_runtime
from tests.support.small_cases import needs

pytest_plugins = ["tests.support.page_fixtures"]

RANK = 'Error: [WebGPU] Kernel "[DequantizeLinear] b" failed. Error: scale and zero-point inputs must have the same rank.'  # noqa: E501
NO_KERNEL = "Can't create a session. ERROR_CODE: 9, ERROR_MESSAGE: Could not find an implementation for ConvInteger(10) node with name 'c'"  # noqa: E501
CONSOLES = {
    f"app.js:8 Uncaught (in promise) {RANK}\n    at run (ort.min.js:7:1)": "web_scale_rank",
    f'An error occurred during model execution: "{RANK}".': "web_scale_rank",
    f"Uncaught Error: {NO_KERNEL}\n    at t (ort.wasm.js:9:3)": "convinteger_not_implemented",
    f"Uncaught (in promise) Error: {NO_KERNEL}\nt@ort.wasm.js:9:3": "convinteger_not_implemented",
    "index.html:1 Uncaught (in promise) 8441856": "web_bare_number",
    'An error occurred during model execution: "255951048".': "web_bare_number",
    "Uncaught TypeError: Unsupported tensor type: float16.": "web_float16_inputs",
}


def answer_to(text):
    report = read_report(Issue(text, parse_log(text)), load_known(None)[0], None, "")
    return report, text_answer(report)


@pytest.mark.parametrize(("text", "case"), CONSOLES.items())
def test_an_error_from_a_console_is_recognised(text, case):
    report, _ = answer_to(text)
    assert [report.good[0].known.module.name, report.is_sure(report.good[0])] == [case, True]


def test_a_console_gets_the_webs_releases_and_npms_command():
    _, answer = answer_to(
        "Uncaught Error: In the case of dequantizing int32 there is no zero point."
    )
    assert "chromium 1." in answer.sentences[1]
    refusal = "ERROR_CODE: 1, ERROR_MESSAGE: 'bits' must be 4 or 8."
    _, answer = answer_to(f"Uncaught Error: Can't create a session. {refusal}")
    assert "npm install onnxruntime-web@^1.27.0" in answer.step.sentence


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("Uncaught Error: failed to call OrtRun(). error code = 1.", "--on cpu,wasm,chromium"),
        ("Illegal instruction (core dumped)", "--on arm64:cortex-a72"),
    ],
)
def test_an_unknown_error_leads_to_its_runtime(text, command):
    report, answer = answer_to(text)
    assert (report.good, command in answer.step.code) == ([], True)


@pytest.mark.slow
@needs("chromium")
def test_the_page_reads_a_console_as_triage_does():
    with opened_page() as page:
        assert not list(disagreements(page, list(CONSOLES), load_known(None)[0]))


def test_what_loads_a_model_is_recorded_on_each_runtimes_latest_release_and_all_of_wasms():
    for module in select().cases:
        for name, scenario in module.case.scenarios.items():
            if module.case.can_show_on("cpu") and reaches_a_runtime(module, scenario):
                assert set(module.on("wasm").history.scenarios[name]) == set(releases_of("wasm"))
                for runtime in all_runtimes()[1:]:
                    assert releases_of(runtime)[-1] in module.on(runtime).history.scenarios[name]


def test_the_survey_has_every_operator_on_every_runtime():
    survey = load_case(OPERATORS)
    for runtime in all_runtimes():
        entries = survey.on(runtime).history.scenarios
        assert all(releases_of(runtime)[-1] in entries[name] for name in survey.case.scenarios)


def test_list_and_diff_go_by_a_runtimes_own_history(command):
    assert "web_dequantize_garbage" in command("list", "--on=chromium", "--ort=latest")
    assert "web_dequantize_garbage" not in command("list")
    said = command("diff", "1.20.1", "latest", "--on=arm64:cortex-a72")
    assert (
        said.index("arm_lowest_int8") < said.index("Arrive") < said.index("arm_nbits_float16_crash")
    )
    assert "has no history" in command("list", "--on=provider:CUDA", status=2)


@pytest.mark.parametrize("verb", ["export", "why"])
def test_a_command_of_the_cpu_refuses_another_runtimes_case(command, verb):
    assert "--on chromium" in " ".join(command(verb, "web_scale_rank", status=2).split())


@pytest.fixture(scope="module")
def everywhere(tmp_path_factory):
    cases = select(
        ["web_dequantize_garbage", "convinteger_not_implemented", "arm_import_crash"]
    ).cases
    path = tmp_path_factory.mktemp("everywhere") / "report.html"
    path.write_bytes(b"".join(page_of(recorded_everywhere(cases))))
    return path


@needs("chromium")
def test_the_page_picks_a_runtime_and_its_links_keep_it(show, everywhere):
    page = show(everywhere)
    assert page.locator("#atlas .case").count() == 1
    page.select_option("#runtime", "chromium")
    page.get_by_role("link", name="web_dequantize_garbage", exact=True).click()
    assert page.url.endswith("#web_dequantize_garbage?on=chromium")
    page.locator("a.mark.reproduced").last.click()
    assert "--on chromium --ort 1.31.1" in page.inner_text("#trial")
    for _ in range(3):
        page.go_back()
    expect(page.locator("#runtime")).to_have_value("cpu")


@needs("chromium")
def test_each_cell_of_the_table_leads_to_its_evidence(show, everywhere):
    page = show(everywhere)
    page.get_by_role("link", name="Can I use it there?").click()
    states = set(page.locator(".support a.mark").all_inner_texts())
    assert {"works", "falls back", "fails", "wrong"} <= states
    page.get_by_label("DequantizeLinear of uint8 on chromium 1.31.1: wrong").click()
    assert "run operators::dequantize_uint8 --on chromium --ort 1.31.1" in page.inner_text("#trial")
    assert "software adapter" in page.inner_text("#trial")
    page = show(everywhere, "#operators/wasm/nbits_2/1.22.0", width=380)
    assert "fails" in page.inner_text("#trial h3")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
