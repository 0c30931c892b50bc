"""The commands on a machine that lacks what Linux has, as far as that can be simulated."""

import errno
import io
import json
import os
import re
import shlex
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

from quantrepro.cases.catalog import select
from quantrepro.commands import pipes
from quantrepro.core import cpu
from quantrepro.engine import processes
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job, worker_command, worker_variables
from quantrepro.guard import Release
from quantrepro.guest.jobs import cpu_flags
from quantrepro.inputs.archive import unpack
from quantrepro.judge.verdict import Judgement, Verdict
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import parse_spec
from quantrepro.stacks.stack import HOST
from quantrepro.trials import expectation
from quantrepro.trials.plan import plan as plan_trials
from tests.support.buggy_models import STATIC, operators, save_dag
from tests.support.hunt_plans import lines_of, plan, steer_to
from tests.support.places import REPOSITORY, SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_dag
from tests.support.small_models import DYNAMIC, save_mlp
from tests.support.small_scripts import CONV_WORK, NO_KERNEL, write_conv, write_script

REFUSE_LINKS = """
import os
def refuse(*arguments, **options):
    error = OSError(22, "A required privilege is not held by the client")
    error.winerror = 1314
    raise error
"""


def booting_after(code):
    """Return `worker_command` for a worker that runs this code first."""

    def command(environment, *arguments):
        whole = worker_command(environment, *arguments)
        boot = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], None, '__main__')"
        at = -len(arguments) - 1
        return [*whole[:at], "-c", f"{code}\n{boot}", *whole[at:]]

    return command


class TestWithoutLinks:
    """Neither the host nor any worker may make a link of either kind."""

    @pytest.fixture(scope="class")
    @classmethod
    def shared_server(cls):
        exec(REFUSE_LINKS, names := {})
        own = Engine._server
        with pytest.MonkeyPatch.context() as patch, Engine() as shared:
            for owner, name in [(os, "symlink"), (os, "link"), (Path, "symlink_to")]:
                patch.setattr(owner, name, names["refuse"])
            in_guest = booting_after(f"{REFUSE_LINKS}os.symlink = os.link = refuse")
            patch.setattr(processes, "worker_command", in_guest)
            yield lambda engine, environment: own(shared, environment)

    @pytest.mark.parametrize("sent", ["report/script.py", "report/cells.ipynb", "sent.zip"])
    def test_a_script_is_triaged_in_any_form(self, ask, tmp_path, sent):
        folder = write_conv(tmp_path / "report").parent
        source = CONV_WORK + "work(r'C:\\Users\\me\\10:00\\conv.onnx')"
        cell = {"cell_type": "code", "source": source}
        write_script(folder, json.dumps({"nbformat": 4, "cells": [cell]}), "cells.ipynb")
        with zipfile.ZipFile(tmp_path / "sent.zip", "w") as packed:
            for file in (write_script(folder, source), folder / "conv.onnx"):
                packed.write(file, file.name)
        assert ask(sent, f"--ort={FIXED}").lines[FIXED]["known"] == [NO_KERNEL]

    def test_a_model_with_external_data_is_triaged_and_guarded(self, ask, engine, tmp_path):
        model = save_mlp(tmp_path / "m.onnx")
        onnx.save(onnx.load(model), model, save_as_external_data=True, location="m.data")
        before = (tmp_path / "m.data").read_bytes()
        assert (
            ask(model, *DYNAMIC, f"--quantize-on={LATEST}", "--save=q.onnx")["verdict"] == "clean"
        )
        release = Release(engine, stack_named(LATEST), tmp_path)
        checked = release.load(tmp_path / "q.onnx", data=tmp_path / "x.npy", reference=model)
        np.testing.assert_allclose(checked.actual, checked.expected, atol=0.1)
        assert (tmp_path / "m.data").read_bytes() == before

    def test_a_model_is_reduced_made_a_case_run_and_exported(self, command, tmp_path):
        command("reduce", save_dag(tmp_path / "dag.onnx"), *STATIC, "-o", "small.onnx")
        assert operators(tmp_path / "small.onnx") == ["Concat", "Relu"]
        command("new", "mine", "--from=small.onnx", f"--ort={BROKEN}")
        assert "reproduced" in command("run", "cases/mine.py", f"--ort={BROKEN}")
        command("export", "cases/mine.py", "--out=e")
        assert operators(tmp_path / "e/model/model.onnx") == ["Concat", "Relu"]

    def test_a_hunt_confirms_its_finding(self, command, monkeypatch, tmp_path):
        dag = partial(
            plan, "Conv", "Concat", "Relu", quantizer="QDQ", settings=("uint8",), opset=11
        )
        graphs = steer_to(monkeypatch, plan("dense layer"), *(dag(seed=n) for n in range(3)))
        command("hunt", f"--ort={BROKEN}", graphs, "--json=found.jsonl")
        known = [line["known"] for line in lines_of(tmp_path / "found.jsonl")]
        assert ["resnet50_dag.NOT_A_DAG"] in known


def test_standard_input_is_read_without_a_file_for_it(tmp_path):
    no_dev = (
        "import sys\nsys.addaudithook(lambda event, given: event == 'open' and "
        "str(given[0]).startswith('/dev/std') and 1 / 0)\n"
        "from quantrepro.commands import main; main()"
    )
    log = (SAMPLES / "logs/utf16_russian.txt").read_bytes()
    command = [sys.executable, "-c", no_dev, "triage", "-", "--json=lines.jsonl"]
    windows_pipe = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, input=log, cwd=tmp_path, env=windows_pipe, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert lines_of(tmp_path / "lines.jsonl")[0]["known"]


def test_a_reader_may_leave_a_windows_pipe(monkeypatch):
    class Closed(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(pipes._Pipe, "broken", False)
    with type("Pipe", (pipes._Pipe, Closed), {})(os.devnull, "w") as pipe:
        assert (pipe.write(b"abc"), pipes.reader_left()) == (3, True)


def test_the_host_and_every_case_load_without_posix_modules():
    code = """
import importlib, pathlib, sys
import filelock, psutil, pytest, subprocess  # each of these has its own code for Windows
for name in ("resource", "fcntl", "pwd", "grp", "termios", "pty"):
    sys.modules[name] = None
from quantrepro.commands import COMMANDS
from quantrepro.cases.catalog import select
for name in COMMANDS:
    importlib.import_module(f"quantrepro.commands.{name}")
print(*(module.name for module in select().cases))
"""
    assert "calibration_out_of_memory" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )


def test_a_worker_gets_what_windows_needs_and_no_token(monkeypatch):
    needed = {"SYSTEMROOT", "COMSPEC", "PATHEXT", "PROCESSOR_ARCHITECTURE"}
    for name in (*needed, "GITHUB_TOKEN", "USERNAME"):
        monkeypatch.setenv(name, "x")
    assert {name for name, value in worker_variables().items() if value == "x"} == needed


def test_on_macos_no_job_runs_in_a_fork(monkeypatch):
    as_macos = "import os, sys\nif 'serve' in sys.argv: sys.platform = 'darwin'"
    monkeypatch.setattr(processes, "worker_command", booting_after(as_macos))
    with Engine() as engine:
        assert engine.observe(HOST, Job(cpu_flags)).returned == cpu_flags()
        assert not engine._servers[HOST].was_ready


@pytest.mark.parametrize(
    ("system", "flags", "shown", "saturates"),
    [
        ("win32", ["AVX2"], "(avx2, perhaps vnni)", False),
        ("win32", ["AVX2", "AVX512F", "AVX512VNNI"], "(avx2, avx512, vnni)", False),
        ("darwin", ["AVX2"], "(avx2)", True),
        ("darwin", ["NEON", "ASIMDDP"], "(dotprod)", False),
    ],
)
def test_a_cpu_is_never_said_to_lack_what_cannot_be_seen(
    monkeypatch, system, flags, shown, saturates
):
    monkeypatch.setattr(cpu, "Path", lambda path: Path("/no", path[1:]))
    monkeypatch.setattr(cpu, "cpu_flags", lambda: flags)
    monkeypatch.setattr(sys, "platform", system)
    found = cpu.native_cpu.__wrapped__()
    assert (str(found).endswith(shown), found.fits({"avx2": True, "vnni": False})) == (
        True,
        saturates,
    )


def test_an_archives_names_are_made_legal_on_windows(monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr("why?/log 10:00.txt", "text")
    monkeypatch.setattr(sys, "platform", "win32")
    assert unpack(tmp_path / "a.zip", tmp_path) == [tmp_path / "why_/log 10_00.txt"]


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_the_sandbox_is_refused_where_there_is_none(ask, monkeypatch, tmp_path, system):
    script = write_script(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setattr("quantrepro.engine.sandbox.sys", type("sys", (), {"platform": system}))
    assert "add --no-sandbox" in ask(script, status=2).said
    assert not (tmp_path / "ran").exists()


def test_all_that_a_sandboxed_script_writes_lands_in_its_own_folder(ask, tmp_path):
    text = f"""{CONV_WORK}
import glob, multiprocessing, os, tempfile
work()
multiprocessing.Lock()
own = tempfile.gettempdir()
mounts = [line.split()[1] for line in open("/proc/self/mounts")]
for number, folder in enumerate(sorted({{*mounts, *glob.glob("/*"), *glob.glob("/dev/*")}})):
    try:
        open(os.path.join(folder, f"probe{{number}}"), "x").close()
    except OSError:
        continue
    landed = glob.glob(f"{{own}}/**/probe{{number}}", recursive=True)
    print(folder.replace(own, "own"), bool(landed))
"""
    answer = ask(write_script(write_conv(tmp_path / "report").parent, text), "--sandbox")
    assert sorted(answer["stdout"].splitlines()) == [
        "/dev/shm True",
        "/tmp True",
        "/var/tmp True",
        "own True",
    ]


@pytest.mark.parametrize(
    "options", [["--ort", "../dist/{wheel}"], ["--jobs", "2", "--ort", "{wheel}"]]
)
def test_pytest_takes_a_path_as_an_options_value(tmp_path, options):
    wheel = "onnxruntime-1.33.0-cp311-cp311-linux_x86_64.whl"
    for folder in ("dist", "project/cases", "project/2"):
        (tmp_path / folder).mkdir(parents=True)
        with zipfile.ZipFile(tmp_path / folder.replace("/cases", "") / wheel, "w") as packed:
            packed.writestr("onnxruntime/__init__.py", "")
    write_dag(cases := tmp_path / "project/cases")
    write_script(cases, 'pytest_plugins = ["quantrepro.pytest_plugin"]', "conftest.py")
    write_script(cases.parent, "[pytest]\ntestpaths = cases", "pytest.ini")
    write_script(tmp_path, "raise SystemExit('this is not the project')", "conftest.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--co",
        "-q",
        *(o.format(wheel=wheel) for o in options),
    ]
    done = subprocess.run(command, cwd=cases.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("cases/dag.py::minimal[wheel-1.33.0")


@pytest.mark.slow
def test_the_triage_steps_of_the_workflows_other_platforms_work(tmp_path):
    workflow = (REPOSITORY / ".github/workflows/matrix.yml").read_text("utf-8")
    [job] = re.findall(r"(?s)\n  platform:\n.*?\n\n", workflow)
    assert "os: [windows-latest, macos-latest, ubuntu-24.04-arm]" in job
    assert "run: python bootstrap.py quantrepro run --quick --ort latest\n" in job
    (tmp_path / "tests").symlink_to(REPOSITORY / "tests")
    steps = re.findall(r"run: \|\n((?: {10}.*\n)+)", job)
    for step in steps:
        script = step.replace("python bootstrap.py", f"{shlex.quote(sys.executable)} -m")
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert len(steps) == 2


@pytest.mark.parametrize(
    ("case", "pretence", "place"),
    [
        ("calibration_out_of_memory", "sys.platform = 'darwin'", "Linux"),
        ("int8_slice_type", "platform.machine = lambda: 'arm64'", "x86"),
    ],
)
def test_a_scenario_for_another_platform_is_named_and_fails_nothing(
    command, monkeypatch, tmp_path, case, pretence, place
):
    code = f"import platform, sys\n{pretence}"
    monkeypatch.setattr(processes, "worker_command", booting_after(code))
    said = command("run", f"{case}::minimal", f"--ort={LATEST}", "--no-fork", "--json=lines.jsonl")
    [line] = lines_of(tmp_path / "lines.jsonl")
    assert (line["verdict"], line["status"]) == ("unsupported", "skipped")
    assert f"runs only on {place}" in " ".join(said.split())


def test_a_difference_on_another_platform_is_no_good_news(monkeypatch):
    [trial] = plan_trials(select(["resnet50_dag::minimal"]).scenarios, parse_spec(BROKEN))
    gone = partial(expectation.standing, trial, Judgement(Verdict.CLEAN), None, no_wheel=False)
    monkeypatch.setattr(expectation, "this_platform", lambda: "macOS arm64")
    assert (gone().status, "record" in gone().problem) == ("differs", False)
    assert "that of Linux x86-64, and this is macOS arm64" in gone().problem
