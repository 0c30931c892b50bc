"""`--ort` takes an environment as it is, or the Python quantizer of a checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.stacks.spec import parse_one, parse_spec
from tests.support.hunt_plans import plan, steer_to
from tests.support.own_orts import TOOLS, checkout, contents, edit, environment, package_of
from tests.support.small_cases import BROKEN, FIXED, LATEST, needs, write_dag

PLUGIN = "-pquantrepro.pytest_plugin"
MATMUL = os.path.abspath("tests/samples/matmul.onnx")
BOOM = ("quantize.py", "    mode = QuantizationMode.IntegerOps", "    {}['my edit']")


@pytest.fixture(scope="module")
def venv(engine, tmp_path_factory):
    return environment(engine, tmp_path_factory.mktemp("own") / "my env")


@pytest.fixture(scope="module")
def broken(engine, tmp_path_factory):
    """A checkout whose `quantize_dynamic` always fails."""
    return edit(checkout(engine, tmp_path_factory.mktemp("own") / "ort@work, 2"), *BOOM)


@needs("bwrap")
def test_an_environment_runs_the_quick_cases_offline_and_is_unchanged(venv, tmp_path):
    before, cache = contents(venv), tmp_path / "empty cache"
    variables = {**os.environ, "QUANTREPRO_CACHE": str(cache)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--"]
    command = [*offline, sys.executable, "-m", "quantrepro", "run", "--quick", "--ort", venv]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, "The gate passes" in done.stdout) == (0, True), done.stdout[-4000:]
    assert (tmp_path / "quantrepro-report/results.jsonl").read_text().count("\n") > 400
    assert contents(venv) == before
    assert not any((cache / kind).exists() for kind in ("stacks", "downloads", "pythons"))


def test_each_way_to_name_an_environment_is_the_same(venv, monkeypatch):
    monkeypatch.setenv("PATH", f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(venv.parent)
    spellings = ["installed", "python", venv.name, f"{venv}/", str(venv / "bin/python")]
    [stack] = set(map(parse_one, spellings))
    assert (stack.ort, stack.as_typed) == (LATEST, str(venv / "bin/python"))


def test_an_environment_is_held_to_its_own_releases_history(command, engine, tmp_path):
    old = environment(engine, tmp_path / "old", BROKEN)
    printed = " ".join(command("run", write_dag(tmp_path), "--ort", old).split())
    assert "1 reproduced. All as recorded" in printed
    assert f"held to the history of {BROKEN}" in printed


def test_an_environment_finds_its_ort_through_pythonpath(quantrepro, engine, tmp_path):
    bare = environment(engine, tmp_path / "bare", without=["onnxruntime"])
    shutil.copytree(package_of(engine), tmp_path / "build/onnxruntime")
    before = contents(tmp_path / "build")
    ran = quantrepro("run", write_dag(tmp_path), "--ort", bare, PYTHONPATH="build")
    assert (ran.status, ran.results[0]["verdict"]) == (0, "clean"), ran.err
    assert contents(tmp_path / "build") == before


def test_a_package_that_an_environment_lacks_is_named(command, engine, tmp_path):
    lean = environment(engine, tmp_path / "lean", without=["sympy"])
    printed = command("run", "pad_axes_pre_process", "--ort", lean)
    assert "this environment lacks the package sympy" in printed
    assert "is gone" not in printed


@pytest.mark.parametrize("package", ["onnxruntime", "onnx"])
def test_an_environment_that_cannot_quantize_is_bad_input(engine, tmp_path, package):
    with pytest.raises(BadInput, match=f"lacks {package}, so nothing was run"):
        parse_spec(str(environment(engine, tmp_path / "env", without=[package])))


@needs("bwrap")
def test_a_confined_script_sees_an_environment_but_not_the_project_around_it(ask, venv, tmp_path):
    (venv / "secret.txt").write_text("key")
    script = tmp_path / "repro.py"
    script.write_text(
        "import os, sys, onnxruntime.quantization as q\n"
        "assert 'secret.txt' not in os.listdir(sys.prefix)\n"
        "q.quantize_dynamic('matmul.onnx', 'out.onnx')\n"
    )
    shutil.copy(MATMUL, tmp_path)
    before = contents(venv)
    assert ask(script, f"--ort={venv}")["verdict"] == "clean"
    assert contents(venv) == before


def test_nothing_can_be_added_to_an_environment(command, venv):
    printed = command("triage", MATMUL, "--dynamic", "--ort", venv, "--with", "idna", status=2)
    assert "used as it is" in printed


def test_any_folder_of_a_checkout_or_of_a_package_names_its_quantizer(engine, broken):
    inner = ["", "onnxruntime", "onnxruntime/python", TOOLS, f"{TOOLS}/quantization"]
    assert len({parse_one(str(broken / each)).name for each in inner}) == 1
    package = package_of(engine, FIXED)
    stacks = [parse_one(f"{each}@{BROKEN}") for each in (package, package.parent)]
    assert {(stack.ort, stack.name) for stack in stacks} == {(BROKEN, stacks[0].name)}
    assert parse_spec(stacks[0].as_typed).stacks == (stacks[0],)


def test_a_list_may_hold_releases_and_a_folder(engine, tmp_path):
    stacks = parse_spec(f"{checkout(engine, tmp_path)}, latest,{BROKEN}").stacks
    assert [stack.release for stack in stacks] == [BROKEN, LATEST, None]


def test_an_edit_is_picked_up_and_never_reaches_the_release(command, engine, tmp_path):
    source, case = checkout(engine, tmp_path / "ort"), write_dag(tmp_path)
    quantizer = package_of(engine) / "quantization"
    before = {file: file.read_bytes() for file in quantizer.rglob("*.py")}
    assert "native code is the release's" in " ".join(command("run", case, "--ort", source).split())
    edit(
        source,
        "onnx_model.py",
        '"Graph is not a DAG"',
        '"Graph is not a DAG"\n        assert 0, "Graph is not a DAG"',
    )
    assert "It breaks" in command("run", case, "--ort", source, status=1)
    assert {file: file.read_bytes() for file in quantizer.rglob("*.py")} == before
    assert not list(source.rglob("__pycache__"))


def test_a_checkout_over_an_older_release_is_held_to_that_one(command, engine, tmp_path):
    source = checkout(engine, tmp_path / "ort", "1.24.1")
    printed = command("run", "zero_point_127", "--ort", f"{source}@1.23.2")
    assert "`zero_point_127` is gone" in printed


def test_a_checkout_runs_over_a_release_with_libraries_beside_it(command, engine, tmp_path):
    shutil.copytree(package_of(engine, "1.6.0") / "quantization", tmp_path / "ort/quantization")
    assert "The gate passes" in command("run", "xlmr_dynamic_axes::minimal", "--ort=ort@1.6.0")


def test_triage_and_reduce_run_a_checkout(ask, command, broken, tmp_path):
    answer = ask(MATMUL, "--dynamic", f"--ort={broken}")
    assert answer["verdict"] == "reproduced"
    assert "native code is the release's" in answer.said
    printed = command("reduce", MATMUL, "--dynamic", "--ort", broken, "-o", "small.onnx")
    assert "my edit" in printed
    assert "Wrote cases/mine.py" in command("new", "mine", "--from", "small.onnx", "--ort", broken)


def test_a_hunt_gates_a_checkout(command, broken, monkeypatch):
    graphs = steer_to(monkeypatch, plan("dense layer"))
    printed = command("hunt", "--ort", broken, "--baseline", LATEST, graphs, status=1)
    assert "my edit" in printed


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import onnx\n", "import onnx\nimport no_such\n", "No module named 'no_such'"),
        ("def quantize_dynamic(", "def quantize_dynamic((", "SyntaxError"),
    ],
)
def test_a_quantizer_that_does_not_import_gets_no_verdict(
    command, python, engine, tmp_path, old, new, said
):
    source, case = (
        edit(checkout(engine, tmp_path / "ort"), "quantize.py", old, new),
        write_dag(tmp_path),
    )
    for words in (
        ["run", case],
        ["run", "missing_onnx_ir"],
        ["triage", MATMUL, "--dynamic"],
        ["reduce", MATMUL, "--dynamic", "-o", "small.onnx"],
        ["hunt", "--graphs", 5],
        ["why", case],
    ):
        printed = command(*words, "--ort", source, status=2)
        assert ("does not import" in printed, said in printed, "quantize.py" in printed) == (
            True,
        ) * 3
        assert "reproduced" not in printed
    assert not (tmp_path / "quantrepro-report/results.jsonl").exists()
    ran = python("pytest", PLUGIN, case, "--ort", source)
    assert (ran.status, said in ran.err) == (pytest.ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("empty", "is no ORT"),
        ("other", "is no ORT"),
        ("absent/ort", "There is no wheel, folder or Python"),
        ("notes.txt", "does not run as Python"),
        ("empty@0.1", "Unknown release"),
        (f"{sys.executable}@{LATEST}", "has its own native code"),
    ],
)
def test_what_is_no_ort_is_bad_input(tmp_path, monkeypatch, typed, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "other/quantization").mkdir(parents=True)
    (tmp_path / "other/quantization/quantize.py").write_text("def quantize(): ...\n")
    (tmp_path / "notes.txt").write_text("ORT")
    with pytest.raises(BadInput, match=said):
        parse_spec(typed)
