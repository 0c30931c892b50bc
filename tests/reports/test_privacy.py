"""What is made for sharing holds no home folder, and nothing of the user's model by default."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from quantrepro.cache import cache_root
from tests.support.buggy_models import STATIC, save_dag
from tests.support.small_cases import BROKEN, LATEST, write_case
from tests.support.small_scripts import write_conv, write_script


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder, with the real cache. Commands run outside it."""
    monkeypatch.setenv("QUANTREPRO_CACHE", str(cache_root()))
    (folder := tmp_path / "ann-secret").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def holding(word, *places):
    files = [f for place in places for f in [place, *place.rglob("*")] if f.is_file()]
    assert files
    return [file.name for file in files if word.encode() in file.read_bytes()]


def test_a_reduced_model_is_anonymous_unless_told_otherwise(command, tmp_path):
    model = onnx.load(save_dag(tmp_path / "m.onnx"))
    path = "/home/secret/project/train.py"
    model.doc_string = model.producer_name = model.graph.doc_string = model.graph.name = path
    model.metadata_props.add(key="secret_key", value=path)
    for part in [*model.graph.node, *model.graph.input, *model.graph.initializer]:
        part.doc_string = path
        part.metadata_props.add(key="stack_trace", value=path)
    for node in model.graph.node:
        node.name = f"/secret/{node.name}"
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.full((1, 3, 8, 8), 0.4321, np.float32))
    said = command("reduce", "m.onnx", *STATIC, "--data=x.npy", "-o", "out/small.onnx")
    assert holding("secret", tmp_path / "out") == []
    assert not any((x == np.float32(0.4321)).any() for x in np.load("out/small.npz").values())
    assert "/secret/Relu_positive" in said
    command("reduce", "m.onnx", *STATIC, "--no-anonymize", "-o", "own/small.onnx")
    assert {"small.onnx", "small.txt"} <= set(holding("secret", tmp_path / "own"))


def test_no_report_of_ones_own_case_holds_the_home_folder(command, home, tmp_path):
    case = write_case(home)
    command("run", case, f"--ort={LATEST}", "--out=run", status=1)
    command("report", "--recorded", "--cases", home, "--out=recorded")
    command("export", case, f"--ort={LATEST}", "--out=export")
    shared = [Path("run/report.md"), Path("run/report.html"), Path("recorded"), Path("export")]
    assert holding("ann-secret", *shared) == []


def test_no_answer_for_a_thread_holds_the_home_folder(command, home):
    model = write_conv(home / "models")
    text = f"""
        import onnxruntime
        print({str(home)!r})
        onnxruntime.InferenceSession({str(model)!r}).run(None, {{}})
    """
    script = write_script(model.parent, text)
    (home / "check.py").write_text("def close(a, e, b): assert False, __file__")
    (home / "log.txt").write_text(f'File "{script}", line 1, in f\nKeyError: {str(model)!r}')
    for number, (status, *arguments) in enumerate(
        [
            (3, script, f"--ort={LATEST}", "--file", home / "log.txt"),
            (3, script, f"--ort={LATEST}", "--no-sandbox"),
            (0, model, "--dynamic", f"--ort={BROKEN}", "--check", f"{home}/check.py:close"),
            (0, home / "log.txt"),
        ]
    ):
        command("triage", *arguments, f"--markdown=answers/{number}.md", status=status)
    assert holding("ann-secret", Path("answers")) == []
