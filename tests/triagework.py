"""Small scripts and models for the tests of triage."""

import json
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
    ran = quantrepro("triage", *arguments, "--json", "out/lines.jsonl", **variables)
    file = ran.folder / "out/lines.jsonl"
    lines = map(json.loads, file.read_text("utf-8").splitlines()) if file.exists() else []
    return ran, " ".join(ran.out.split()), {line["ort"]: line for line in lines}


def verdicts(lines):
    return {release: line["verdict"] for release, line in lines.items()}
