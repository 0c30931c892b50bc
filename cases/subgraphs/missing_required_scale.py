"""Graph optimization fails to find a quantized weight's scale from inside a branch of an If.

The optimizer fuses an 8-bit DequantizeLinear and a MatMul into a MatMulNBits, and looks for the
scale in the branch alone, not in the graph around it. A merged decoder with tied embeddings has
this pattern after dynamic quantization. The scale is there, and the model is valid.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/huggingface/transformers.js/issues/1707", reported_on="1.25.0")

NO_SCALE = Raises("Fail", "TransposeDQWeightsForMatMulNBits Missing required scale")

TOKENS = {"ids": np.array([1, 5]), "use_cache": np.array(True)}


def save_decoder(path: Path, layer: str) -> None:
    def branch(name: str) -> str:
        return f"""{name} () => (float[2,64] {name}_logits) {{
            {name}_embedded = Gather(embeddings, ids)
            {name}_hidden = {layer.format(f"{name}_embedded")}
            {name}_head = Transpose<perm = [1, 0]>(embeddings)
            {name}_logits = MatMul({name}_hidden, {name}_head)
        }}"""

    graph = f"""(int64[2] ids, bool use_cache) => (float[2,64] logits) {{
        logits = If(use_cache)<then_branch = {branch("past")}, else_branch = {branch("first")}>
    }}"""
    save_graph(path, graph, opset=13, embeddings=normal(64, 32), w=normal(32, 32, seed=1))


@case.model()
def merged_decoder(path: Path) -> None:
    save_decoder(path, "Tanh({})")


@case.model()
def projecting_decoder(path: Path) -> None:
    save_decoder(path, "MatMul({}, w)")


def quantize(trial: Trial) -> Path:
    return trial.quantize_dynamic(weight_type="QUInt8", extra_options={"EnableSubgraph": True})


@case.scenario(merged_decoder, symptom=NO_SCALE)
def minimal(trial: Trial) -> None:
    """Both branches of an If look up embeddings, and multiply by their transpose."""
    trial.assert_close(quantize(trial), TOKENS)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `add_session_config_entry("session.disable_quant_qdq", "1")` on the `SessionOptions`."""
    config = {"session.disable_quant_qdq": "1"}
    trial.assert_optimizer_agrees(TOKENS, quantize(trial), within=1e-3, config=config)


@case.scenario(projecting_decoder, symptom=NO_SCALE)
def projection(trial: Trial) -> None:
    """The same, but the embeddings go straight into a quantized MatMul."""
    minimal.body(trial)


@case.workaround(projection)
def workaround_projection_disable_qdq(trial: Trial) -> None:
    """Call `add_session_config_entry("session.disable_quant_qdq", "1")` on the `SessionOptions`."""
    workaround_disable_qdq.body(trial)
