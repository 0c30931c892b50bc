"""Nothing reads our own sentences: with all of them reworded, every verdict and merge stays."""

import json
import shutil

import pytest

from tests.support.buggy_models import save_dag, save_split_shape
from tests.support.places import SAMPLES, STORED
from tests.support.rewording import reworded_copy
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import DYNAMIC, STATIC

NOT_SENTENCES = (
    *("generate/", "reduce/script.py", "hunt/graphs/", "hunt/plans.py", "hunt/recipes.py"),
    *(
        "hunt/sweep.py",
        "hunt/graph_outcomes.py:_NOTHING_TO_CALIBRATE",
        "engine/crashes.py:_REPORTED",
    ),
    *("inputs/log.py:TRACEBACK_START", "known/first_aid.py:REPORT_SIGNS"),
)
"""They are source code, quote ORT or Python, or are the keys of a table."""
CASES = ["gemm_beta_lost", "excluded_gemm_quantized", "averaging_constant_ignored", "resnet50_dag"]


@pytest.fixture
def reworded(tmp_path):
    """The variables under which the command has other words."""
    assert reworded_copy(tmp_path / "reworded", NOT_SENTENCES) > 800
    return {"PYTHONPATH": tmp_path / "reworded"}


@pytest.fixture
def both(python, reworded, tmp_path):
    """Run a command as it is and reworded, and compare the status and these fields of its lines."""

    def run(*arguments, fields, out=False):
        for name, variables in {"plain": {}, "other": reworded}.items():
            (lines := tmp_path / f"{name}.jsonl").unlink(missing_ok=True)
            folder = [f"--out={name}"] * out
            ran = python("quantrepro", *arguments, *folder, "--json", lines, **variables)
            assert ran.status in (0, 1, 3), ran.err
            rows = map(json.loads, lines.read_text("utf-8").splitlines())
            yield (
                ran.status,
                sorted(repr([row[field] for field in fields]) for row in rows),
                ran.out,
            )

    def agree(*arguments, **how):
        plain, other = run(*arguments, **how)
        assert plain[1]
        assert plain[:2] == other[:2]
        assert plain[2] != other[2]

    return agree


TRIAGE = ["ort", "verdict", "failure", "known"]
FINDING = ["name", "kind", "known", "trigger", "graphs"]


def test_a_model_keeps_its_verdict_its_case_and_its_remedies(both):
    both("triage", SAMPLES / "detector.onnx", *STATIC, "--ort=latest", fields=[*TRIAGE, "diverges"])


@pytest.mark.thorough
def test_models_and_logs_keep_their_verdicts(both, tmp_path):
    dag = save_dag(tmp_path / "dag.onnx")
    for arguments in [
        [dag, "--static", f"--ort={BROKEN},{FIXED}"],
        [SAMPLES / "gemm_beta.onnx", *STATIC, "--ort=latest", "--save=saved.onnx"],
        [SAMPLES / "tied_embedding.onnx", *DYNAMIC, "--ort=latest"],
        [SAMPLES / "matmul.onnx", "--static", "--ort=latest", "--memory=0.001"],
        [SAMPLES / "loop_seq_x1.4.onnx", "--reference", SAMPLES / "loop_seq.onnx", "--ort=latest"],
        [SAMPLES / "logs/utf16_russian.txt"],
    ]:
        both("triage", *arguments, fields=TRIAGE)


@pytest.mark.thorough
def test_cases_keep_their_verdicts(both):
    fields = ["case", "scenario", "stack", "verdict", "symptom", "status"]
    both("run", *CASES, "--quick", f"--ort={BROKEN},{LATEST}", fields=fields, out=True)


@pytest.mark.thorough
def test_a_hunt_keeps_its_findings_and_their_merges(both, tmp_path):
    both("hunt", "--graphs=150", "--seed=2", fields=FINDING, out=True)
    for name, copy in {"plain": "first", "other": "second"}.items():
        shutil.move(tmp_path / name, tmp_path / copy)
    both("hunt", "--merge", "first", "second", STORED / "hunt", fields=FINDING, out=True)


@pytest.mark.thorough
def test_a_gate_keeps_the_names_of_what_its_candidate_lacks(both, tmp_path):
    gate = ["hunt", "--ort=1.20.1", f"--baseline={LATEST}", "--graphs=40"]
    both(*gate, fields=[*FINDING, "new"], out=True)
    assert "exception-this-release-" in (tmp_path / "other.jsonl").read_text("utf-8")


@pytest.mark.thorough
def test_a_new_case_is_given_something_to_quantize_all_the_same(python, reworded, tmp_path):
    save_split_shape(tmp_path / "split.onnx")
    for arguments in [
        ["reduce", "split.onnx", "--static", "--ort=1.7.0", "-o", "small.onnx"],
        ["new", "split", "--from=small.onnx", f"--ort=1.7.0,{FIXED}"],
    ]:
        ran = python("quantrepro", *arguments, **reworded)
        assert ran.status == 0, ran.err
    assert "ballast_y = MatMul" in (tmp_path / "cases/split.py").read_text("utf-8")
