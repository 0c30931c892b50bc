"""Users' scripts, on real releases."""

import re
import socket

import pytest

from quantrepro.cases.catalog import select
from quantrepro.inputs.script import read_script
from quantrepro.stacks.declared import stack_named
from quantrepro.triage.request import Options, Request
from quantrepro.triage.script_experiment import ScriptExperiment
from tests.support.small_cases import BROKEN, FIXED, LATEST
from tests.support.small_scripts import DAG_SCRIPT, triage, verdicts, write_dag_model, write_script

BOTH = f"{BROKEN},{LATEST}"


@pytest.fixture
def run(engine, tmp_path):
    """The trial of a script on one release."""

    def trial(text, release=LATEST, sandboxed=True):
        (tmp_path / "report").mkdir(exist_ok=True)
        script = read_script(write_script(tmp_path / "report", text))
        request = Request(script, Options(no_sandbox=not sandboxed))
        return ScriptExperiment.of(engine, request, request.given).trial(
            release, stack_named(release)
        )

    return trial


def test_a_script_gets_its_spans_its_case_and_its_blame(quantrepro, tmp_path):
    (folder := tmp_path / "report").mkdir()
    write_dag_model(folder)
    script = write_script(folder, DAG_SCRIPT)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    options = ["--reported", "onnxruntime==1.11.0", "--ort", f"{FIXED},{LATEST}"]
    ran, said, lines = triage(quantrepro, script, *options, "--markdown", "a.md")
    assert ran.status == 0
    assert list(verdicts(lines).items()) == [
        (BROKEN, "reproduced"),
        (LATEST, "clean"),
        (FIXED, "clean"),
    ]
    assert lines[BROKEN]["known"] == ["resnet50_dag.NOT_A_DAG"]
    assert lines[FIXED]["blame"] == ["onnxruntime"]
    assert f"It is fixed after {BROKEN}, by {FIXED}." in said
    assert "rests on its own checks" in said
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    markdown = (tmp_path / "a.md").read_text("utf-8")
    assert 'File "site-packages/onnxruntime/quantization/onnx_model.py"' in markdown
    assert str(tmp_path) not in markdown


def test_blame_follows_a_dependency(quantrepro, tmp_path):
    script = write_script(
        tmp_path, "import onnx, onnxruntime\nassert onnx.defs.onnx_opset_version() > 16"
    )
    _, said, lines = triage(quantrepro, script, "--ort", f"{BROKEN},{FIXED}")
    assert lines[FIXED]["blame"] == ["onnx"]
    assert "the change follows onnx." in said
    assert "latest release was not run" in said


def test_a_script_that_fails_for_its_own_reasons_reproduces_nothing(quantrepro, tmp_path):
    script = write_script(tmp_path, "print(undefined)")
    ran, said, lines = triage(quantrepro, script, "--reported", BROKEN, "--ort", LATEST)
    assert (ran.status, set(verdicts(lines).values())) == (3, {"unexplained"})
    assert "Nothing is learnt" in said


@pytest.mark.parametrize(
    ("text", "said"),
    [("import torch", "imports torch.*--with"), ("open('data.csv')", "needs data.csv")],
)
def test_a_missing_package_or_file_stops_it_at_once(quantrepro, tmp_path, text, said):
    ran, _, lines = triage(quantrepro, write_script(tmp_path, text))
    assert (ran.status, lines) == (2, {})
    assert re.search(said, ran.err)


def test_with_and_metadata_add_packages_as_of_the_releases_day(quantrepro, tmp_path):
    metadata = '# /// script\n# dependencies = ["onnxruntime==1.8.0", "idna"]\n# ///\n'
    script = write_script(tmp_path, f"{metadata}import idna, onnxruntime, toolz")
    _, _, lines = triage(quantrepro, script, "--ort", BROKEN, "--with", "toolz")
    packages = lines[BROKEN]["packages"]
    assert lines[BROKEN]["verdict"] == "clean"
    assert [packages[name] for name in ("onnxruntime", "idna", "toolz")] == [
        BROKEN,
        "3.3",
        "0.11.2",
    ]


def test_without_leaves_out_what_ort_does_not_declare(quantrepro, tmp_path):
    script = write_script(tmp_path, "import onnxruntime.quantization")
    options = ["--ort", "1.25.0", "--without", "sympy", "--without", "onnx-ir"]
    _, _, lines = triage(quantrepro, script, *options)
    assert lines["1.25.0"]["verdict"] == "reproduced"
    assert lines["1.25.0"]["known"] == ["missing_sympy.NO_SYMPY"]


def test_match_sees_file_descriptor_2_and_keeps_other_failures_apart(quantrepro, tmp_path):
    text = """
        import os, sys
        if sys.version_info < (3, 9):
            os.write(2, b"noise\\n" * 9999 + b"scale is 0\\n" + b"noise\\n" * 9999)
        else:
            assert False, "another matter"
    """
    options = ["--match", r"scale is \d", "--ort", BOTH, "--spans-only"]
    _, said, lines = triage(quantrepro, write_script(tmp_path, text), *options)
    assert verdicts(lines) == {BROKEN: "reproduced", LATEST: "unexplained"}
    assert "Whether it is fixed is unknown" in said


def test_a_swallowed_exception_is_clean_but_shown(quantrepro, tmp_path):
    text = (
        "import traceback, onnxruntime\ntry:\n  1 / 0\nexcept Exception:\n  traceback.print_exc()"
    )
    _, said, lines = triage(quantrepro, write_script(tmp_path, text), "--ort", LATEST)
    assert verdicts(lines) == {LATEST: "clean"}
    assert f"On {LATEST}: `ZeroDivisionError: division by zero`" in said


def test_a_timeout_is_no_answer(quantrepro, tmp_path):
    script = write_script(tmp_path, "import time; time.sleep(600)")
    ran, said, lines = triage(quantrepro, script, "--ort", LATEST, "--timeout", "0.5")
    assert (ran.status, verdicts(lines)) == (3, {LATEST: "error"})
    assert "--timeout" in said


def test_an_outcome_that_varies_is_not_called_fixed(quantrepro, tmp_path):
    once = tmp_path / "once"
    text = f"import os, onnxruntime\nif not os.path.exists('{once}'):\n  os.mkdir('{once}'); 1 / 0"
    script = write_script(tmp_path, text)
    _, said, _ = triage(
        quantrepro, script, "--reported", BROKEN, "--ort", LATEST, "--jobs", "1", "--no-sandbox"
    )
    assert "varies between runs" in said
    assert "is fixed" not in said


@pytest.mark.parametrize(
    "text",
    [
        "from onnxruntime.quantization import quant_pre_process",
        "from onnxruntime.quantization import QuantType; QuantType.QInt4",
        "from onnxruntime.quantization import *; quantize_dynamic('a', 'b', activation_type=1)",
        "match 1:\n  case 1: pass",
        "import sys; sys.exit(77)",
        """
        import onnx.parser, onnxruntime
        text = '<ir_version: 9, opset_import: ["" : 11]> g (float x) => (float y) { y = Neg(x) }'
        onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
        """,
    ],
)
def test_what_a_release_lacks_is_unsupported(run, text):
    assert run(text, BROKEN).judgement.verdict == "unsupported"


def test_a_script_runs_as_main_with_its_siblings(run, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/sibling.py").write_text("VALUE = 3")
    text = """
        import argparse, pickle, sibling
        class Mine: pass
        pickle.dumps(Mine())
        argparse.ArgumentParser().parse_args()
        if __name__ == "__main__":
            raise RuntimeError(sibling.VALUE)
    """
    outcome = run(text)
    assert (outcome.failed, outcome.detail) == (True, "RuntimeError: 3 (script.py, line 7)")


def test_two_bare_assertions_are_two_failures_and_one_is_one_on_any_python(run):
    text = "import sys\nassert (\n  max(1,\n  2) == 3\n  and sys)"
    assert run(text, BROKEN).same_as(run(text))
    assert not run("assert 0").same_as(run("pass\nassert 0"))


def test_exits_are_told_apart_by_what_caused_them(run):
    caught = "import sys\ntry:\n  {}\nexcept Exception:\n  sys.exit(1)"
    assert "KeyError" in run(caught.format("raise KeyError('k')")).detail
    printed = "import sys\nprint('{}')\nsys.exit(1)"
    assert not run(printed.format("ValueError: one")).same_as(run(printed.format("KeyError: two")))
    assert run("import os, onnxruntime; os._exit(0)").passed


@pytest.mark.parametrize("sandboxed", [False, True])
def test_a_crash_is_its_signal(run, sandboxed):
    outcome = run("import ctypes; ctypes.string_at(0)", sandboxed=sandboxed)
    assert (outcome.failed, outcome.detail) == (True, "killed by SIGSEGV")


@pytest.mark.parametrize("release", [BROKEN, LATEST])
def test_the_sandbox_hides_files_and_the_network(run, tmp_path, release):
    (tmp_path / "report").mkdir()
    (private := tmp_path / "private.txt").write_text("mine")
    (tmp_path / "report/link.txt").symlink_to(private)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        text = f"""
            import socket, onnxruntime
            for name, attempt in dict(
                read=lambda: open({str(private)!r}).read(),
                link=lambda: open("link.txt").read(),
                write=lambda: open({str(tmp_path / "written")!r}, "w"),
                connect=lambda: socket.create_connection({listener.getsockname()}, 5),
                own=lambda: open("own.txt", "w"),
            ).items():
                try:
                    attempt()
                    print("could", name)
                except OSError:
                    pass
        """
        inside = run(text, release, sandboxed=True)
        assert (inside.passed, inside.seen.stdout.splitlines()) == (True, ["could own"])
        assert not (tmp_path / "written").exists()
        assert run(text, release, sandboxed=False).seen.stdout.count("could") == 5


def test_an_input_is_never_overwritten(quantrepro, tmp_path):
    (tmp_path / "log.txt").write_text("mine")
    assert quantrepro("triage", "log.txt", "--markdown", "./log.txt").status == 2
    assert (tmp_path / "log.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "target", ["resnet50_dag::minimal", "resnet50_dag::empty_resize", "relu_dropped"]
)
def test_an_exported_reproducer_gets_its_recorded_verdicts(quantrepro, target):
    module = select([target]).cases[0]
    scenario = target.partition("::")[2] or next(iter(module.case.scenarios))
    assert quantrepro("export", target, "--out", "e").status == 0
    options = ["--reported", BROKEN, "--ort", FIXED, "--spans-only"]
    _, said, lines = triage(quantrepro, "e/repro.py", *options)
    assert verdicts(lines) == {r: module.history.expected(scenario, r) for r in (BROKEN, FIXED)}
    assert f"It is known as `{module.name}." in said
