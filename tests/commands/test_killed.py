"""A hunt or a reduction that is killed outright leaves what it had."""

import subprocess
import sys
import time

import numpy as np
import onnx

from quantrepro import normal, save_graph
from quantrepro.hunt.folder import read_folder
from tests.support.small_cases import BROKEN


def killed_once(is_there, tmp_path, *arguments):
    command = [sys.executable, "-m", "quantrepro", *arguments]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=tmp_path, **quiet) as process:
        while process.poll() is None and not is_there():
            time.sleep(0.05)
        process.kill()
    assert process.returncode < 0


def test_a_killed_hunt_leaves_its_findings(command, tmp_path):
    def has_a_finding():
        return (tmp_path / "h/hunt.json").exists() and read_folder(tmp_path / "h").findings

    killed_once(has_a_finding, tmp_path, "hunt", "--seconds=300", "--out=h", "--jobs=1")
    name = read_folder(tmp_path / "h").findings[0].name
    assert name in (tmp_path / "h/findings.md").read_text("utf-8")
    assert name in command("hunt", "--merge", "h", "--out=merged", status=130)


def test_a_killed_reduction_leaves_an_anonymous_model_that_fails(ask, tmp_path):
    chain = "".join(f"secret{n + 1} = Conv(secret{n}, w)\n" for n in range(150))
    graph = f"""(float[1,2,4,4] secret0) => (float[1,2,4,4] y) {{
        {chain}
        a = Conv(secret150, w)
        b = Conv(secret150, other)
        joined = Concat<axis=1>(a, b)
        positive = Relu(joined)
        y = Conv(positive, head)
    }}"""
    weights = {"w": np.eye(2, dtype="f").reshape(2, 2, 1, 1), "head": normal(2, 4, 1, 1)}
    save_graph(tmp_path / "m.onnx", graph, weights, other=normal(2, 2, 1, 1))
    arguments = "reduce", "m.onnx", "--static", f"--ort={BROKEN}", "-o", "small.onnx"
    killed_once((tmp_path / "small.json").exists, tmp_path, *arguments)
    assert "secret" not in str(onnx.load(tmp_path / "small.onnx"))
    assert ask("small.onnx", f"--ort={BROKEN}").verdicts == {BROKEN: "reproduced"}
