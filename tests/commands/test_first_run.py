"""`run --brief`, and what a run says and does where the machine has too little."""

import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from quantrepro.cases.catalog import select
from quantrepro.stacks.spec import parse_spec, parse_spec_on
from quantrepro.trials.brief import brief
from quantrepro.trials.result import read_results
from tests.support.local_index import pretend_to_be_on
from tests.support.made_up_histories import atlas, recorded_case
from tests.support.places import REPOSITORY
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case, write_dag
from tests.support.small_scripts import write_dag_model

README = (REPOSITORY / "README.md").read_text(encoding="utf-8")
FIRST = shlex.split(re.search(r"(?m)^python3 bootstrap.py quantrepro (run .*)", README)[1])
FOUNDING = [word for word in FIRST[1:] if not word.startswith("-")]
SPANS = {
    "xlmr_dynamic_axes": "and not fixed",
    "tf2onnx_dynamic_conv": "fixed in ORT 1.9.0",
    "resnet50_dag": "fixed in 1.13.1",
    "reducemin_warnings": "fixed in 1.12.0",
    "t5_over_2gb": "fixed in 1.12.0",
}


def results_in(folder):
    return read_results(folder / "quantrepro-report/results.jsonl")


def chosen(cases, ort="edges"):
    scenarios = {case: list(case.case.scenarios.values()) for case in cases}
    return [
        (t.module.name, t.scenario.name, t.base.column) for t in brief(scenarios, parse_spec(ort))
    ]


def test_the_readmes_first_command_shows_the_five_bugs(command, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTREPRO_MEMORY_GIB", "7")
    printed = command(*FIRST)
    _, *lines, _, path = printed.partition("All as recorded")[2].split("\n\n")
    report = (tmp_path / "quantrepro-report/report.md").read_text(encoding="utf-8")
    assert path.splitlines()[0].endswith("report.html")
    assert sorted(line.partition(":")[0] for line in lines) == sorted(SPANS)
    for line in lines:
        case = line.partition(":")[0]
        assert "\n" not in line
        assert all(words in line for words in ("Seen on", SPANS[case], "(this held on"))
        assert report.index(f"- `{case}`") < report.index("## Matrix")
        ran = {(r.scenario, r.column): r.verdict for r in results_in(tmp_path) if r.case == case}
        assert "reproduced" in ran.values()
        assert any(name.startswith("workaround_") for name, _ in ran)
        if "fixed in" in line:
            assert "clean" in {v for (_, on), v in ran.items() if SPANS[case].endswith(f" {on}")}


def test_the_first_command_takes_at_most_ten_stacks():
    trials = brief(select(FOUNDING).scenarios, parse_spec("edges"))
    assert len({stack for trial in trials for stack in trial.stacks}) <= 10


def test_a_brief_run_has_both_sides_of_a_fix_and_a_workaround_that_held(tmp_path):
    assert chosen(atlas(tmp_path)) == [
        ("gone", "reported", "1.11.1"),
        ("gone", "reported", "1.12.0"),
        ("gone", "workaround_uint8", "1.11.1"),
        ("alive", "reported", "1.12.0"),  # a stack that is needed anyway, where the cure holds
        ("alive", "reported", LATEST),
        ("alive", "workaround_uint8", "1.12.0"),
        ("hidden", "reported", "1.11.1"),  # being blocked is no fix
    ]


def test_a_brief_run_keeps_to_the_releases_given_and_drops_no_case(tmp_path):
    unrecorded = recorded_case(tmp_path, "unrecorded")
    assert chosen([unrecorded]) == [("unrecorded", "reported", "1.11.0")]
    trials = chosen([*atlas(tmp_path), unrecorded], FIXED)
    assert trials == [
        (name, "reported", FIXED) for name in ("gone", "alive", "hidden", "unrecorded")
    ]


def test_every_shipped_case_has_a_brief_run_that_shows_it():
    for module, scenarios in select().scenarios.items():
        trials = brief({module: scenarios}, parse_spec_on("edges", [module.runtime]))
        verdicts = [module.history.expected(t.scenario.name, t.base.column) for t in trials]
        assert "reproduced" in verdicts, module.name


HEAVY = """
@case.scenario(matmul, symptom=BOOM, {})
def heavy(trial):
    explode()
"""


@pytest.mark.parametrize(
    ("options", "reason"), [("memory_gib=4", "4 GiB of memory"), ("disk_gib=2", "more disk")]
)
def test_what_fits_runs_and_the_rest_is_named(command, tmp_path, monkeypatch, options, reason):
    case = write_case(tmp_path, HEAVY.format(options))
    command("record", case, f"--ort={FIXED}")
    monkeypatch.setenv("QUANTREPRO_MEMORY_GIB", "3")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**9))
    printed = command("run", case, f"--ort={FIXED}", status=3)
    assert {r.scenario: r.verdict for r in results_in(tmp_path)} == {
        "first": "reproduced",
        "heavy": "error",
    }
    assert re.search(rf"Not run: it needs {reason}.*\n  mine::heavy on {FIXED}\n", printed)
    assert printed.index("no room here for 1 of its trials") < printed.index("Running 1 trial\n")
    assert "1 did not run" in printed


def test_a_run_says_what_it_needs_before_it_starts(command, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "empty"))
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    monkeypatch.setenv("UV_OFFLINE", "1")
    printed = command("run", write_dag(tmp_path), f"--ort={LATEST}", status=3)
    outlook = re.search(r"download about (\S+) MB for 1 stack, and need about (\S+) MB", printed)
    assert 30 < float(outlook[1]) < float(outlook[2]) < 500
    assert outlook.start() < printed.index("Downloading")


def test_nothing_is_downloaded_for_which_the_disk_has_no_room(command, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**8))
    printed = command(*FIRST, status=3)
    assert "Downloading" not in printed
    assert "No trial ran" in printed
    assert all(f"  {case}::" in printed for case in FOUNDING)


def test_on_a_mac_the_old_releases_are_named_first_and_are_no_pass(command, tmp_path, monkeypatch):
    pretend_to_be_on(monkeypatch, "macOS arm64")
    monkeypatch.setenv("QUANTREPRO_CASES", str(tmp_path))
    write_dag(tmp_path, [(BROKEN, "reproduced"), (LATEST, "clean")])
    printed = command("run", f"--ort={BROKEN},{LATEST}", status=3)
    assert printed.index(f"wheels are missing for {BROKEN}") < printed.index("Running 1 trial\n")
    assert f"no wheel for this platform.\n  dag::minimal on {BROKEN}" in printed
    assert [r.verdict for r in results_in(tmp_path)] == ["unsupported", "clean"]


def test_a_long_triage_says_what_it_will_download(command, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTREPRO_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    model = write_dag_model(tmp_path)
    printed = command("triage", model, "--static", "--ort", ">=1.15", status=3)
    assert re.search(r"This will download about \S+ [MG]B, and need about \S+ GB", printed)


def test_a_brief_run_looks_past_releases_that_cannot_tell(tmp_path):
    spans = {"1.11.0": "reproduced", "1.11.1-1.12.0": "unsupported", "1.12.1-": "clean"}
    trials = chosen([recorded_case(tmp_path, "late", reported=spans)])
    assert trials == [("late", "reported", "1.11.0"), ("late", "reported", "1.12.1")]
