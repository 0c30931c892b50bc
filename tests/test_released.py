"""What commit 703a5ee offered, and the files that it wrote. Add to these, and change nothing.

`test_case_api.py` pins the signatures of the case API.
"""

import json
import re
import shutil

import pytest

import quantrepro as api
from tests.support.buggy_models import UINT8, run_script, save_dag
from tests.support.places import STORED
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case, write_dag
from tests.support.small_scripts import write_script

MODEL = "--static --dynamic --option --pre-process --data --shape --seed --tolerance"
RUNNING = "--ort --quick --opt-in --cases --jobs --no-fork --repeat"
FLAGS = {
    "list": "--ort --cases",
    "diff": "--cases",
    "run": f"{RUNNING} --shard --json --out",
    "record": RUNNING,
    "report": "--recorded --cases --out",
    "export": "--ort --out --cases",
    "triage": f"{MODEL} --reported --match --ort --with --without --deps --sandbox --spans-only "
    "--timeout --memory --jobs --cases --json --markdown",
    "reduce": f"{MODEL} --ort --output -o --match --anonymize --timeout --jobs",
    "new": "--from --url --cases --ort --jobs",
    "lock": "--no-discover",
    "cache": "--help",
}
NAMES = {
    *("Case", "Claim", "Trial", "Unsupported", "QDQ_UINT8", "normal", "save_graph"),
    *("Crashes", "Raises", "Warns", "WrongNumbers"),
}


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*.py.txt"):
        path.rename(path.with_suffix(""))
    return tmp_path


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def kinds(value):
    return {key: type(item) for key, item in value.items()}


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags(command, name):
    shown = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", command(name, "--help")))
    assert set(FLAGS[name].split()) - {"--help"} <= shown
    assert name in command("--help")


def test_the_plugin_keeps_its_flags(python):
    shown = python("pytest", "-pquantrepro.pytest_plugin", "--help").out
    assert all(flag in shown for flag in RUNNING.split() if flag != "--cases")


def test_the_exported_names_stay():
    assert {name for name in api.__all__ if hasattr(api, name)} >= NAMES


def test_run_and_record_keep_their_exit_statuses(command, tmp_path):
    case = write_dag(tmp_path)
    command("run", case, status=0)
    command("run", case, "--ort=1.13.0", status=2)
    command("run", write_dag(tmp_path, [(BROKEN, "reproduced")]), f"--ort={FIXED}", status=1)
    command("record", case, f"--ort={FIXED}", status=0)
    slow = "@case.scenario(matmul, symptom=BOOM, seconds=0.2)\ndef it(trial):\n    time.sleep(60)"
    for name in ("run", "record"):
        command(name, f"{write_case(tmp_path, slow)}::it", f"--ort={FIXED}", status=3)


def test_triage_and_reduce_keep_their_exit_statuses(command, tmp_path):
    model = save_dag(tmp_path / "dag.onnx")
    for release in (BROKEN, FIXED):  # an answer, whether or not it reproduces
        command("triage", model, "--static", f"--ort={release}", "--spans-only", status=0)
    command("triage", model, status=2)
    command("triage", write_script(tmp_path, "import torch"), f"--ort={FIXED}", status=2)
    command("triage", write_script(tmp_path, "undefined"), f"--ort={FIXED}", status=3)
    command("triage", write_script(tmp_path, "No error here.", "log.txt"), status=0)
    command("reduce", model, "--static", *UINT8, f"--ort={FIXED}", "-o", "small.onnx", status=2)


def test_a_stored_case_runs_as_recorded_and_only_gains_facts(command, python, stored):
    before = {path: path.read_bytes() for path in stored.glob("cases/*.*")}
    releases = f"--ort={BROKEN},{FIXED},{LATEST}"
    assert "6 trials: 4 reproduced, 2 clean." in command("run", "cases", releases)
    assert "6 passed" in python("pytest", "-pquantrepro.pytest_plugin", "cases", releases).out
    command("record", "cases", releases)
    after = {path: path.read_bytes().partition(b"\n[facts.") for path in stored.glob("cases/*.*")}
    assert {path: kept for path, (kept, _, _) in after.items()} == before
    assert any(facts for _, _, facts in after.values())
    assert "concat_relu" in command("diff", BROKEN, FIXED, "--cases=cases")


def test_a_stored_case_exports(command, engine, stored):
    command("export", "cases/concat_relu.py", "--out=e")
    statuses = [run_script(engine, stored / "e/repro.py", r).returncode for r in (BROKEN, FIXED)]
    assert statuses == [1, 0]


def test_a_stored_result_file_opens_whole(command, stored):
    assert "9 trials, all as recorded" in command("report", "results.jsonl")
    old, new = lines(stored / "results.jsonl"), lines(stored / "quantrepro-report/results.jsonl")
    assert [{key: line[key] for key in old[0]} for line in new] == old


def test_a_run_writes_the_stored_fields(command, stored):
    command("run", "relu_dropped", "resnet50_dag::minimal", f"--ort=1.8.0,{BROKEN},{FIXED}")
    written = lines(stored / "quantrepro-report/results.jsonl")
    new = {(line["case"], line["scenario"], line["ort"]): line for line in written}
    for old in lines(stored / "results.jsonl"):
        line = new[old["case"], old["scenario"], old["ort"]]
        assert kinds(old).items() <= kinds(line).items()
        for key in ("format", "stack", "column", "verdict", "status", "symptom", "rerun"):
            assert line[key] == old[key]
        assert kinds(line["shard"]) == kinds(old["shard"])
        assert line["measured"] == pytest.approx(old["measured"], rel=0.01)


def test_triage_writes_the_stored_fields(command, stored):
    options = ["--static", "--data=reduced/relu.npz", f"--ort={BROKEN},{FIXED}"]
    command("triage", "reduced/relu.onnx", *options, "--json=new.jsonl")
    for old, new in zip(lines(stored / "triage.jsonl"), lines(stored / "new.jsonl"), strict=True):
        assert kinds(old).items() <= kinds(new).items()
        for key in ("format", "case", "scenario", "ort", "verdict", "failure", "known", "blame"):
            assert new[key] == old[key]
        assert new["measured"].keys() >= old["measured"].keys()
        assert (new["remedies"] or {}).keys() >= (old["remedies"] or {}).keys()


@pytest.mark.parametrize(("name", "later"), [("relu", "clean"), ("mask", "reproduced")])
def test_a_stored_description_becomes_a_case(command, stored, name, later):
    command("new", "mine", f"--from=reduced/{name}.onnx", f"--ort={BROKEN},{FIXED}")
    command("run", "cases/mine.py")
    written = lines(stored / "quantrepro-report/results.jsonl")
    assert {line["ort"]: line["verdict"] for line in written} == {
        BROKEN: "reproduced",
        FIXED: later,
    }


def test_a_stored_description_gets_the_options_that_it_left_to_its_release(command, stored):
    command("new", "mine", "--from=reduced/relu.onnx", "--ort=1.10.0")
    assert (
        '"1.10.0 to 1.11.0", verdict = "reproduced"'
        in (stored / "cases/mine.history.toml").read_text()
    )


def test_reduce_replaces_a_stored_result_with_the_same_files_and_fields(command, stored):
    old = json.loads((stored / "reduced/relu.json").read_text())
    model = save_dag(stored / "dag.onnx")
    command("reduce", model, "--static", f"--ort={BROKEN}", "-o", "reduced/relu.onnx")
    new = json.loads((stored / "reduced/relu.json").read_text())
    assert kinds(old).items() <= kinds(new).items()
    assert new["files"].keys() == old["files"].keys()
    for key in ("format", "ort", "mode", "pre_process", "tolerance", "symptom"):
        assert new[key] == old[key]


def test_a_stored_hunt_opens_whole_and_can_be_merged_over(command, stored):
    old = json.loads((stored / "hunt/hunt.json").read_text())
    shutil.copytree(stored / "hunt", stored / "copy")
    command("hunt", "--merge", "copy", "--out", "hunt")
    new = json.loads((stored / "hunt/hunt.json").read_text())
    for before, after in zip(old["searches"], new["searches"], strict=True):
        assert before.items() <= after.items()
    for before, after in zip(old["findings"], new["findings"], strict=True):
        assert {**before, "model": after["model"]}.items() <= after.items()


def test_a_stored_finding_still_reproduces(ask, stored):
    models = stored.glob("hunt/*/small.onnx")
    assert {ask(model, "--ort=1.32.0")["verdict"] for model in models} == {"reproduced"}
