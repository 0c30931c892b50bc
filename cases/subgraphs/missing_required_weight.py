"""Graph optimization fails to find a quantized weight from inside a branch of an If.

The optimizer fuses an 8-bit DequantizeLinear and a MatMul into a MatMulNBits, and looks for the
weight in the branch alone, not in the graph around it. The weight is there, and the model is valid.
The same fault for the scale was fixed, and this one remains. The model is written by hand, in the
form of a decoder whose branches share their weights. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_WEIGHT = Raises("Fail", "TransposeDQWeightsForMatMulNBits Missing required weight")

BATCH = {"x": normal(4, 32, seed=1), "use_cache": np.array(True)}


@case.model()
def shared_by_branches(path: Path) -> None:
    def branch(name: str) -> str:
        return f"""{name} () => (float[4,64] {name}_logits) {{
            {name}_head = DequantizeLinear(w, scale, zero_point)
            {name}_logits = MatMul(x, {name}_head)
        }}"""

    graph = f"""(float[4,32] x, bool use_cache) => (float[4,64] logits) {{
        logits = If(use_cache)<then_branch = {branch("past")}, else_branch = {branch("first")}>
    }}"""
    weights = np.full((32, 64), 136, np.uint8)
    save_graph(path, graph, w=weights, scale=np.float32(0.125), zero_point=np.uint8(128))


@case.scenario(shared_by_branches, symptom=NO_WEIGHT)
def minimal(trial: Trial) -> None:
    """Both branches of an If dequantize a weight of the main graph, and multiply by it."""
    trial.assert_optimizer_agrees(BATCH, within=0.5)


@case.workaround(minimal)
def workaround_disable_qdq(trial: Trial) -> None:
    """Call `add_session_config_entry("session.disable_quant_qdq", "1")` on the `SessionOptions`."""
    trial.assert_optimizer_agrees(BATCH, within=1e-3, config={"session.disable_quant_qdq": "1"})
