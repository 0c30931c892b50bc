"""Fixtures for the harness's tests. Real stacks come from the user's cache, and are made once."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from quantrepro.commands import run_command
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import emulator
from quantrepro.reduce import first_runs
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import HOST
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_models import Answer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("QUANTREPRO_CASES", None)
os.environ.pop("GITHUB_STEP_SUMMARY", None)
# A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_START_PROCESSES = {"python", "command", "engine", "tab", "latest"}
"""The fixtures through which tests reach a stack or Chromium."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests of `nox -s fast`. One that needs a stack by another way is marked `slow`."""
    for item in items:
        marked = any(map(item.get_closest_marker, ("slow", "thorough")))
        if not marked and _START_PROCESSES.isdisjoint(item.fixturenames):
            item.add_marker("fast")


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def results(self):
        """The lines of the default result file."""
        text = (self.folder / "quantrepro-report/results.jsonl").read_text(encoding="utf-8")
        return [json.loads(line) for line in text.splitlines()]

    @property
    def verdicts(self):
        return {(line["scenario"], line["column"]): line["verdict"] for line in self.results}


@pytest.fixture
def python(tmp_path):
    """Run `python -m MODULE ...` in the test's folder. Keywords are environment variables."""

    def run(module, *arguments, **variables):
        done = subprocess.run(
            [sys.executable, "-m", module, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            capture_output=True,
            encoding="utf-8",
            check=False,
            timeout=900,
        )
        return Ran(done.returncode, done.stdout, done.stderr, tmp_path)

    return run


@pytest.fixture
def quantrepro(python, request, tmp_path):
    """Run the real command in the test's folder. Triage, which most tests call, runs in this
    process unless it needs an environment of its own.
    """

    def run(*arguments, **variables):
        if variables or arguments[0] != "triage":
            return python("quantrepro", *arguments, **variables)
        request.getfixturevalue("command")
        capsys = request.getfixturevalue("capsys")
        status = run_command(list(map(str, arguments)))
        return Ran(status, *capsys.readouterr(), tmp_path)

    return run


@pytest.fixture(scope="session")
def shared_server():
    """What `Engine._server` does, but the usual releases import ORT once for all the tests."""
    own, usual = Engine._server, {HOST, *map(stack_named, (BROKEN, FIXED, LATEST))}
    with Engine() as shared:

        def server(engine, environment):
            plain = engine.cache.root == shared.cache.root and not (engine._preload or emulator())
            return own(shared if plain and environment.stack in usual else engine, environment)

        yield server


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, shared_server):
    """Run a command in this process, which has paid for its imports. Returns what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Engine, "_server", shared_server)
    monkeypatch.setattr(first_runs, "runs_for", lambda model: 1)

    def run(*arguments, status=0):
        ended = run_command(list(map(str, arguments)))
        printed = "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return run


@pytest.fixture
def ask(command, tmp_path):
    """Triage on the latest release, unless the arguments say otherwise."""

    def run(*arguments, status=0, remedies=False):
        (lines := tmp_path / "lines.jsonl").unlink(missing_ok=True)
        more = [] if any(str(a).startswith("--ort") for a in arguments) else [f"--ort={LATEST}"]
        more += ["--verbose"] if remedies else ["--verbose", "--spans-only"]
        return Answer(command("triage", *arguments, *more, "--json", lines, status=status), lines)

    return run


@pytest.fixture(scope="module")
def engine():
    with Engine() as started:
        yield started
