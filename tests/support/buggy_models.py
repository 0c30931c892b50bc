"""Models with a real bug among nodes that play no part in it, for the tests of reduce and new."""

import subprocess

import numpy as np
import onnx

from quantrepro import normal, save_graph
from quantrepro.cases.module import SHIPPED, load_case
from quantrepro.engine.job import worker_variables
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import BROKEN

UINT8 = ["--option=activation_type=QUInt8", "--option=weight_type=QUInt8"]
STATIC = ["--static", f"--ort={BROKEN}"]


def save_dag(path):
    """The Relu behind the Concat breaks the graph."""
    graph = """(float[batch,3,secret_height,8] secret_image) => (float[batch,2,?,8] y) {
        stem = Conv(secret_image, secret_weight)
        bent = Tanh(stem)
        a = Conv(bent, wa)
        b = Conv(bent, wb)
        joined = Concat<axis=1>(a, b)
        positive = Relu(joined)
        head = Conv(positive, w)
        y = Neg(head)
    }"""
    weights = {"wa": normal(2, 3, 1, 1), "wb": normal(2, 3, 1, 1, seed=1), "w": normal(2, 4, 1, 1)}
    save_graph(path, graph, weights, secret_weight=normal(3, 3, 1, 1, seed=2))
    return path


def save_attention(path):
    """The mask's −10000 is quantized along with the scores. Its data is saved beside it."""
    load_case(SHIPPED / "reducemin_warnings.py").case.models["added_mask"].build(path)
    mask = np.where(np.arange(16) < 12, 0, -10000).astype(np.float32)
    np.savez(data := path.with_suffix(".npz"), queries=normal(16, 8), mask=mask)
    return [path, *STATIC, *UINT8, "--option=optimize_model=False", "--data", data]


def save_annotated_gemm(path):
    """Dynamic quantization transposes the weight, but not its value_info."""
    graph = """(float[2,4] x) => (float[2,3] y) <float[3,4] w> {
        bent = Tanh(x)
        y = Gemm<transB=1>(bent, w)
    }"""
    save_graph(path, graph, w=normal(3, 4))
    return path


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def run_script(engine, script, release=BROKEN):
    """In the release's own Python, which has no quantrepro."""
    command = [engine.stacks.get(stack_named(release)).python, script]
    return subprocess.run(
        command, env=worker_variables(), capture_output=True, text=True, check=False
    )


def save_split_shape(path):
    """In 1.7.0 the Split quantizer wants a scale for a shape. Later ones leave the Split alone."""
    graph = """(float[N,4] x) => (float[4,N] y) {
        product = MatMul(x, w)
        shape = Shape(product)
        rows, columns = Split<axis=0>(shape)
        target = Concat<axis=0>(columns, rows)
        y = Reshape(product, target)
    }"""
    save_graph(path, graph, w=normal(4, 4))
