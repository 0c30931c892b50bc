"""Quantization drops the position ids of a fused EmbedLayerNormalization.

They are the operator's ninth input, and matter wherever positions do not count up from zero, as in
RoBERTa or in a decoder's later steps. `EmbedLayerNormalizationQuant.quantize` writes an operator
that has no such input, so each token gets the position of its place in the row.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

POSITIONS_LOST = WrongNumbers(
    "an EmbedLayerNormalization's position ids are lost",
    judged="the quantizer is at fault in EmbedLayerNormalization",
)

BATCH = {"tokens": np.array([[1, 5, 7, 2]], np.int32)}


def save_embedding(path: Path, first: int) -> None:
    graph = """(int32[1,4] tokens) => (float[1,4,8] embedded, float[1,4,4] y) {
        embedded, length = com.microsoft.EmbedLayerNormalization(
            tokens, segments, words, places, kinds, gamma, beta, , positions
        )
        y = MatMul(embedded, w)
    }"""
    tables = {"words": normal(9, 8), "places": normal(6, 8, seed=1), "w": normal(8, 4, seed=2)}
    positions = np.arange(first, first + 4, dtype=np.int32)[None]
    tables.update(kinds=normal(2, 8, seed=3), gamma=normal(8, seed=4), beta=normal(8, seed=5))
    save_graph(path, graph, tables, segments=np.zeros((1, 4), np.int32), positions=positions)


@case.model()
def from_two(path: Path) -> None:
    save_embedding(path, first=2)


@case.model()
def from_zero(path: Path) -> None:
    save_embedding(path, first=0)


def require_position_ids(trial: Trial) -> None:
    with trial.unsupported_if("has input size 9 not in range"):
        trial.run(trial.model, BATCH)


@case.scenario(from_two, symptom=POSITIONS_LOST, control=from_zero)
def minimal(trial: Trial) -> None:
    """Positions from 2 to 5, quantized dynamically. The control's are from 0 to 3."""
    require_position_ids(trial)
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), BATCH, symptom=POSITIONS_LOST)


@case.scenario(from_two, symptom=POSITIONS_LOST, control=from_zero)
def qoperator(trial: Trial) -> None:
    """The same, quantized statically in QOperator format."""
    require_position_ids(trial)
    quantized = trial.quantize_static([BATCH], **{**QDQ_UINT8, "quant_format": "QOperator"})
    trial.assert_close(quantized, symptom=POSITIONS_LOST)


@case.workaround(minimal)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass an `op_types_to_quantize` without EmbedLayerNormalization, such as `["MatMul"]`."""
    require_position_ids(trial)
    quantized = trial.quantize_dynamic(weight_type="QUInt8", op_types_to_quantize=["MatMul"])
    trial.assert_close(quantized, BATCH, symptom=POSITIONS_LOST)
