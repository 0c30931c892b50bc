"""Two graph optimizations keep undoing each other at a Transpose behind a DequantizeLinear, and
leave a node that cannot run.

One puts a QuantizeLinear and a DequantizeLinear after the Transpose, and the other moves the
Transpose past them. Each round adds `_post_dq` to the new nodes' names, until the limit on rounds
stops it. The model is valid, and loads with optimization off.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/11537", reported_on="1.11.0")

NO_KERNEL = Raises("NotImplemented", "_post_dq_post_dq")

TOKENS = normal(4, 4, 4, seed=1)


@case.model()
def residual(path: Path) -> None:
    graph = """(float[4,4,4] x) => (float[4,4,4] y) {
        projected = MatMul(x, w)
        swapped = Transpose<perm = [1, 0, 2]>(projected)
        sum = Add(swapped, x)
        y = Transpose<perm = [1, 0, 2]>(sum)
    }"""
    save_graph(path, graph, w=normal(4, 4))


def quantize(trial: Trial) -> Path:
    return trial.quantize_static([TOKENS], **QDQ_UINT8, op_types_to_quantize=["MatMul"])


@case.scenario(residual, symptom=NO_KERNEL)
def minimal(trial: Trial) -> None:
    """A quantized MatMul, then a float Add between two Transposes."""
    trial.assert_close(quantize(trial))


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `add_session_config_entry("session.disable_quant_qdq", "1")` on the `SessionOptions`."""
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(TOKENS, quantize(trial), within=1e-3, config=config)
