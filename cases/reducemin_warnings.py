"""Static quantization of BERT floods the log with "Expected shape from model of {}".

The calibrator takes an unknown rank for rank 0.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Raises, Trial, Warns, WrongNumbers, normal, save_graph

case = Case(url="https://github.com/huggingface/optimum/issues/85", reported_on="1.10.0")

RANK_WARNING = Warns("Expected shape from model of {} does not match actual shape of ..._ReduceMin")
NO_OUTPUT_PARAMETERS = Raises(
    "ValueError", "Quantization parameters for output:", inside="quantize"
)
SCORES_LOST = WrongNumbers("the attention scores are lost in the range of the mask")
NAN_ZERO_POINT = Raises(
    "ValueError", "cannot convert float NaN to integer", inside="compute_scale_zp"
)
NEGATIVES_LOST = WrongNumbers("Percentile calibration loses the negative half of the range")
PERCENTILE_TYPO = Raises("NameError", "'idx_ringht' is not defined", inside="compute_percentile")
HISTOGRAM_REFUSED = Raises("ValueError", "Unexpected value 'histogram'", via="compute_data")

UINT8: dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}


def tokens(seed: int) -> dict[str, Any]:
    """Two rows of 16 tokens, with no padding."""
    ids = np.random.RandomState(seed).randint(5, 100, (2, 16)).astype(np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def small_bert() -> Any:
    """BERT for sequence classification, two layers deep and 32 wide, with seeded weights."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=100,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.1,
        num_labels=8,
    )
    return BertForSequenceClassification(config).eval()


@case.model(stack="torch-1.9.0")
def bert(path: Path) -> None:
    import torch

    example = tokens(0)
    torch.onnx.export(
        small_bert(),
        tuple(map(torch.from_numpy, example.values())),
        str(path),
        opset_version=11,
        input_names=list(example),
        output_names=["logits"],
        dynamic_axes={"logits": {0: "batch"}, **{x: {0: "batch", 1: "sequence"} for x in example}},
    )


@case.scenario(bert, symptom=RANK_WARNING)
def reported(trial: Trial) -> None:
    """Static quantization of a small BERT. Its rows have no padding, to keep the mask out of it."""
    trial.assert_close(trial.quantize_static([tokens(seed) for seed in range(4)], **UINT8))


@case.model()
def inferred_shape(path: Path) -> None:
    graph = """(float[2,3,4] x) => (float[2,3,4] y) {
        shape = Shape(x)
        same = Reshape(x, shape)
        y = MatMul(same, w)
    }"""
    save_graph(path, graph, w=normal(4, 4))


@case.model()
def constant_shape(path: Path) -> None:
    graph = """(float[2,3,4] x) => (float[2,3,4] y) {
        same = Reshape(x, shape)
        y = MatMul(same, w)
    }"""
    save_graph(path, graph, w=normal(4, 4), shape=np.array([2, 3, 4], np.int64))


@case.scenario(inferred_shape, symptom=RANK_WARNING, control=constant_shape)
def minimal(trial: Trial) -> None:
    """`Reshape(x, Shape(x))` into a MatMul. The control has a constant shape."""
    trial.assert_close(trial.quantize_static([normal(2, 3, 4)], **UINT8), tolerance=0.03)


ATTENTION = {"keys": normal(8, 16, seed=1, scale=0.5), "values": normal(16, 8, seed=2)}
QUERIES = normal(16, 8)
PADDED = np.arange(16) < 12


@case.model()
def added_mask(path: Path) -> None:
    graph = """(float[16,8] queries, float[16] mask) => (float[16,8] y) {
        scores = MatMul(queries, keys)
        masked = Add(scores, mask)
        attention = Softmax<axis=1>(masked)
        y = MatMul(attention, values)
    }"""
    save_graph(path, graph, ATTENTION)


def attend(trial: Trial, sentinel: float, **options: Any) -> None:
    batch = {"queries": QUERIES, "mask": np.where(PADDED, 0, sentinel).astype(np.float32)}
    trial.assert_close(trial.quantize_static([batch], **UINT8, **options), symptom=SCORES_LOST)


@case.scenario(added_mask, symptom=SCORES_LOST, control=lambda trial: attend(trial, sentinel=0))
def attention_mask(trial: Trial) -> None:
    """MatMul, Add of a mask of −10000, Softmax and MatMul. The control has no padding."""
    attend(trial, sentinel=-10000)


@case.model()
def infinite_mask(path: Path) -> None:
    graph = """(float[16,8] queries, bool[16] keep) => (float[16,8] y) {
        scores = MatMul(queries, keys)
        masked = Where(keep, scores, sentinel)
        attention = Softmax<axis=1>(masked)
        y = MatMul(attention, values)
    }"""
    save_graph(path, graph, ATTENTION, sentinel=np.float32(-np.inf))


@case.scenario(infinite_mask, symptom=SCORES_LOST | NAN_ZERO_POINT)
def where_mask(trial: Trial) -> None:
    """The same with `Where(keep, scores, -inf)`."""
    quantized = trial.quantize_static([{"queries": QUERIES, "keep": PADDED}], **UINT8)
    trial.assert_close(quantized, symptom=SCORES_LOST)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[64,16] x) => (float[64,4] y) { y = MatMul(x, w) }", w=normal(16, 4))


@case.scenario(matmul, symptom=NEGATIVES_LOST | PERCENTILE_TYPO | HISTOGRAM_REFUSED)
def percentile(trial: Trial) -> None:
    """One MatMul on signed data, calibrated by Percentile."""
    quantized = trial.quantize_static([normal(64, 16)], calibrate_method="Percentile", **UINT8)
    trial.assert_close(quantized, symptom=NEGATIVES_LOST)
