"""Small scripts and models for the tests of triage."""

import json
import re
import zipfile
from textwrap import dedent

from quantrepro import normal, save_graph

DAG_GRAPH = """(float[N,3,H,W] x) => (float[N,2,H,W] y) {
    a = Conv(x, wa)
    b = Conv(x, wb)
    joined = Concat<axis=1>(a, b)
    positive = Relu(joined)
    y = Conv(positive, w)
}"""

DAG_SCRIPT = """
import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

class Reader(CalibrationDataReader):
    batches = iter([{"x": np.random.RandomState(0).randn(1, 3, 8, 8).astype("f")}])

    def get_next(self):
        return next(self.batches, None)

quantize_static("dag.onnx", "quantized.onnx", Reader(), quant_format=QuantFormat.QDQ)
"""


def write_dag_model(folder):
    weights = {"wa": normal(2, 3, 1, 1), "wb": normal(2, 3, 1, 1, seed=1), "w": normal(2, 4, 1, 1)}
    save_graph(folder / "dag.onnx", DAG_GRAPH, weights)
    return folder / "dag.onnx"


def write_script(folder, text, name="script.py"):
    (folder / name).write_text(dedent(text), encoding="utf-8")
    return folder / name


def triage(quantrepro, *arguments, **variables):
    """What the command did, its output on one line, and its JSON lines by release."""
    ran = quantrepro("triage", "--verbose", *arguments, "--json", "out/lines.jsonl", **variables)
    file = ran.folder / "out/lines.jsonl"
    lines = map(json.loads, file.read_text("utf-8").splitlines()) if file.exists() else []
    return ran, " ".join(ran.out.split()), {line["ort"]: line for line in lines}


def verdicts(lines):
    return {release: line["verdict"] for release, line in lines.items()}


CONV_WORK = """
import numpy as np, onnxruntime
from onnxruntime.quantization import QuantType, quantize_dynamic

def work(model="conv.onnx"):
    quantize_dynamic(model, "q.onnx", weight_type=QuantType.QInt8)
    session = onnxruntime.InferenceSession("q.onnx", providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.ones((1, 1, 4, 4), "f")})
"""
"""It fails with `NO_KERNEL` up to 1.23.2."""
NO_KERNEL = "convinteger_not_implemented.NO_KERNEL"


def write_conv(folder, name="conv.onnx"):
    folder.mkdir(parents=True, exist_ok=True)
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(folder / name, graph, w=normal(2, 1, 1, 1))
    return folder / name


def opening_of(markdown):
    """The sentences and the code that stand before the folded evidence, which are checked."""
    top, _, _ = markdown.read_text("utf-8").partition("<details>")
    words, _, code = top.partition("```")
    prose = re.sub("`[^`]*`", "X", words)
    lead = re.sub(r"(?m)^(.*?): ", r"\1, ", prose.partition("\n- ")[0])  # less any list of causes
    assert len(re.findall(r"[.:?!](?: [A-Z]|\s*$)", lead)) <= 3
    assert not re.search(r"(?i)\b(stack|trial|blocked|unexplained|scenario|failure [A-Z]\b)", prose)
    return " ".join(words.split()), code


def write_notebook(path, *cells, outputs=()):
    stored = [{"cell_type": "markdown", "source": ["It fails!"]}]
    stored += [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    stored[-1]["outputs"] = list(outputs)
    path.write_text(json.dumps({"nbformat": 4, "cells": stored}))
    return path


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return path
