"""The harness can fail: each way of being wrong gives its verdict and exit status."""

import json

import pytest

from tests.support.local_index import repack
from tests.support.small_cases import BROKEN, DAG, FIXED, LATEST, needs, write_case, write_dag


def test_a_right_history_passes(quantrepro, tmp_path):
    ran = quantrepro("run", write_dag(tmp_path), "--json", "lines.jsonl")
    assert ran.status == 0, ran.out
    assert ran.verdicts == {("minimal", BROKEN): "reproduced", ("minimal", FIXED): "clean"}
    lines = [json.loads(line) for line in (tmp_path / "lines.jsonl").read_text().splitlines()]
    bug = next(line for line in lines if line["ort"] == BROKEN)
    assert (bug["case"], bug["stack"], bug["expected"]) == ("dag", "ort-1.11.0", "reproduced")
    assert bug["packages"]["onnxruntime"] == BROKEN
    assert "topological_sort" in bug["traceback"]
    assert bug["seconds"] > 0
    assert bug["peak_bytes"] > 10_000_000
    assert (tmp_path / "quantrepro-report/report.md").read_text().count("dag")


def test_a_bug_that_has_gone_fails_and_says_how_to_record_it(quantrepro, tmp_path):
    ran = quantrepro("run", write_dag(tmp_path, [(BROKEN, "reproduced")]), "--ort", FIXED)
    assert ran.status == 1
    assert "Good news" in ran.out
    assert f"quantrepro record {tmp_path}/dag.py::minimal --ort {FIXED}" in ran.out


def test_a_bug_that_the_history_denies_fails(quantrepro, tmp_path):
    case = write_dag(tmp_path, [(BROKEN, "reproduced"), ("1.12.0", "clean")])
    ran = quantrepro("run", case, "--ort", "1.12.0")
    assert ran.status == 1
    assert "expected: clean\n  observed: reproduced" in ran.out


@pytest.mark.parametrize(
    ("scenario", "verdict", "detail"),
    [
        pytest.param(
            """
            def control(trial):
                raise KeyError("broken")

            @case.scenario(matmul, symptom=BOOM, control=control)
            def it(trial):
                passes(trial)
            """,
            "unexplained",
            "in the control: KeyError",
            id="a failing control",
        ),
        pytest.param(
            """
            @case.scenario(matmul, symptom=BOOM, control=matmul)
            def it(trial):
                explode()
            """,
            "blocked",
            "in the control: RuntimeError: boom",
            id="a control that shows the symptom too",
        ),
        pytest.param(
            """
            @case.scenario(matmul, symptom=BOOM)
            def it(trial):
                trial.assert_close(trial.quantize_dynamic(op_types_to_quantize=["Conv"]), X)
            """,
            "unexplained",
            "without quantizing any operator",
            id="a quantizer that quantizes nothing",
        ),
        pytest.param(
            """
            @case.scenario(matmul, symptom=BOOM)
            def it(trial):
                trial.quantize_dynamic()
                trial.assert_close(trial.model, X)
            """,
            "unexplained",
            "no quantized model was run",
            id="a comparison of the float model with itself",
        ),
        pytest.param(
            """
            @case.scenario(matmul, symptom=BOOM)
            def it(trial):
                raise RuntimeError("boom")
            """,
            "unexplained",
            "boom (in it)",
            id="the right text from the wrong function",
        ),
        pytest.param(
            """
            @case.scenario(matmul, symptom=BOOM)
            def it(trial):
                trial.quantize_qat()
            """,
            "unsupported",
            "no quantize_qat",
            id="a function that the history says is there",
        ),
    ],
)
def test_what_is_not_clean_fails_a_clean_history(quantrepro, tmp_path, scenario, verdict, detail):
    history = (
        f'format = 1\nreleases = "{FIXED}"\n[scenarios]\nit = [{{on="{FIXED}", verdict="clean"}}]'
    )
    (tmp_path / "mine.history.toml").write_text(history)
    ran = quantrepro("run", f"{write_case(tmp_path, scenario)}::it", "--ort", FIXED)
    [result] = ran.results
    assert (ran.status, result["verdict"], result["expected"]) == (1, verdict, "clean")
    assert detail in result["detail"]


def test_another_cases_symptom_blocks(quantrepro, tmp_path):
    write_case(tmp_path, name="neighbour")
    body = "def explode():\n    raise RuntimeError('boom')\n"
    scenario = "@case.scenario(concat_relu, symptom=NOT_A_DAG)\ndef it(trial):\n    explode()"
    case = write_case(tmp_path, body + scenario, header=DAG)
    [result] = quantrepro("run", f"{case}::it", "--ort", FIXED).results
    assert (result["verdict"], result["symptom"]) == ("blocked", "neighbour.BOOM")


def test_a_wheel_is_gated_against_the_newest_history(quantrepro, engine, tmp_path):
    case = write_dag(tmp_path)
    good = quantrepro("run", case, "--ort", repack(engine, tmp_path / "a b", lambda source: source))
    assert (good.status, [r["verdict"] for r in good.results]) == (0, ["clean"]), good.out

    start = b"def topological_sort(self):\n"
    bug = start + b'        assert False, "Graph is not a DAG"\n'
    wheel = repack(engine, tmp_path / "bad", lambda source: source.replace(start, bug))
    bad = quantrepro("run", case, "--ort", wheel)
    [result] = bad.results
    assert (bad.status, result["verdict"], result["expected"]) == (1, "reproduced", "clean")
    assert str(wheel) in result["rerun"]
    assert quantrepro("record", case, "--ort", wheel).status == 2


def test_repeat_exposes_an_unstable_verdict(quantrepro, tmp_path):
    scenario = f"""
    @case.scenario(matmul, symptom=BOOM)
    def it(trial):
        with open({str(tmp_path / "count")!r}, "a") as count:
            count.write("x")
            explode() if count.tell() == 2 else passes(trial)
    """
    case = write_case(tmp_path, scenario)
    ran = quantrepro("run", f"{case}::it", "--ort", FIXED, "--repeat", 3)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (1, "unexplained")
    assert result["repeats"] == ["clean", "reproduced", "clean"]

    (tmp_path / "count").unlink()
    assert quantrepro("record", case, "--ort", FIXED, "--repeat", 2).status == 1
    assert "\nit = " not in (tmp_path / "mine.history.toml").read_text()


def test_no_trial_is_skipped_for_a_stored_result(quantrepro, tmp_path):
    scenario = f"""
    @case.scenario(matmul, symptom=BOOM)
    def it(trial):
        open({str(tmp_path / "count")!r}, "a").write("x")
        passes(trial)
    """
    case = write_case(tmp_path, scenario)
    for command in ("record", "run", "run"):
        assert quantrepro(command, case, "--ort", FIXED).status == 0
    assert (tmp_path / "count").read_text() == "xxx"


def test_forks_and_fresh_processes_give_the_same_verdicts(quantrepro):
    selection = ["resnet50_dag", "reducemin_warnings", "--quick", "--ort", f"{BROKEN},{LATEST}"]

    def outcomes(*more):
        results = quantrepro("run", *selection, *more).results
        return {(r["case"], r["scenario"], r["ort"]): (r["verdict"], r["symptom"]) for r in results}

    forked = outcomes()
    assert {"clean", "reproduced"} <= {verdict for verdict, _ in forked.values()}
    assert outcomes("--no-fork") == forked


@needs("qemu-x86_64-static")
def test_an_emulated_cpu_is_the_one_recorded(quantrepro, tmp_path):
    case = write_dag(tmp_path)
    emulator = "qemu-x86_64-static -cpu Nehalem"
    ran = quantrepro("run", case, "--ort", FIXED, QUANTREPRO_EMULATOR=emulator)
    assert ran.status == 0, ran.out
    assert ran.results[0]["cpu"] == {"name": emulator, "features": []}
