"""Ready-made quantized models on which runtimes differ."""

import json

import numpy as np

from quantrepro import normal, save_graph
from quantrepro.engine.job import worker_variables
from quantrepro.stacks.npm import node_in
from quantrepro.stacks.runtime_kinds import node_stack
from quantrepro.stacks.spec import parse_one_on

WEB_OLD, WEB_LATEST = "1.22.0", "1.31.1"
"""Releases of onnxruntime-web. The first has no 2-bit weights and no ConvInteger for int8."""


def save_nbits(path, bits, type="float32"):
    name = type.replace("32", "")
    graph = f"""({name}[8,128] x) => ({name}[8,32] y) {{
        y = com.microsoft.MatMulNBits<K=128, N=32, bits={bits}, block_size=32>(x, w, s)
    }}"""
    levels = np.random.RandomState(0).randint(0, 256, (32, 4, 4 * bits)).astype(np.uint8)
    save_graph(path, graph, w=levels, s=np.full(128, 0.05, type))
    return path


def save_qdq_matmul(path):
    graph = """(float[4,32] x) => (float[4,8] y) {
        xq = QuantizeLinear(x, step, middle)
        a = DequantizeLinear(xq, step, middle)
        w = DequantizeLinear(levels, fine, middle)
        product = MatMul(a, w)
        yq = QuantizeLinear(product, coarse, middle)
        y = DequantizeLinear(yq, coarse, middle)
    }"""
    scales = {"step": np.float32(0.03), "fine": np.float32(0.01), "coarse": np.float32(0.1)}
    levels = (normal(32, 8) * 30 + 128).astype(np.uint8)
    save_graph(path, graph, scales, opset=13, levels=levels, middle=np.uint8(128))
    return path


def lines_of(path):
    """Return the JSON lines by runtime and release."""
    lines = map(json.loads, path.read_text("utf-8").splitlines())
    return {(line["runtime"], line["ort"]): line for line in lines}


def node_with(engine, release):
    """Return the command and the variables of a plain Node that finds this onnxruntime-web."""
    folder = engine.stacks.get(parse_one_on(release, "wasm")).launch.command[2]
    node = node_in(engine.stacks.get(node_stack()))
    return node, {**worker_variables(), "NODE_PATH": f"{folder}/node_modules"}
