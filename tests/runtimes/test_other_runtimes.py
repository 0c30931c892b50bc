"""An emulated ARM CPU, Chromium and the providers. All but the first test are `thorough`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.module import SHIPPED
from quantrepro.engine.job import worker_variables
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.runtimes import provider_stacks
from tests.support.runtime_models import lines_of, save_nbits, save_qdq_matmul
from tests.support.small_cases import LATEST, needs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these runtimes need Linux")
thorough = pytest.mark.thorough


def test_an_older_arm_core_dies_of_float16_and_the_next_trial_passes(quantrepro):
    words = ["arm_nbits_float16_crash", "--on=arm64:cortex-a72", "--ort=latest", "--jobs=1"]
    ran = quantrepro("run", *words)
    crashed, cured = ran.results
    assert (ran.status, crashed["signal"], cured["verdict"]) == (0, "SIGILL", "clean")
    assert (cured["runtime"], cured["emulated"]) == ("arm64:cortex-a72", True)


@thorough
def test_each_release_has_a_process_of_its_own_and_a_crash_is_recognised(command, tmp_path):
    save_nbits(tmp_path / "q.onnx", 4, "float16")
    releases = "--ort=1.20.1,1.21.0,latest"
    command("triage", "q.onnx", "--on=arm64:cortex-a72", releases, "--jobs=1", "--json=lines.jsonl")
    known = {ort: line["known"] for (_, ort), line in lines_of(tmp_path / "lines.jsonl").items()}
    assert known == {
        "1.20.1": [],
        "1.21.0": ["arm_import_crash.DIES_AT_IMPORT"],
        LATEST: ["arm_nbits_float16_crash.ILLEGAL_INSTRUCTION"],
    }


@thorough
@pytest.mark.parametrize(
    ("runtime", "folder"),
    [
        pytest.param("chromium", "browsers", marks=needs("chromium")),
        pytest.param("chromium:webgpu", "webgpu", marks=needs("chromium")),
        ("webgpu", "webgpu"),
        ("openvino", "openvino_provider"),
        ("qnn", "qnn_provider"),
        ("arm64", "arm"),
    ],
)
def test_a_runtimes_own_cases_are_as_recorded_on_its_latest_release(quantrepro, runtime, folder):
    ran = quantrepro("run", SHIPPED / folder, f"--on={runtime}", "--ort=latest")
    assert ran.status == 0, ran.out
    assert "reproduced" in [result["verdict"] for result in ran.results]


@thorough
@needs("chromium")
def test_where_a_qdq_product_works(command, tmp_path):
    save_qdq_matmul(tmp_path / "q.onnx")
    command("triage", "q.onnx", "--on=all,chromium:webgpu", "--ort=latest", "--json=lines.jsonl")
    lines = {runtime: line for (runtime, _), line in lines_of(tmp_path / "lines.jsonl").items()}
    assert [name for name, line in lines.items() if line["verdict"] != "clean"] == ["chromium"]
    [flaw] = lines["chromium"]["flaws"]
    assert (flaw["kind"], flaw["operator"]) == ("kernel", "DequantizeLinear")
    assert lines["chromium"]["known"] == ["web_dequantize_garbage.GARBAGE"]
    assert [name for name, line in lines.items() if line["emulated"]] == ["qnn", "arm64"]
    on_software = [name for name, line in lines.items() if line["software_adapter"]]
    assert on_software == ["chromium", "webgpu", "chromium:webgpu"]


@thorough
def test_a_runtime_that_leaves_the_work_to_the_cpu_never_passes(command, python, tmp_path):
    save_nbits(tmp_path / "q.onnx", 4)
    command(
        "triage", "q.onnx", "--on=qnn", "--ort=latest", "--fail", "--json=lines.jsonl", status=3
    )
    [line] = lines_of(tmp_path / "lines.jsonl").values()
    assert (line["verdict"], line["fell_back"]) == ("unsupported", True)
    assert list(line["nodes_on_cpu"]) == ["MatMulNBits"]
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["quantrepro.pytest_plugin"]')
    test = 'def test_it(ort_release):\n    ort_release.load("q.onnx").assert_sound()\n'
    (tmp_path / "test_mine.py").write_text(test)
    ran = python("pytest", "--on=qnn")
    assert (ran.status, "leaves MatMulNBits to the CPU" in ran.out) == (1, True)


@thorough
def test_a_sum_that_overflows_float16_is_not_taken_for_saturation(command, tmp_path):
    graph = """(float16[1,512] x) => (float16[1,8] y) {
        y = com.microsoft.MatMulNBits<K=512, N=8, bits=4, block_size=32>(x, levels, scales)
    }"""
    levels = np.full((8, 16, 16), 0xFF, np.uint8)
    save_graph(tmp_path / "q.onnx", graph, levels=levels, scales=np.ones(128, np.float16))
    np.save(tmp_path / "x.npy", np.repeat([[1500, -1499]], 256, axis=1).astype(np.float16))
    command("triage", "q.onnx", "--data=x.npy", "--on=webgpu", "--ort=latest", "--json=lines.jsonl")
    [line] = lines_of(tmp_path / "lines.jsonl").values()
    assert line["known"] == ["nbits_float16_sums.SUM_OVERFLOWS"]


@thorough
@needs("chromium")
def test_an_adapter_without_float16_is_unsupported_and_not_wrong(command, tmp_path):
    save_nbits(tmp_path / "q.onnx", 4, "float16")
    command("triage", "q.onnx", "--on=chromium", "--ort=latest", "--json=lines.jsonl", status=3)
    [line] = lines_of(tmp_path / "lines.jsonl").values()
    assert (line["verdict"], "float16" in line["detail"]) == ("unsupported", True)


@thorough
@needs("chromium")
def test_chromium_asks_for_nothing_but_its_page(quantrepro, tmp_path):
    log, wrapper = tmp_path / "network.json", tmp_path / "logging-chromium"
    wrapper.write_text(f'#!/bin/sh\nexec chromium --log-net-log="{log}" "$@"\n')
    wrapper.chmod(0o755)
    words = ["run", "web_dequantize_garbage", "--on=chromium", "--ort=latest", "--jobs=1"]
    assert quantrepro(*words, QUANTREPRO_CHROMIUM=wrapper).status == 0
    # The log is cut short, since Chromium is killed. It has an event on each line.
    constants, *lines = log.read_text("utf-8", "replace").splitlines()
    names = json.loads(f"{constants.rstrip(',')}}}")["constants"]["logEventTypes"]
    events = [json.loads(line[:-1]) for line in lines if line.endswith("},")]
    tried = (e.get("params", {}) for e in events if e["type"] == names["TCP_CONNECT_ATTEMPT"])
    assert {each["address"].split(":")[0] for each in tried if "address" in each} == {"127.0.0.1"}
    # It connects a UDP socket to learn whether there is a route for IPv6, which sends nothing.
    assert names["UDP_BYTES_SENT"] not in {event["type"] for event in events}


@thorough
@needs("chromium")
def test_tune_finds_the_one_method_that_the_default_import_runs(command, tmp_path):
    graph = "(float[N,128] x) => (float[N,128] y) { p = MatMul(x, a) y = MatMul(p, b) }"
    save_graph(tmp_path / "m.onnx", graph, opset=13, a=normal(128, 128), b=normal(128, 128, seed=1))
    np.save(tmp_path / "x.npy", normal(16, 4, 128, seed=2))
    words = ["tune", "m.onnx", "--data=x.npy", "--on=chromium", "-o", "q.onnx"]
    assert "no real hardware" in command(*words, "--target=time<=1", status=2)
    command(*words, "--target=error<=0.2", "--json=tries.jsonl")
    assert json.loads((tmp_path / "tries.jsonl").read_text().splitlines()[0])["method"] == "nbits"


@thorough
def test_a_providers_script_fails_in_plain_python(command, engine, tmp_path):
    graph = "(float[1,4,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(2, 4, 1, 1))
    command("reduce", "m.onnx", "--dynamic", "--on=openvino", "--ort=latest", "-o", "small.onnx")
    plain = engine.stacks.get(provider_stacks()["openvino-1.24.1"]).python
    ran = subprocess.run(
        [plain, "small.py"], cwd=tmp_path, env=worker_variables(), capture_output=True, check=False
    )
    assert (ran.returncode, b"not acyclic" in ran.stderr) == (1, True)


@thorough
@needs("qemu-x86_64-static")
def test_a_provider_runs_on_the_emulated_cpu_too(quantrepro):
    words = ["run", "saturated_sums::qdq_conv", "--on=openvino", "--ort=latest"]
    ran = quantrepro(*words, QUANTREPRO_EMULATOR="qemu-x86_64-static -cpu Haswell")
    assert (ran.status, list(ran.verdicts.values())) == (0, ["reproduced"])


@thorough
def test_any_provider_of_the_users_environment(command, engine, tmp_path):
    own = os.fspath(engine.stacks.get(stack_named(LATEST)).python)
    save_qdq_matmul(tmp_path / "q.onnx")
    words = ["triage", "q.onnx", f"--ort={own}", "--json=lines.jsonl"]
    command(*words, "--on=provider:Azure", "--fail", status=3)  # which has no kernel of these
    assert [line["fell_back"] for line in lines_of(tmp_path / "lines.jsonl").values()] == [True]
    command(*words, "--on=provider:CPU")
    assert [line["verdict"] for line in lines_of(tmp_path / "lines.jsonl").values()] == ["clean"]
    said = " ".join(command(*words, "--on=provider:CUDA", status=3).split())
    assert "has no provider CUDA. It has Azure, CPU" in said
