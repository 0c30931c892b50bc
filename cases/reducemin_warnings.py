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
NO_OUTPUT_PARAMETERS = Raises("ValueError", "Quantization parameters for output:")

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
