"""The pytest front, in a user's own repository."""

import os
import socket
import subprocess
import sys
import xml.etree.ElementTree as ET
from contextlib import ExitStack

import pytest

from quantrepro.cache import cache_root
from quantrepro.stacks.declared import releases, stack_named
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case, write_dag


@pytest.fixture
def cases(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["quantrepro.pytest_plugin"]\n')
    (tmp_path / "cases").mkdir()
    return tmp_path / "cases"


def ids(ran):
    return [line for line in ran.out.splitlines() if "::" in line]


def test_collecting_gives_readable_ids_and_installs_nothing(python, cases, tmp_path):
    write_dag(cases)
    (cases / "helper.py").write_text('NO_CASE = """\ncase = Case()\n"""\n')
    ran = python("pytest", "cases", "--collect-only", "-q", QUANTREPRO_CACHE=tmp_path / "cache")
    assert ids(ran) == [f"cases/dag.py::minimal[ort-{release}]" for release in (BROKEN, FIXED)]
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--ort=all"], 2 * len(releases())),
        (["--ort=all", "--quick"], len(releases())),
        (["--ort=>=1.10,<1.13", "-k", "heavy and not 1.12"], 3),
        (["--ort=latest", "--opt-in"], 3),
    ],
)
def test_options_choose_the_trials(python, cases, options, count):
    scenarios = """
    @case.scenario(matmul, symptom=BOOM, memory_gib=3)
    def heavy(trial): ...

    @case.scenario(matmul, symptom=BOOM, opt_in=True)
    def pretrained(trial): ...
    """
    write_case(cases, scenarios)
    ran = python("pytest", "cases", "--collect-only", "-q", *options)
    assert len(ids(ran)) == count


def test_an_unknown_release_is_a_usage_error(python, cases):
    write_dag(cases)
    ran = python("pytest", "cases", "--ort=1.13.0")
    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "Nearest: 1.12.1, 1.13.1" in ran.err


@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_pass_a_failure_a_skip_and_a_broken_case(python, cases, tmp_path, workers):
    write_dag(cases, [("1.6.0", "unsupported"), ("1.12.0", "clean"), (FIXED, "clean")])
    write_case(cases, "import nowhere", name="broken")
    ran = python("pytest", "cases", f"--ort=1.6.0,1.12.0,{FIXED}", "--junitxml=j.xml", *workers)
    assert ran.status == 1
    tests = {test.get("name"): test for test in ET.parse(tmp_path / "j.xml").iter("testcase")}
    assert len(tests) == 4
    assert "No module named 'nowhere'" in tests["import"].find("failure").text
    assert "no quant_format" in tests["minimal[ort-1.6.0]"].find("skipped").get("message")
    [properties] = tests[f"minimal[ort-{FIXED}]"]
    assert {p.get("name"): p.get("value") for p in properties}["verdict"] == "clean"
    failure = tests["minimal[ort-1.12.0]"].find("failure").text
    assert "expected: clean\nobserved: reproduced" in failure
    assert "in topological_sort" in failure
    assert f"quantrepro run {cases}/dag.py::minimal --ort 1.12.0" in failure


def test_xdist_keeps_a_stack_on_one_worker(python, cases):
    write_dag(cases)
    for twin in "abc":
        for suffix in (".py", ".history.toml"):
            (cases / f"{twin}{suffix}").write_bytes((cases / f"dag{suffix}").read_bytes())
    ran = python("pytest", "cases", "-n2", "-v")
    passed = [line.split() for line in ran.out.splitlines() if " PASSED " in line]
    assert len(passed) == 8
    assert len({(words[0], words[-1].partition("[")[2]) for words in passed}) == 2


SOCKET_WORKER = """
import socket, sys
import execnet
from execnet.script import socketserver

listener = socket.socket(fileno=int(sys.argv[1]))
socketserver.execmodel = execnet.gateway_base.get_execmodel("thread")
socketserver.startserver(listener)
"""


@pytest.mark.thorough
def test_remote_workers_each_make_their_own_stacks(python, engine, cases, tmp_path):
    write_dag(cases)
    for release in (BROKEN, LATEST):
        engine.stacks.get(stack_named(release))
    caches, workers = [tmp_path / "first", tmp_path / "second"], []
    with ExitStack() as cleanup:
        for cache in caches:
            listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            workers += ["--tx", f"socket=127.0.0.1:{listener.getsockname()[1]}//chdir={tmp_path}"]
            worker = subprocess.Popen(
                [sys.executable, "-c", SOCKET_WORKER, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                env={
                    "UV_CACHE_DIR": str(cache_root() / "downloads/uv"),
                    **os.environ,
                    "QUANTREPRO_CACHE": str(cache),
                },
            )
            cleanup.callback(worker.wait)
            cleanup.callback(worker.kill)
        ran = python(
            "pytest",
            "-otestpaths=cases",  # xdist passes on a path argument only if it copies the files
            f"--ort={BROKEN},{LATEST}",
            "--dist=load",
            *workers,
            QUANTREPRO_CACHE=tmp_path / "own",
        )
    assert "2 passed" in ran.out, ran.out + ran.err
    made = [[stack.name.split("-")[1] for stack in cache.glob("stacks/*")] for cache in caches]
    assert sorted(made) == [[BROKEN], [LATEST]]
    assert not (tmp_path / "own").exists()


def test_each_remark_is_shown_once_however_many_releases_have_it(python, cases):
    elsewhere = "macOS" if sys.platform == "win32" else "Windows"
    body = (
        f"@case.scenario(matmul, symptom=BOOM)\ndef away(trial):\n    trial.only_on({elsewhere!r})"
    )
    write_case(cases, body)
    row = f'[{{ on = "{LATEST}", verdict = "reproduced" }}]'
    history = f'format = 1\nreleases = "{LATEST}"\n[scenarios]\ngone = {row}\nlost = {row}\n'
    (cases / "mine.history.toml").write_text(history)
    ran = python("pytest", "cases", "-k", "away", f"--ort={FIXED},{LATEST}")
    remarks = [line for line in ran.out.splitlines() if line.startswith("quantrepro: ")]
    named = [sum(word in line for line in remarks) for word in ("mine::away", "'gone'", "'lost'")]
    assert named == [1, 1, 1]
