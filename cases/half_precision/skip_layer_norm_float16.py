"""A float16 model with a SkipLayerNormalization stops at its first run with "Missing Input".

This release brought float16 kernels for the CPU. They convert the operator's constant weights to
float32 as the model loads, and ORT then frees the originals. When it runs, the kernel still asks
for them. Earlier releases ran such a model in float32, between Casts.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/22704",
    reported_on="1.20.0",
    claims=[
        Claim(
            said="Under Node.js, float16 models that used to run now fail, and float32 ones work.",
            measured="True in Python too, on 1.20.0 alone.",
        )
    ],
)

WEIGHT_FREED = Raises(
    ("RuntimeException", "Fail"),
    (
        "running SkipLayerNormalization node...Missing Input",
        "running SkipSimplifiedLayerNormalization node...Missing Input",
    ),
    when="the model is in float16",
)

BATCH = {"x": normal(1, 4, 16, seed=1), "skip": normal(1, 4, 16, seed=2)}


def save_norm(path: Path, operator: str) -> None:
    graph = f"""(float[1,4,16] x, float[1,4,16] skip) => (float[1,4,16] y) {{
        hidden = MatMul(x, w)
        y = com.microsoft.{operator}<epsilon = 1e-5>(hidden, skip, gamma)
    }}"""
    save_graph(path, graph, w=normal(16, 16), gamma=np.ones(16, np.float32))


@case.model()
def layer_norm(path: Path) -> None:
    save_norm(path, "SkipLayerNormalization")


@case.model()
def rms_norm(path: Path) -> None:
    save_norm(path, "SkipSimplifiedLayerNormalization")


def eight_bits(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), BATCH)


@case.scenario(layer_norm, symptom=WEIGHT_FREED, control=eight_bits)
def minimal(trial: Trial) -> None:
    """A MatMul and a SkipLayerNormalization in float16. The control quantizes to 8 bits."""
    trial.assert_close(trial.convert_float16(), BATCH)


@case.scenario(rms_norm, symptom=WEIGHT_FREED, control=eight_bits)
def simplified(trial: Trial) -> None:
    """The same with SkipSimplifiedLayerNormalization, as in the report's Llama."""
    with trial.unsupported_if("Failed to find kernel for SkipSimplifiedLayerNormalization"):
        minimal.body(trial)


@case.workaround(minimal)
def workaround_block_list(trial: Trial) -> None:
    """Keep the operator in float32, by adding "SkipLayerNormalization" to the `op_block_list` of
    `convert_float_to_float16`.

    Do not set `session.disable_prepacking`: the model then runs, but its results are wrong.
    """
    trial.assert_close(trial.convert_float16(op_block_list=["SkipLayerNormalization"]), BATCH)
