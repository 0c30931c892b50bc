"""The ways in: the command, an installed copy, nox and the workflow."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.version import Version
from uv import find_uv_bin

from quantrepro.stacks.declared import releases
from tests.support.buggy_models import save_dag
from tests.support.places import REPOSITORY
from tests.support.small_cases import BROKEN, LATEST, needs, write_case, write_dag


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet_dag"], "Unknown case 'resnet_dag'. Nearest: resnet50_dag"),
        (["resnet50_dag::minmal"], "Nearest: minimal"),
        (["--ort", "1.13.0"], "Nearest: 1.12.1, 1.13.1"),
        (["nowhere/case.py"], "There is no case module or folder"),
        (["--shard", "3/2"], "--shard takes I/N"),
        (["--jobs", "0"], "--jobs"),
        (["t5_over_2gb", "--quick"], "There is nothing to run"),
    ],
)
def test_bad_usage_names_the_cause_and_writes_nothing(quantrepro, tmp_path, arguments, message):
    ran = quantrepro("run", *arguments)
    assert ran.status == 2
    assert message in ran.err + ran.out
    assert "Traceback" not in ran.err
    assert [*tmp_path.iterdir()] == []


def test_a_mistyped_output_leaves_the_last_results(quantrepro, tmp_path):
    arguments = ["run", write_dag(tmp_path), "--ort", BROKEN]
    first = quantrepro(*arguments).results
    refused = quantrepro(*arguments, "--json", tmp_path)
    assert (refused.status, refused.results) == (2, first)
    assert len(quantrepro(*arguments).results) == len(first) == 1


def test_a_case_that_does_not_import_does_not_stop_the_others(quantrepro, tmp_path):
    write_dag(tmp_path)
    write_case(tmp_path, "def oops(:", name="broken")
    ran = quantrepro("run", "--cases", tmp_path, "--ort", BROKEN)
    assert (ran.status, ran.verdicts) == (2, {("minimal", BROKEN): "reproduced"})
    assert "The case broken does not import" in ran.err


def test_a_case_saved_on_windows_runs_like_any_other(quantrepro, tmp_path):
    for path in (write_dag(tmp_path), tmp_path / "dag.history.toml"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    ran = quantrepro("run", tmp_path, "--ort", BROKEN)
    assert (ran.status, ran.verdicts) == (0, {("minimal", BROKEN): "reproduced"})


@pytest.mark.slow
def test_an_installed_wheel_works_in_an_unrelated_folder(tmp_path):
    source, uv = tmp_path / "source", find_uv_bin()
    shutil.copytree(REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"))
    subprocess.run([uv, "build", "-q", "--wheel", source, "-o", tmp_path], check=True)
    shutil.rmtree(source)
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, tmp_path / "venv"], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([uv, "pip", "install", "-q", "-p", tmp_path / "venv", wheel], check=True)

    one_of_each_folder = ["resnet50_dag", "pool_dilations", "optimize_model_removed"]
    installed = tmp_path / "venv/bin/quantrepro"
    command = [installed, "run", *one_of_each_folder, "--quick", "--ort", LATEST]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "resnet50_dag" in (tmp_path / "quantrepro-report/report.html").read_text("utf-8")


def test_nox_has_a_session_for_each_release(python):
    listed = python("nox", "-f", REPOSITORY / "noxfile.py", "--list").out
    assert all(f"ort({release})" in listed for release in releases())
    assert all(f"* {session}" in listed for session in ("lint", "types", "tests", "cases"))


@needs("actionlint")
def test_the_workflow_passes_actionlint():
    workflows = [*map(os.fspath, REPOSITORY.glob(".github/workflows/*.yml"))]
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout) == (1, 0, "")


@pytest.mark.thorough
def test_the_lowest_versions_that_are_declared_work(tmp_path):
    source, uv = tmp_path / "source", find_uv_bin()
    shutil.copytree(REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"))
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, tmp_path / "venv"], check=True)
    declared = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
    install = [uv, "pip", "install", "-q", "-p", tmp_path / "venv", "--resolution=lowest-direct"]
    subprocess.run([*install, source, *declared["dependencies"]], check=True)
    python = tmp_path / "venv/bin/python"
    listed = subprocess.check_output([uv, "pip", "freeze", "-q", "-p", python], text=True)
    installed = dict(line.split("==") for line in listed.splitlines() if "==" in line)
    for name, bound in (line.partition(",")[0].split(">=") for line in declared["dependencies"]):
        lowest = (*Version(bound).release, 0)[:2]
        assert Version(installed[name]).release[:2] == lowest, f"{name} {bound} cannot be had"

    save_dag(tmp_path / "dag.onnx")
    (tmp_path / "issue.md").write_text("```\n%time print(1)\nimport onnxruntime\n```")
    ort = f"--ort={BROKEN},{LATEST}"
    for command in [
        ["quantrepro", "triage", "issue.md", "--run", f"--ort={LATEST}"],
        ["quantrepro", "triage", "dag.onnx", "--static", ort, "--json=lines.jsonl"],
        [
            "quantrepro",
            "reduce",
            "dag.onnx",
            "--static",
            f"--ort={BROKEN}",
            "--anonymize",
            "-o",
            "s.onnx",
        ],
        ["quantrepro", "new", "mine", "--from=s.onnx", ort],
        ["quantrepro", "export", "cases/mine.py"],
        ["quantrepro", "run", "--quick", "relu_dropped", "--ort=latest"],
        ["quantrepro", "hunt", "--graphs=8"],
        ["pytest", "-pquantrepro.pytest_plugin", "cases", "-n2"],
    ]:
        done = subprocess.run(
            [python, "-m", *command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "lines.jsonl").read_text().count('"verdict":"reproduced"') == 1
