"""Runs that are interrupted, killed, starved of disk or network, or that share a cache."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from quantrepro.cache import cache_root
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import BROKEN, FIXED, LATEST, needs, write_case, write_dag

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not psutil.LINUX, reason="relies on Linux's process handling"),
]


@pytest.fixture
def own_cache(engine, tmp_path):
    """The variables for an empty cache, with the latest release already downloaded."""
    engine.stacks.get(stack_named(LATEST))
    folder = tmp_path / "mon cache d'été"
    downloads = os.environ.get("UV_CACHE_DIR", str(cache_root() / "downloads/uv"))
    yield {"QUANTREPRO_CACHE": str(folder), "UV_CACHE_DIR": downloads}
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def start(tmp_path):
    started = []

    def begin(*arguments, module="quantrepro", **variables):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        with (tmp_path / f"log{len(started)}").open("w") as log:
            environment = {**os.environ, **variables}
            started.append(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log)
            )
        return started[-1]

    yield begin
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def dead_index():
    """An index on loopback that refuses every connection."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        yield {"UV_DEFAULT_INDEX": f"{url}/simple", "UV_HTTP_RETRIES": "0"}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stuck_case(folder):
    scenario = f"""
    @case.scenario(matmul, symptom=BOOM)
    def stuck(trial):
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        open({str(folder / "stuck")!r}, "w").close()
        time.sleep(600)
    """
    return write_case(folder, scenario)


@pytest.mark.parametrize(
    ("how", "more"), [(signal.SIGINT, []), (signal.SIGINT, ["--no-fork"]), (signal.SIGTERM, [])]
)
def test_ctrl_c_stops_everything_and_keeps_what_finished(start, tmp_path, how, more):
    host = start("run", stuck_case(tmp_path), "--ort", FIXED, "--jobs", 1, *more)
    wait_for((tmp_path / "stuck").exists)
    family = psutil.Process(host.pid).children(recursive=True)
    host.send_signal(how)
    assert host.wait(10) == 130
    assert all(map(gone, family))
    [line] = (tmp_path / "quantrepro-report/results.jsonl").read_text().splitlines()
    assert json.loads(line)["verdict"] == "reproduced"
    assert "KeyboardInterrupt" not in (tmp_path / "log0").read_text()


def test_ctrl_c_stops_pytest_too(start, tmp_path):
    host = start(
        "-pquantrepro.pytest_plugin", stuck_case(tmp_path), "--ort", FIXED, module="pytest"
    )
    wait_for((tmp_path / "stuck").exists)
    family = psutil.Process(host.pid).children(recursive=True)
    host.send_signal(signal.SIGINT)
    assert host.wait(10) == pytest.ExitCode.INTERRUPTED
    assert all(map(gone, family))


def test_no_trial_outlives_a_killed_host(start, tmp_path):
    host = start("run", stuck_case(tmp_path), "--ort", FIXED)
    wait_for((tmp_path / "stuck").exists)
    family = psutil.Process(host.pid).children(recursive=True)
    host.kill()
    wait_for(lambda: all(map(gone, family)), 10)
    assert len(family) >= 3


@pytest.mark.thorough
def test_the_next_run_works_after_kill_9_at_any_moment(start, quantrepro, own_cache, tmp_path):
    arguments = ["run", write_dag(tmp_path), "--ort", LATEST]
    cache, chance = Path(own_cache["QUANTREPRO_CACHE"]), random.Random(0)
    moments = [
        "runs/*/alive",
        "runs/*/*/ort-*",
        "runs/*/*/ort-*/lib/*/*/onnx*",
        "runs/*/*/dag.*",
        "models/*",
    ]
    for moment in moments:
        shutil.rmtree(cache / "models", ignore_errors=True)
        before = {*cache.glob("runs/*")}
        host = start(*arguments, **own_cache)
        while host.poll() is None and not seen_anew(cache, moment, before):
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02))
        host.kill()
        host.wait()
        assert all(
            (s / "bin/python").exists() and [*s.glob("lib/*/*/onnxruntime/capi")]
            for s in cache.glob("stacks/*")
        )
    ran = quantrepro(*arguments, **own_cache)
    assert ran.status == 0, ran.out
    assert [*cache.glob("runs/*")] == []


def seen_anew(cache, pattern, old_runs):
    try:
        return any(not old_runs & set(path.parents) for path in cache.glob(pattern))
    except FileNotFoundError:
        return False


def test_two_runs_share_an_empty_cache_and_then_need_no_network(
    start, quantrepro, own_cache, dead_index, tmp_path
):
    arguments = ["run", write_dag(tmp_path), "--ort", LATEST]
    hosts = [start(*arguments, "--out", f"out{n}", **own_cache) for n in range(2)]
    assert [host.wait(300) for host in hosts] == [0, 0]
    logs = (tmp_path / "log0").read_text() + (tmp_path / "log1").read_text()
    assert (logs.count("Downloading ort-"), logs.count("Building")) == (1, 1)

    offline = {**own_cache, **dead_index, "UV_CACHE_DIR": tmp_path / "empty"}
    assert quantrepro(*arguments, **offline).status == 0


@pytest.mark.parametrize("dependencies", [{}, {"sympy": None}], ids=["locked", "resolved"])
def test_an_unreachable_index_is_an_error_and_leaves_no_stack(
    quantrepro, own_cache, dead_index, tmp_path, dependencies
):
    options = f"symptom=BOOM, dependencies={dependencies}"
    case = write_case(
        tmp_path, f"@case.scenario(matmul, {options})\ndef it(trial):\n    passes(trial)"
    )
    offline = {**own_cache, **dead_index, "UV_CACHE_DIR": tmp_path / "empty"}
    ran = quantrepro("run", f"{case}::it", "--ort", LATEST, **offline)
    [result] = ran.results
    assert (ran.status, result["verdict"]) == (3, "error")
    assert "package index" in result["detail"]
    assert "127.0.0.1" in result["detail"]
    cache = Path(own_cache["QUANTREPRO_CACHE"])
    assert [*cache.glob("stacks/*"), *cache.glob("resolutions/*")] == []


FULL_DISK = """
run() { "$0" -m quantrepro run dag.py --ort "$1" --out "$2" >"$2.log" 2>&1; echo $?; }
filler=$QUANTREPRO_CACHE/filler
fill() { cat /dev/zero >"$filler" 2>/dev/null; truncate -s "-$1" "$filler"; }
fill 20M; run "$1" making
fill 500M; run "$1" roomy
fill 0; run "$1" full
fill 8K; run "$1" nearly
rm "$filler"; run "$1" freed
"""


@needs("bwrap")
def test_a_full_disk_is_no_answer_and_the_next_run_works(own_cache, tmp_path):
    write_dag(tmp_path)
    small_disk = ["--size", "600000000", "--tmpfs", own_cache["QUANTREPRO_CACHE"]]
    done = subprocess.run(
        [
            "bwrap",
            "--dev-bind",
            "/",
            "/",
            *small_disk,
            "sh",
            "-c",
            FULL_DISK,
            sys.executable,
            LATEST,
        ],
        cwd=tmp_path,
        env={**os.environ, **own_cache},
        capture_output=True,
        text=True,
        check=True,
    )
    logs = {path.stem: path.read_text() for path in tmp_path.glob("*.log")}
    assert done.stdout.split() == ["3", "0", "3", "3", "0"], logs
    assert "needs more disk" in logs["making"]
    for name in ("full", "nearly"):
        assert "No space left" in logs[name] or "disk is full" in logs[name]


def test_pruning_spares_what_a_running_trial_uses(start, quantrepro, own_cache, tmp_path):
    assert quantrepro("run", write_dag(tmp_path), "--ort", LATEST, **own_cache).status == 0
    host = start("run", f"{stuck_case(tmp_path)}::stuck", "--ort", LATEST, **own_cache)
    wait_for((tmp_path / "stuck").exists)
    cache = Path(own_cache["QUANTREPRO_CACHE"])

    shown = quantrepro("cache", **own_cache).out.splitlines()
    assert any(" MB  stacks/ort-" in line and line.endswith("(in use)") for line in shown)
    assert quantrepro("cache", "prune", "nonsense", **own_cache).status == 2
    assert quantrepro("cache", "prune", **own_cache).status == 0
    assert [path.name.split("-")[0] for path in cache.glob("models/*")] == ["mine.matmul"]
    assert len([*cache.glob("stacks/*")]) == 1

    host.kill()
    host.wait()
    quantrepro("cache", "prune", "stacks", **own_cache)
    assert ([*cache.glob("stacks/*")], len([*cache.glob("models/*")])) == ([], 1)


@pytest.mark.parametrize("front", ["run", "xdist"])
def test_heavy_trials_take_turns_when_they_do_not_fit_together(python, tmp_path, front):
    scenario = f"""
    @case.scenario(matmul, symptom=BOOM, memory_gib=3)
    def heavy(trial):
        def note(mark):
            with open({str(tmp_path / "turns")!r}, "a") as turns:
                turns.write(mark)

        note("(")
        time.sleep(2)  # for the other to start, if it may
        note(")")
    """
    target = f"{write_case(tmp_path, scenario)}::heavy"
    command = {
        "run": ["quantrepro", "run", target, "--jobs=2"],
        "xdist": ["pytest", "-pquantrepro.pytest_plugin", "mine.py", "-kheavy", "-n2"],
    }[front]
    python(*command, f"--ort={BROKEN},{FIXED}", QUANTREPRO_MEMORY_GIB=5)
    assert (tmp_path / "turns").read_text() == "()()"
