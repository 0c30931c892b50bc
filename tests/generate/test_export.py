"""Exports, run by a real stack's own Python, which has no quantrepro."""

import inspect
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from quantrepro import Crashes
from quantrepro.cases.catalog import select
from quantrepro.cases.module import load_case
from quantrepro.commands import run_command
from quantrepro.core.cpu import native_cpu
from quantrepro.generate.export import write_export
from quantrepro.judge.verdict import judge
from quantrepro.stacks.declared import stack_named
from tests.support.made_up_histories import ESCAPES, HOSTILE
from tests.support.small_cases import BROKEN, FIXED, HEADER, LATEST, write_case, write_dag

STATUS = {"reproduced": 1, "clean": 0}


def wanted_runs():
    """For each quick scenario and each of the two verdicts, the releases recorded with it."""
    features = native_cpu().features
    for module, scenarios in select(quick=True).scenarios.items():
        for scenario in scenarios if module.runtime == "cpu" else ():
            entries = module.history.scenarios.get(scenario.name, {})
            can_show = all((name in features) == has for name, has in scenario.cpu.items())
            for verdict in STATUS if can_show else ["clean"]:
                if found := [release for release, e in entries.items() if e.verdict == verdict]:
                    yield module, scenario, verdict, found


def on_few_stacks(pending):
    """The releases that other tests make anyway, and then whichever serves the most runs.

    All are marked as thorough, but for the first run of every fourth case.
    """
    usual = [LATEST, BROKEN, FIXED]
    firsts = {run[0].name: run[1:3] for run in reversed(pending)}
    sample = {name: firsts[name] for name in sorted(firsts)[::4]}
    while pending:
        counts = Counter(release for *_, found in pending for release in found)
        release = usual.pop(0) if usual else counts.most_common(1)[0][0]
        for module, scenario, verdict, found in pending:
            if release in found:
                name = f"{module.name}.{scenario.name}-{release}-{verdict}"
                sampled = sample.get(module.name) == (scenario, verdict)
                marks = [] if sampled else pytest.mark.thorough
                yield pytest.param(module, scenario, release, verdict, id=name, marks=marks)
        pending = [run for run in pending if release not in run[-1]]


def run_script(engine, folder, release):
    python = engine.stacks.get(stack_named(release)).python
    variables = {"PATH": os.environ["PATH"], "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run(
        [python, folder / "repro.py"],
        env=variables,
        cwd=folder.parent,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )


@pytest.fixture
def exported(engine, tmp_path):
    """Export the last scenario of a case of the test's own, and run it."""

    def run(scenarios, **case):
        module = load_case(write_case(tmp_path, scenarios, **case))
        *_, scenario = module.case.scenarios.values()
        write_export(tmp_path / "an export é", module, scenario, stack_named(FIXED), engine)
        for path in tmp_path.glob("*.py"):
            path.unlink()
        return run_script(engine, tmp_path / "an export é", FIXED)

    return run


@pytest.mark.parametrize(
    ("module", "scenario", "release", "verdict"), list(on_few_stacks(list(wanted_runs())))
)
def test_a_quick_scenario_exports(engine, tmp_path, module, scenario, release, verdict):
    write_export(tmp_path / "export", module, scenario, stack_named(release), engine)
    done = run_script(engine, tmp_path / "export", release)
    if verdict == "reproduced" and done.returncode < 0:
        crashes = [part for part in scenario.symptom.parts() if isinstance(part, Crashes)]
        assert any(signal.Signals(-done.returncode).name in part.signals for part in crashes)
        return
    assert done.returncode == STATUS[verdict], done.stderr
    assert ("The bug shows" if verdict == "reproduced" else "The bug does not show") in done.stdout


def test_the_command_pins_the_release_that_shows_the_bug(quantrepro, engine, tmp_path):
    assert quantrepro("export", write_dag(tmp_path)).status == 0
    folder = tmp_path / "dag-minimal"
    pins = dict(line.split("==") for line in (folder / "requirements.txt").read_text().split())
    assert pins == engine.stacks.get(stack_named(BROKEN)).packages
    assert "python3.8 -m venv" in (folder / "README.md").read_text(encoding="utf-8")
    script = (folder / "repro.py").read_text(encoding="utf-8")
    assert "def minimal(trial)" in script
    assert not any(word in script for word in ("quantrepro", "@case", "save_graph"))
    done = run_script(engine, folder, BROKEN)
    assert done.returncode == 1
    assert done.stderr.endswith("AssertionError: Graph is not a DAG\n")
    assert os.listdir(folder / "model") == ["model.onnx"]


@pytest.mark.parametrize(
    ("symptom", "body", "status", "said"),
    [
        ("BOOM", "raise RuntimeError('boom')", 2, "RuntimeError: boom"),
        ("BOOM", "pass", 2, "no quantized model was run and compared"),
        ("BOOM", "trial.quantize_dynamic(novel=1)", 77, "unsupported: this release's"),
        ("Warns('odd ... shape')", "os.write(2, b'odd new shape'); passes(trial)", 1, "new shape"),
        ("Warns('odd shape')", "os.write(2, b'odd shape'); explode()", 1, "RuntimeError: boom"),
        ("WrongNumbers('off')", "trial.assert_equal(1, 2, symptom=WrongNumbers('off'))", 1, "off:"),
        ("WrongNumbers('off')", "trial.assert_equal(1, 2)", 2, "largest difference is 1"),
        ("Crashes()", "os.kill(os.getpid(), signal.SIGSEGV)", -signal.SIGSEGV, "Segmentation"),
    ],
)
def test_the_exit_status_tells_the_bug_from_other_ends(exported, symptom, body, status, said):
    done = exported(f"@case.scenario(matmul, symptom={symptom})\ndef last(trial):\n    {body}\n")
    assert done.returncode == status
    assert said in done.stderr


def test_a_scenario_may_use_another_and_a_module_beside_it(exported, tmp_path):
    (tmp_path / "_beside.py").write_text("from quantrepro import normal\nY = normal(2)\n")
    done = exported("""
        @case.workaround(first)
        def workaround_none(trial):
            from ._beside import Y
            first.body(trial)
    """)
    assert (done.returncode, done.stdout) == (1, "The bug shows: RuntimeError: boom (in explode)\n")


def test_a_file_that_a_scenario_names_goes_with_it(exported, tmp_path):
    (tmp_path / "word.txt").write_text("boom")
    done = exported("""
        @case.scenario(matmul, symptom=Raises("KeyError", "boom"))
        def it(trial):
            raise KeyError(open(os.path.join(os.path.dirname(__file__), "word.txt")).read())
    """)
    assert done.returncode == 1, done.stderr


def test_a_scenario_made_by_other_code_is_exported_with_its_case(exported):
    done = exported("case.scenario(matmul, symptom=BOOM)(passes)")
    assert (done.returncode, done.stdout) == (0, "The bug does not show.\n")


@pytest.mark.parametrize("lacking", ["numpy", "onnxruntime", "support.py", "library", "model"])
def test_an_export_that_cannot_start_does_not_say_that_the_bug_shows(engine, tmp_path, lacking):
    module, folder = load_case(write_case(tmp_path)), tmp_path / "export"
    write_export(folder, module, module.scenario("first"), stack_named(FIXED), engine)
    (folder / "repro.py").write_text(
        (folder / "repro.py").read_text().replace("    explode()", "    import onnxruntime")
    )
    if (folder / lacking).exists():
        (folder / lacking).rename(folder / "elsewhere")
    else:  # the script's folder comes first on its path
        (folder / f"{lacking}.py").write_text(f"raise ModuleNotFoundError('No module {lacking}')")
    done = run_script(engine, folder, FIXED)
    named = "quantrepro" if lacking == "library" else lacking.removesuffix(".py")
    assert (done.returncode, named in done.stderr) == (2, True)


def test_an_export_carries_the_very_code_that_trials_run_and_triage_takes_it(
    command, ask, tmp_path
):
    command("export", write_dag(tmp_path), "--out=e")
    source = Path(inspect.getfile(judge))
    [copy] = (tmp_path / "e/library").rglob(source.name)
    assert copy.read_bytes() == source.read_bytes()
    answer = ask("e/repro.py", f"--ort={BROKEN},{FIXED}")
    assert answer.verdicts == {BROKEN: "reproduced", FIXED: "clean"}


def test_an_export_exits_with_2_in_an_empty_environment(engine, tmp_path):
    module = select(["relu_dropped"]).cases[0]
    write_export(tmp_path / "e", module, module.scenario("minimal"), stack_named(BROKEN), engine)
    done = subprocess.run([sys.executable, "-S", tmp_path / "e/repro.py"], capture_output=True)
    assert (done.returncode, b"No module named 'numpy'" in done.stderr) == (2, True)


def test_a_title_cannot_become_code(exported):
    title = f'""" + exit(9) + """ \\N {HOSTILE} {ESCAPES} "'
    done = exported("", header=repr(title) + HEADER.split('"""', 2)[2])
    assert done.returncode == 1
    assert "The bug shows" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dag.py", "--out", "."], "already exists"),
        (["dag.py", "--out", "dag.py/below"], "cannot be written"),
        (["dag.py::minimol"], "Nearest: minimal"),
        (["dag.py", "--ort", "1.17.2"], "Nearest: 1.17.1, 1.17.3"),
        (["dag.py", "--ort", "lpot-1.5.1"], "lpot-1.5.1 is not one"),
        (["."], "several cases"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_dag(tmp_path)
    write_case(tmp_path)
    before = sorted(os.listdir())
    assert run_command(["export", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert sorted(os.listdir()) == before
