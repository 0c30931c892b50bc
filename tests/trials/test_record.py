from quantrepro.cases.history import read_history
from tests.support.small_cases import BROKEN, DAG, FIXED, write_case, write_dag


def verdicts(case):
    scenarios = read_history(case.with_suffix(".history.toml")).scenarios
    return {(s, c): entry.verdict for s, row in scenarios.items() for c, entry in row.items()}


def test_recording_runs_the_reported_release_too_and_then_run_passes(quantrepro, tmp_path):
    case = write_case(tmp_path, header=DAG)
    assert quantrepro("run", case, "--ort", FIXED).status == 1
    assert quantrepro("record", case, "--ort", FIXED).status == 0
    assert verdicts(case) == {("minimal", BROKEN): "reproduced", ("minimal", FIXED): "clean"}
    assert quantrepro("run", case).status == 0


def test_recording_corrects_what_it_runs_and_keeps_the_rest(quantrepro, tmp_path):
    case = write_dag(
        tmp_path, [("1.7.0", "unsupported"), (BROKEN, "reproduced"), (FIXED, "blocked")]
    )
    assert quantrepro("record", case, "--ort", FIXED).status == 0
    assert list(verdicts(case).values()) == ["unsupported", "reproduced", "clean"]


def test_a_symptom_missing_on_the_reported_release_cannot_be_blessed(quantrepro, tmp_path):
    case = write_case(tmp_path, name="dag", header=DAG.replace(BROKEN, FIXED))
    ran = quantrepro("record", case, "--ort", FIXED)
    assert ran.status == 1
    assert f"minimal must be `reproduced` on {FIXED}, and it is `clean`" in ran.out
    assert verdicts(case) == {}

    write_dag(tmp_path).write_text(DAG.replace(BROKEN, FIXED))  # nor by writing the history oneself
    ran = quantrepro("run", case, "--ort", FIXED)
    assert ran.status == 1
    assert "The case documents `reproduced`" in ran.out


def test_a_workaround_that_never_works_is_refused(quantrepro, tmp_path):
    case = write_case(tmp_path, "@case.workaround(first)\ndef workaround_no(trial):\n    explode()")
    ran = quantrepro("record", case, "--ort", FIXED)
    assert ran.status == 1
    assert "workaround_no is not `clean` on any release where first reproduces" in ran.out


def test_an_error_is_never_recorded(quantrepro, tmp_path):
    scenario = (
        "@case.scenario(matmul, symptom=BOOM, memory_gib=8)\ndef big(trial):\n    passes(trial)"
    )
    case = write_case(tmp_path, scenario)
    ran = quantrepro("record", case, "--ort", FIXED, QUANTREPRO_MEMORY_GIB=4)
    assert ran.status == 3
    assert "it needs 8 GiB of memory, and 4.0 GiB can be had here" in ran.out
    assert verdicts(case) == {("first", FIXED): "reproduced"}


def test_a_history_of_one_kind_of_cpu_holds_on_another(quantrepro, tmp_path):
    # No CPU has both x86's and Arm's features, so every machine is "another".
    options = 'symptom=BOOM, cpu={"avx2": True, "dotprod": True}'
    case = write_case(
        tmp_path, f"@case.scenario(matmul, {options})\ndef it(trial):\n    passes(trial)"
    )
    row = f'[{{ on = "{FIXED}", verdict = "reproduced" }}]'
    history = f'format = 1\nreleases = "{FIXED}"\n[scenarios]\nfirst = {row}\nit = {row}\n'
    (tmp_path / "mine.history.toml").write_text(history)
    ran = quantrepro("run", f"{case}::it")
    assert (ran.status, ran.verdicts) == (0, {("it", FIXED): "clean"})
    assert quantrepro("record", case, "--ort", FIXED).status == 0
    assert verdicts(case)["it", FIXED] == "reproduced"
