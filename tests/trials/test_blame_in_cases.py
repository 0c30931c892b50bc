"""A case's verdict names the right cause, and what went wrong around it is said."""

import subprocess
import sys

import pytest

from quantrepro.cases.history import read_history
from quantrepro.judge.flaws import AGAINST_FLOAT
from tests.support.buggy_models import save_attention
from tests.support.small_cases import BROKEN, DAG, FIXED, HEADER, LATEST, write_case, write_dag
from tests.support.small_scripts import triage, write_script

PLUGIN = "-pquantrepro.pytest_plugin"


def write_history(folder, **scenarios):
    rows = "".join(f'{name} = [{{ on = "{FIXED}", {span} }}]\n' for name, span in scenarios.items())
    (folder / "mine.history.toml").write_text(
        f'format = 1\nreleases = "{FIXED}"\n[scenarios]\n{rows}'
    )


def scenario(body, options="symptom=BOOM"):
    return f"@case.scenario(matmul, {options})\ndef it(trial):\n    {body}\n"


@pytest.mark.parametrize(
    ("symptom", "body"),
    [
        ("Crashes()", "os.kill(os.getpid(), signal.SIGSEGV)"),
        (
            f"WrongNumbers({AGAINST_FLOAT!r})",
            f"trial.assert_equal(1, 2, symptom=WrongNumbers({AGAINST_FLOAT!r}))",
        ),
        ("Raises('KeyError', '...')", "raise KeyError('x')"),
    ],
)
def test_a_vague_symptom_explains_failures_only_in_its_own_case(
    quantrepro, tmp_path, symptom, body
):
    vague = write_case(tmp_path, f"VAGUE = {symptom}\n{scenario(body)}", name="vague")
    ran = quantrepro(
        "run", f"{write_case(tmp_path, scenario(body))}::it", f"{vague}::it", "--ort", FIXED
    )
    assert {r["case"]: r["verdict"] for r in ran.results} == {
        "mine": "unexplained",
        "vague": "blocked",
    }


def test_triage_does_not_know_wrong_numbers_by_a_vague_case(quantrepro, tmp_path):
    write_case(tmp_path, f"VAGUE = WrongNumbers({AGAINST_FLOAT!r})")
    _, _, lines = triage(
        quantrepro, *save_attention(tmp_path / "a.onnx"), "--spans-only", "--cases=."
    )
    assert (lines[BROKEN]["verdict"], lines[BROKEN]["known"]) == ("reproduced", [])
    log = write_script(tmp_path, f"Mismatch: {lines[BROKEN]['detail']}", "log.txt")
    assert quantrepro("triage", log, "--cases=.").out.startswith("Not known")


def test_a_control_that_fails_is_told_of_and_never_recorded(quantrepro, python, tmp_path):
    slip = "def slip(trial):\n    trial.quantise_dynamic()\n"
    case = write_case(tmp_path, slip + scenario("explode()", "symptom=BOOM, control=slip"))
    ran = quantrepro("record", case, "--ort", FIXED)
    assert (ran.status, "the control of it passes on no release tried" in ran.out) == (1, True)
    assert not (tmp_path / "mine.history.toml").exists()

    write_history(tmp_path, it='verdict = "reproduced"')
    ran = quantrepro("run", f"{case}::it", "--ort", FIXED)
    assert "quantise_dynamic" in ran.results[0]["control"]
    reports = [path.read_text("utf-8") for path in tmp_path.glob("quantrepro-report/report.*")]
    tested = python("pytest", PLUGIN, case, "-kit", f"--ort={FIXED}")
    for text in (ran.out, *reports, tested.out):
        assert "its control failed: AttributeError" in text


def test_a_control_that_passes_on_another_release_is_recorded(quantrepro, tmp_path):
    newer = "def newer(trial):\n    assert sys.version_info > (3, 9)\n    passes(trial)\n"
    case = write_case(tmp_path, newer + scenario("explode()", "symptom=BOOM, control=newer"))
    assert quantrepro("record", case, "--ort", FIXED).status == 0


def test_another_blocker_than_the_recorded_one_is_a_difference(quantrepro, tmp_path):
    texts = {"OLD": "old", "NEW": "new", "ALSO": "ne"}
    symptoms = "".join(f"{name} = Raises('KeyError', {text!r})\n" for name, text in texts.items())
    case = write_case(tmp_path, symptoms + scenario("raise KeyError('new')"))
    target = f"{case}::it"
    write_history(tmp_path, it='verdict = "blocked", symptom = "mine.OLD"')
    ran = quantrepro("run", target, "--ort", FIXED)
    assert (ran.status, "The history has mine.OLD here, but it is mine.NEW" in ran.out) == (1, True)
    write_history(tmp_path, it='verdict = "blocked", symptom = "mine.ALSO"')  # which fits too
    assert quantrepro("run", target, "--ort", FIXED).status == 0


def test_another_form_of_the_symptom_passes_with_a_remark(quantrepro, tmp_path):
    case = write_case(
        tmp_path, "OLD = Raises('KeyError', 'old')\n" + scenario("explode()", "symptom=OLD | BOOM")
    )
    write_history(tmp_path, it='verdict = "reproduced", symptom = "mine.OLD"')
    ran = quantrepro("run", f"{case}::it", "--ort", FIXED)
    assert (ran.status, "The history has mine.OLD here, but it is mine.BOOM" in ran.out) == (
        0,
        True,
    )


def test_a_history_with_a_misspelt_scenario_is_refused_by_name(command, tmp_path):
    write_case(tmp_path)
    write_history(tmp_path, frist='verdict = "reproduced"')
    assert "'frist', which is no scenario" in command("list", "--cases=.", status=2)


def test_the_verdicts_of_a_scenario_that_has_gone_are_named_and_kept(command, tmp_path):
    case = write_case(tmp_path)
    write_history(tmp_path, first='verdict = "reproduced"', older='verdict = "clean"')
    for arguments in (["list", "--cases=."], ["record", case, "--ort", LATEST]):
        assert "verdicts for 'older', which is no scenario" in command(*arguments)
    assert set(read_history(tmp_path / "mine.history.toml").scenarios) == {"first", "older"}


def test_a_case_needs_no_report_and_no_release(command, tmp_path):
    case = write_case(tmp_path, header=HEADER.replace(f'"{FIXED}"', "None"))
    command("record", case, "--ort", LATEST)
    for arguments in (["run", case], ["list", "--cases=."], ["export", case]):
        command(*arguments)
    assert "Found, with no report." in (tmp_path / "quantrepro-report/report.md").read_text("utf-8")
    write_case(tmp_path, header=HEADER.replace(f'"{FIXED}"', "1.13"))
    assert "`reported_on` takes a string or None, not 1.13" in command("run", case, status=2)


@pytest.mark.parametrize(("name", "newline"), [("dag.PY", "\n"), ("dag.py", "\r")])
def test_a_case_is_found_however_it_was_saved(command, python, tmp_path, name, newline):
    (tmp_path / name).write_text(DAG, newline=newline)
    command("record", ".", "--ort", BROKEN)
    command("run", "dag", "--cases=.")
    command("export", "dag", "--cases=.", "--out=.export")
    assert "1 passed" in python("pytest", PLUGIN, ".").out


def test_a_case_in_utf_16_is_named_with_the_cause(command, tmp_path):
    (tmp_path / "dag.py").write_text(DAG, encoding="utf-16")
    assert "it is not UTF-8" in command("run", ".", status=2)


def test_a_broken_neighbour_leaves_an_unknown_failure_without_a_verdict(quantrepro, tmp_path):
    write_case(tmp_path, "GONE = Raises('KeyError', 'gone')\nimport nowhere", name="neighbour")
    case = write_case(tmp_path, scenario("raise KeyError('gone')"))
    ran = quantrepro("record", case, "--ort", FIXED)
    assert (ran.status, "The case neighbour does not import" in ran.out) == (3, True)
    assert set(read_history(tmp_path / "mine.history.toml").scenarios) == {"first"}


@pytest.mark.parametrize(
    ("symptom", "verdict"),
    [("BOOM", "error"), ("Raises('RuntimeError', 'bad_alloc')", "reproduced")],
)
def test_a_failed_allocation_is_a_symptom_only_where_one_names_it(
    quantrepro, tmp_path, symptom, verdict
):
    case = write_case(
        tmp_path, scenario("raise RuntimeError('std::bad_alloc')", f"symptom={symptom}")
    )
    assert quantrepro("run", f"{case}::it", "--ort", FIXED).results[0]["verdict"] == verdict


SLOW_TO_WRITE = """
import sys, time
from quantrepro.commands import run_command
from quantrepro.trials import recording

write = recording.write_history
recording.write_history = lambda *arguments: (time.sleep(3), write(*arguments))
sys.exit(run_command(sys.argv[1:]))
"""


@pytest.mark.slow
def test_two_records_at_once_keep_each_others_entries(tmp_path):
    case = write_dag(tmp_path, [(BROKEN, "reproduced")])
    command = [sys.executable, "-c", SLOW_TO_WRITE, "record", case, "--ort"]
    runs = [subprocess.Popen([*command, release], cwd=tmp_path) for release in (FIXED, LATEST)]
    assert [run.wait(600) for run in runs] == [0, 0]
    assert set(read_history(tmp_path / "dag.history.toml").scenarios["minimal"]) == {
        BROKEN,
        FIXED,
        LATEST,
    }
