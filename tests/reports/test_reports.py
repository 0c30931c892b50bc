"""The Markdown report says what the verdicts establish, and no more."""

import tracemalloc
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from quantrepro.core.cpu import Cpu
from quantrepro.core.text import plain
from quantrepro.reports import answers, escaping
from quantrepro.reports.contents import Row, measured, recorded, recorded_section
from quantrepro.reports.markdown_report import markdown_report as markdown
from quantrepro.reports.writing import write_pages
from quantrepro.stacks.declared import releases
from tests.support.made_up_histories import (
    ESCAPES,
    HOSTILE,
    LATEST,
    atlas,
    between,
    entries,
    recorded_case,
    result,
)

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
BROKEN = {"1.11.0-1.11.1": "reproduced"}


@pytest.mark.parametrize(
    ("spans", "fixed"),
    [
        ({**BROKEN, "1.12.0-": "clean"}, "1.12.0"),
        (
            {**BROKEN, "1.12.0": "clean"},
            f"1.12.0 (later releases not run: {len(between('1.12.1'))})",
        ),
        ({**BROKEN, "1.13.1-": "clean"}, "after 1.11.1 and by 1.13.1; in between: not run"),
        (
            {**BROKEN, "1.12.0-1.12.1": "blocked", "1.13.1-": "clean"},
            "after 1.11.1 and by 1.13.1; in between: blocked",
        ),
        ({**BROKEN, "1.12.0-": "unsupported"}, "unknown: later releases are unsupported"),
        ({**BROKEN, "1.12.0": "error"}, "unknown: later releases are error or not run"),
        ({**BROKEN, "1.12.0": "clean", "1.12.1-": "reproduced"}, "not fixed"),
        ({**BROKEN, "1.12.0": "clean", "1.12.1": "reproduced", "1.13.1-": "clean"}, "1.13.1"),
        ({"1.5.1-": "clean"}, "not seen on the releases run"),
        ({"lpot": "reproduced"}, "unknown: not run on a release"),
    ],
)
def test_a_fix_is_named_only_where_it_is_established(spans, fixed):
    assert answers.first_fixed(Row("reported", None, entries(spans)), releases()) == fixed


def test_a_span_says_how_much_of_it_was_run():
    spans = {"1.8.0": "reproduced", "1.11.0": "reproduced", "1.12.0": "clean"}
    row = Row("reported", None, entries({**spans, "1.14.0-1.14.1": "reproduced"}))
    assert answers.shows_on(row, releases()) == "1.8.0–1.11.0 (2 of 5 run), 1.14.0–1.14.1"


def test_a_workaround_holds_only_where_its_bug_reproduces(tmp_path):
    gone, alive, _ = map(recorded_section, atlas(tmp_path))
    assert answers.held(gone, gone.workarounds[0], releases()) == "held on 1.11.0–1.11.1"
    assert (
        answers.held(alive, alive.workarounds[0], releases())
        == f"held on 1.12.0–1.12.1; did not help on 1.13.1–{LATEST}"
    )


def test_clean_on_another_kind_of_cpu_is_no_fix(tmp_path):
    module = recorded_case(tmp_path, "sums", options='cpu={"vnni": False}')
    results = [result("sums", "1.11.0", "reproduced")]
    results += [result("sums", r, "clean", cpu=Cpu("New", ("vnni",))) for r in between("1.11.1")]
    summary = next(
        line for line in markdown(measured([module], results)).split("\n") if "[sums]" in line
    )
    assert summary.endswith(
        "| clean on another kind of CPU | 1.11.0, only on a CPU without vnni"
        " | unknown: later releases are run on another kind of CPU |"
    )


def test_the_summary_names_a_scenario_that_outlives_the_reported_one(tmp_path):
    spans = {"reported": {**BROKEN, "1.12.0-": "unsupported"}, "minimal": {"1.5.1-": "reproduced"}}
    text = markdown(recorded([recorded_case(tmp_path, "drift", **spans)]))
    assert "| unsupported, but reproduced by minimal |" in text
    assert "This shows recorded results" in text


def test_a_measured_report_has_every_answer_and_borrows_none_from_the_history(tmp_path):
    results = [
        result("gone", "1.11.0", "reproduced", detail="AssertionError: the very words"),
        result("gone", "1.11.0", "clean", "workaround_uint8"),
    ]
    written = write_pages(tmp_path / "out", measured(atlas(tmp_path), results))
    assert [path.name for path in written if path.is_file()] == ["report.md", "report.html"]
    text = written[0].read_text(encoding="utf-8")
    for expected in [
        "This shows measured results: 2 trials, all as recorded.",
        "| `reported` | not run | 1.11.0 | unknown: later releases are not run |",
        "<https://example.com/1>",
        "Cause: It fails.",
        "| Said: It fails. | Not so. |",
        "| held on 1.11.0 |",
        "AssertionError: the very words",
        "Python 3.8, onnx 1.2.3, onnxruntime 1.11.0, sympy 4.5",
        "Some CPU (avx2)",
        f"quantrepro run {tmp_path / 'gone.py'} --ort all",
    ]:
        assert expected in text
    assert "1.12.0" not in text
    assert "## alive" not in text


def test_a_run_that_finished_nothing_still_gets_a_report(tmp_path):
    written = write_pages(tmp_path, measured(atlas(tmp_path), []))
    assert "0 trials" in written[0].read_text(encoding="utf-8")


def test_text_stays_text_in_markdown(tmp_path):
    text = f"{HOSTILE} {ESCAPES}"
    module = recorded_case(tmp_path, "nasty", text=text, url="javascript:alert(3)")
    said = {"detail": text, "traceback": f"```\n{text}\n# heading", "stderr": text}
    report = measured([module], [result("nasty", "1.11.0", "reproduced", status="differs", **said)])
    source = markdown(report)
    html = RENDERER.render(source)
    assert "\x1b" not in source
    for markup in ("<script", "<img", "<em>", 'href="e"', 'href="javascript', "<h1>heading"):
        assert markup not in html
    shown = escape(plain(text), quote=False)
    for place in (f"<td>{shown}</td>", f"<p>Cause: {shown}</p>", f"<td>Said: {shown}</td>"):
        assert place in html


@given(st.text("ab1 _*`|\\<>[]()!&;#~-+=.:\n", max_size=30))
def test_any_text_renders_as_itself(raw):
    line = escape(" ".join(raw.split()), quote=False)
    assert RENDERER.render(escaping.text(raw)) == (f"<p>{line}</p>\n" if line else "")
    cells = [escaping.text(raw), escaping.code(raw)]
    code = f"<code>{line}</code>" if line else ""
    assert f"<td>{line}</td>\n<td>{code}</td>" in RENDERER.render(escaping.table("ab", [cells]))
    assert [token.type for token in RENDERER.parse(escaping.block(raw))] == ["fence"]


@pytest.mark.thorough
def test_five_thousand_noisy_trials_fit_in_little_memory(tmp_path):
    flood = "a warning\n" * 3000
    results = [
        result(f"case_{n}", release, "reproduced", stderr=flood, traceback=f"{n} {release} " * 300)
        for n in range(100)
        for release in releases()[:50]
    ]
    tracemalloc.start()
    try:
        _, page = write_pages(tmp_path, measured([], results))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert b"99 1.11.0" in page.read_bytes()
    assert peak < 80 * 2**20


def test_the_summary_adds_a_fix_that_another_scenario_establishes(tmp_path):
    reported = {**BROKEN, "1.12.0-": "blocked"}
    minimal = {**BROKEN, "1.12.0-": "clean"}
    text = markdown(recorded([recorded_case(tmp_path, "dag", reported=reported, minimal=minimal)]))
    assert "| blocked (minimal: clean) |" in text
    assert "| unknown: later releases are blocked (minimal: 1.12.0) |" in text


def test_a_workaround_is_credited_with_avoiding_a_blocker(tmp_path):
    spans = {"reported": {**BROKEN, "1.12.0": "blocked"}, "workaround_uint8": {"1.5.1-": "clean"}}
    text = markdown(recorded([recorded_case(tmp_path, "dag", **spans)]))
    assert "| held on 1.11.0–1.11.1; avoided what blocks it on 1.12.0 |" in text
