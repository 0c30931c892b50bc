"""Every command, on real releases of onnxruntime-web in Node."""

import json
import subprocess

import numpy as np
import psutil
import pytest

from benchmark.runtimes.tampering import FAULTS, planted
from quantrepro import api, normal, save_graph
from quantrepro.engine.runtime_processes import Loan, RuntimeProcesses
from tests.support.runtime_models import (
    WEB_LATEST,
    WEB_OLD,
    lines_of,
    node_with,
    save_nbits,
    save_qdq_matmul,
)
from tests.support.small_cases import LATEST
from tests.support.small_models import DYNAMIC, save_mlp
from tests.support.small_scripts import write_script

pytestmark = pytest.mark.slow


@pytest.fixture
def starts(monkeypatch):
    """The runtimes' processes that have been started."""
    started, start = [], RuntimeProcesses.start
    monkeypatch.setattr(
        RuntimeProcesses, "start", lambda *given: started.append(start(*given)) or started[-1]
    )
    return started


def test_one_table_says_where_a_file_works(command, tmp_path):
    save_nbits(tmp_path / "q.onnx", bits=2)
    releases = f"--ort={WEB_OLD},{WEB_LATEST}"
    said = command("triage", "q.onnx", "--on=cpu,wasm", releases, "--json=lines.jsonl")
    lines = lines_of(tmp_path / "lines.jsonl")
    assert {key: line["verdict"] for key, line in lines.items()} == {
        ("cpu", WEB_OLD): "reproduced",
        ("cpu", WEB_LATEST): "clean",
        ("wasm", WEB_OLD): "reproduced",
        ("wasm", WEB_LATEST): "clean",
    }
    newest = lines["wasm", WEB_LATEST]
    assert (newest["nodes_run"], newest["nodes_on_cpu"]) == ({"MatMulNBits": ["MatMulNBits_y"]}, {})
    assert (newest["emulated"], newest["software_adapter"]) == (False, False)
    assert "works on cpu and wasm" in said


def test_a_model_is_quantized_in_python_and_its_bug_is_known_on_the_web(command, tmp_path):
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(2, 1, 1, 1))
    said = command("triage", "m.onnx", "--dynamic", "--on=wasm", f"--ort={WEB_OLD},latest")
    assert all(words in said for words in ("convinteger_not_implemented", "QUInt8", "worked"))


@pytest.mark.parametrize("has_float_model", [True, False])
def test_faults_in_a_runtimes_outputs_are_pinned_on_its_kernels(tmp_path, has_float_model):
    if has_float_model:
        given = api.Recipe("dynamic", {"weight_type": "QUInt8"}), save_mlp(tmp_path / "m.onnx")
    else:
        given = None, save_qdq_matmul(tmp_path / "q.onnx")
    with api.Runtime("latest", "wasm") as runtime:
        assert api.try_recipe(runtime, *given).verdict == "clean"
        for name, fault in FAULTS.items():
            with planted(fault):
                outcome = api.try_recipe(runtime, *given)
            assert (outcome.verdict, outcome.flaws[0].kind) == ("reproduced", "kernel"), name


def test_a_fault_is_found_beside_a_quantized_scalar(tmp_path):
    graph = "(float[4,8] x) => (float[4,8] y) { b = DequantizeLinear(level, scale) y = Add(x, b) }"
    save_graph(tmp_path / "q.onnx", graph, level=np.uint8(3), scale=np.float32(0.5))
    with api.Runtime("latest", "wasm") as runtime, planted(FAULTS["scaled by 1.3"]):
        assert api.try_recipe(runtime, None, tmp_path / "q.onnx").verdict == "reproduced"


def test_node_starts_once_for_each_release(command, starts):
    said = command("run", "nbits_2_refused", "--on=wasm", "--ort=latest", "--jobs=1")
    assert ("All as recorded" in said, len(starts)) == (True, 1)


def test_a_crash_is_a_symptom_of_its_own_trial_alone(tmp_path, monkeypatch, starts):
    model, pass_on = save_qdq_matmul(tmp_path / "q.onnx"), Loan.pass_on

    def crashing(loan, request):
        if b'"do": "run"' in request:
            process = psutil.Process(loan.process._process.pid)
            process.send_signal(11)
        return pass_on(loan, request)

    with api.Runtime("latest", "wasm") as runtime:
        with monkeypatch.context() as patched:
            patched.setattr(Loan, "pass_on", crashing)
            crashed = api.try_recipe(runtime, None, model)
        assert (crashed.verdict, crashed.fingerprint.type) == ("reproduced", "SIGSEGV")
        assert api.try_recipe(runtime, None, model).verdict == "clean"
    assert not any(process.is_alive for process in starts)


def test_reduce_writes_javascript_that_fails_until_the_fix(command, engine, tmp_path):
    save_nbits(tmp_path / "q.onnx", bits=2)
    command("reduce", "q.onnx", "--on=wasm", f"--ort={WEB_OLD}", "--timeout=2", "-o", "small.onnx")
    assert json.loads((tmp_path / "small.json").read_text())["runtime"] == "wasm"
    for release, is_gone in [(WEB_OLD, False), (WEB_LATEST, True)]:
        node, variables = node_with(engine, release)
        ran = subprocess.run(
            [node, "small.mjs"], cwd=tmp_path, env=variables, capture_output=True, check=False
        )
        assert (ran.returncode == 0, b"does not show" in ran.stdout) == (is_gone, is_gone)


@pytest.mark.thorough
def test_a_reduced_model_becomes_a_case_of_its_runtime(command, tmp_path):
    save_nbits(tmp_path / "q.onnx", bits=2)
    command("reduce", "q.onnx", "--on=wasm", f"--ort={WEB_OLD}", "--timeout=2", "-o", "small.onnx")
    command("new", "mine", "--from=small.onnx", f"--ort={WEB_OLD},latest")
    assert 'runtime="wasm"' in (tmp_path / "cases/mine.py").read_text()
    assert "All as recorded" in command("run", "cases/mine.py", "--on=wasm")


def test_tune_keeps_to_a_recipe_that_an_old_release_runs(command, engine, tmp_path):
    graph = "(float[N,128] x) => (float[N,128] y) { p = MatMul(x, a) y = MatMul(p, b) }"
    save_graph(tmp_path / "m.onnx", graph, opset=13, a=normal(128, 128), b=normal(128, 128, seed=1))
    np.save(tmp_path / "x.npy", normal(16, 4, 128, seed=2))
    options = ["--data=x.npy", "--on=wasm", f"--ort={WEB_OLD}", "--json=tries.jsonl"]
    said = command("tune", "m.onnx", *options, "--target=error<=0.05", "-o", "q.onnx")
    winner = json.loads((tmp_path / "tries.jsonl").read_text().splitlines()[0])
    assert (winner["runtime"], winner["ort"], winner["works_on"]) == ("wasm", WEB_OLD, ["wasm"])
    assert f"It works on wasm {WEB_OLD}" in " ".join(said.split())
    command("triage", "q.onnx", "--reference=m.onnx", "--on=wasm", f"--ort={WEB_OLD}", "--fail")


def test_the_guard_runs_on_each_runtime(python, tmp_path):
    write_script(tmp_path, 'pytest_plugins = ["quantrepro.pytest_plugin"]', "conftest.py")
    test = 'def test_it(ort_release):\n    ort_release.load("q.onnx").assert_sound()\n'
    write_script(tmp_path, test, "test_mine.py")
    save_nbits(tmp_path / "q.onnx", bits=2)
    ran = python("pytest", "--on=cpu,wasm", "-rA", COLUMNS=300)
    assert all(
        f"PASSED test_mine.py::test_it[{n}]" in ran.out
        for n in (f"ort-{LATEST}", f"wasm-{WEB_LATEST}")
    )
    ran = python("pytest", "--on=wasm", f"--ort={WEB_OLD}", COLUMNS=300)
    assert (ran.status, f"--ort {WEB_OLD} --on wasm" in ran.out) == (1, True)


def test_a_hunt_counts_what_the_cpu_has_too_as_no_finding(command, tmp_path):
    command("hunt", "--on=wasm", "--graphs=40", "--out=found")
    hunted = json.loads((tmp_path / "found/hunt.json").read_text())
    [search] = hunted["searches"]
    assert (search["runtime"], search["ort"], hunted["findings"]) == ("wasm", WEB_LATEST, [])
    assert min(search["fates"]["passed"], search["fates"]["shared"]) > 0


def test_a_script_takes_no_runtime(command, tmp_path):
    write_script(tmp_path, "import onnxruntime", "mine.py")
    assert "takes no --on" in command("triage", "mine.py", "--on=wasm", status=2)
    save_mlp(tmp_path / "m.onnx")
    words = ["reduce", "m.onnx", *DYNAMIC, "--ort=latest", "-o", "small.onnx"]
    assert "takes one runtime" in command(*words, "--on=cpu,wasm", status=2)
