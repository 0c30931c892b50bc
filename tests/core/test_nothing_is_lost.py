"""Every command that writes, with every output option, aimed at files that must not be lost."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from quantrepro import normal, save_graph
from quantrepro.commands import run_command
from tests.support.buggy_models import save_annotated_gemm
from tests.support.hunt_plans import plan, steer_to
from tests.support.places import STORED
from tests.support.small_cases import BROKEN, LATEST, write_dag
from tests.support.small_models import DYNAMIC, save_mlp
from tests.support.small_scripts import write_script


class Output(NamedTuple):
    command: str
    """With `{}` for where it writes."""
    name: str
    inputs: tuple[str, ...] = ()


MODEL = f"triage m.onnx {' '.join(DYNAMIC)} --data=x.npy --ort={LATEST} --spans-only"
SCRIPT = f"triage script.py --ort={LATEST} --spans-only"
RUN, HUNT = f"run dag.py --ort={BROKEN}", f"hunt --graphs=2 --ort={BROKEN}"
OF_THE_MODEL = ("m.onnx", "m.onnx.data", "x.npy")
OUTPUTS = {
    "triage model --json": Output(f"{MODEL} --json={{}}", "a.jsonl", OF_THE_MODEL),
    "triage model --markdown": Output(f"{MODEL} --markdown={{}}", "a.md", OF_THE_MODEL),
    "triage --save": Output(f"{MODEL} --save={{}}", "q.onnx", OF_THE_MODEL),
    "triage script --json": Output(
        f"{SCRIPT} --json={{}}", "a.jsonl", ("script.py", "config.json")
    ),
    "triage log --markdown": Output("triage log.txt --markdown={}", "a.md", ("log.txt",)),
    "triage log --json": Output("triage log.txt --json={}", "a.jsonl", ("log.txt",)),
    "run --json": Output(f"{RUN} --out=other --json={{}}", "a.jsonl", ("dag.py", "m.onnx")),
    "run --out": Output(f"{RUN} --out={{}}", "report", ("dag.py",)),
    "report --out": Output("report --recorded --cases=. --out={}", "report", ("dag.py",)),
    "export --out": Output(f"export dag.py --ort={BROKEN} --out={{}}", "export", ("dag.py",)),
    "reduce -o": Output("reduce gemm.onnx --dynamic --ort=1.20.1 -o {}", "s.onnx", ("gemm.onnx",)),
    "new --cases": Output("new gemm --from=small.onnx --ort=1.20.1 --cases={}", "new", ("dag.py",)),
    "hunt --out": Output(f"{HUNT} --out={{}}", "hunt", ("log.txt",)),
    "hunt --json": Output(f"{HUNT} --out=other --json={{}}", "a.jsonl", ("m.onnx",)),
    "hunt --merge --out": Output("hunt --merge found --out={}", "hunt", ("found/hunt.json",)),
}
PASSES = plan("dense layer")
FAILS = plan("Conv", "Concat", "Relu", "Conv", quantizer="QDQ", settings=("uint8",), opset=11)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(command, monkeypatch, capsys):
    def status_of(line, place=""):
        steer_to(monkeypatch, PASSES, FAILS)
        status = run_command(line.format(place).split())
        capsys.readouterr()
        return status

    return status_of


def write_inputs(folder, run, output):
    model = onnx.load(save_mlp(folder / "m.onnx"))
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    write_script(folder, "import json, onnxruntime\njson.load(open('config.json'))")
    (folder / "config.json").write_text("{}")
    (folder / "log.txt").write_text("AssertionError: Graph is not a DAG")
    write_dag(folder)
    save_annotated_gemm(folder / "gemm.onnx")
    if "small.onnx" in output.command:
        assert run(OUTPUTS["reduce -o"].command, "small.onnx") == 0
    if "found" in output.command:
        assert run(OUTPUTS["hunt --out"].command, "found") == 0


@st.composite
def tampering(draw):
    """What a user may have done to a file: written their own there, or changed ours."""
    own = draw(
        st.sampled_from([b"My notes\n", b'{"mine": 1}\n', b"\x08\x07\x00\xff", b"# Notes\n"])
    )
    place = draw(st.floats(0, 1))
    return draw(
        st.sampled_from(
            [
                lambda ours: own,
                lambda ours: ours + own,
                lambda ours: own + ours,
                lambda ours: ours[: int(place * len(ours))] + own + ours[int(place * len(ours)) :],
            ]
        )
    )


@pytest.mark.parametrize("examples", [6, pytest.param(40, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("name", OUTPUTS)
def test_no_output_loses_an_input_a_strangers_file_or_an_edit(run, tmp_path, name, examples):
    output = OUTPUTS[name]
    write_inputs(tmp_path, run, output)
    inputs = contents(tmp_path)
    for path in output.inputs:
        (tmp_path / "link").unlink(missing_ok=True)
        (tmp_path / "link").symlink_to(path)
        for spelling in (path, f"./{path}", tmp_path / path, "link"):
            assert run(output.command, spelling) == 2
    (tmp_path / "link").unlink()
    assert contents(tmp_path) == inputs

    place = Path("out", output.name)
    assert run(output.command, place) == 0
    ours = contents(tmp_path / "out")
    assert "--graphs" not in output.command or any(map(Path.exists, tmp_path.rglob("small.onnx")))
    if name not in ("export --out", "new --cases"):  # what these write is the user's to edit
        assert run(output.command, place) == 0
        assert contents(tmp_path / "out").keys() == ours.keys()
        ours = contents(tmp_path / "out")

    @settings(
        max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.sampled_from(sorted(ours)), tampering())
    def nothing_is_lost(file, tamper):
        shutil.rmtree(tmp_path / "out")
        for path, content in {**ours, file: tamper(ours[file])}.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        before = contents(tmp_path / "out")
        if run(output.command, place) == 2:
            assert contents(tmp_path / "out") == before
        else:
            assert before[file] in contents(tmp_path / "out").values()

    nothing_is_lost()
    assert inputs.items() <= contents(tmp_path).items()


def test_our_own_output_of_another_kind_is_not_replaced(run, tmp_path):
    write_inputs(tmp_path, run, OUTPUTS["run --out"])
    names = ["triage model --json", "triage model --markdown", "triage --save", "run --json"]
    for first in names:
        assert run(OUTPUTS[first].command, "file") == 0
        written = (tmp_path / "file").read_bytes()
        assert {run(OUTPUTS[other].command, "file") for other in names if other != first} == {2}
        assert (tmp_path / "file").read_bytes() == written
        (tmp_path / "file").unlink()


def test_the_text_on_standard_input_is_an_input(python, tmp_path):
    (tmp_path / "log.txt").write_text("AssertionError: Graph is not a DAG")
    assert python("quantrepro", "triage", "log.txt", "--markdown=a.md").status == 0
    before = (tmp_path / "a.md").read_bytes()
    with (tmp_path / "a.md").open() as text:
        line = [sys.executable, "-m", "quantrepro", "triage", "-", "--markdown=a.md"]
        done = subprocess.run(line, stdin=text, cwd=tmp_path, capture_output=True, check=False)
    assert (done.returncode, (tmp_path / "a.md").read_bytes()) == (2, before)


def test_only_a_model_that_passed_is_saved(ask, tmp_path):
    save_mlp(tmp_path / "m.onnx")
    ask("m.onnx", *DYNAMIC, "--save=good.onnx")
    good = (tmp_path / "good.onnx").read_bytes()
    for name in ("good.onnx", "new.onnx"):
        answer = ask("m.onnx", *DYNAMIC, "--tolerance=0", f"--save={name}", status=1)
        assert f"did not pass, so `{name}` was not written" in answer.said
    assert ((tmp_path / "good.onnx").read_bytes(), (tmp_path / "new.onnx").exists()) == (
        good,
        False,
    )
    shutil.copy(tmp_path / "m.onnx", tmp_path / "float.onnx")
    assert "would be lost" in ask("m.onnx", *DYNAMIC, "--save=float.onnx", status=2).said


def test_a_saved_models_external_data_is_replaced_or_removed_with_it(ask, tmp_path):
    graph = "(float[N,64] x) => (float[N,64] y) { y = MatMul(x, w) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(64, 64))
    external = "m.onnx", *DYNAMIC, "--option=use_external_data_format=True", "--save=out/q.onnx"
    ask(*external)
    ask(*external)
    data = tmp_path / "out/q.onnx.data"
    saved = data.read_bytes()
    data.write_bytes(np.zeros(len(saved), "u1").tobytes())
    ask(*external, status=2)
    data.write_bytes(saved)
    ask("m.onnx", *DYNAMIC, "--save=out/q.onnx")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["q.onnx"]


def test_lines_that_the_released_version_wrote_count_as_ours(run, tmp_path):
    write_inputs(tmp_path, run, OUTPUTS["run --json"])
    for stored, name in {"results": "run --json", "triage": "triage model --json"}.items():
        shutil.copy(STORED / f"{stored}.jsonl", tmp_path / "old.jsonl")
        assert run(OUTPUTS[name].command, "old.jsonl") == 0
    assert not list(tmp_path.glob("*.bak"))


def test_recording_keeps_a_historys_comments(command, tmp_path):
    write_dag(tmp_path)
    command("record", "dag.py", f"--ort={BROKEN}")
    history = tmp_path / "dag.history.toml"
    text = history.read_text().replace("[scenarios]", "# Checked twice\n[scenarios]")
    text = text.replace('"clean" },', '"clean" },  # the fix') + "# The end\n"
    history.write_text(text)
    command("record", "dag.py", f"--ort={LATEST}")
    after = history.read_text()
    assert LATEST in after
    assert all(after.count(each) == 1 for each in ("# Checked twice", "# the fix", "# The end"))
