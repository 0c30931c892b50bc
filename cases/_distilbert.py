"""A pretrained sentiment classifier, exported together with the sentences that it will read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ._sentences import SENTENCES

_TOKENS = "tokens.npz"


def export(name: str, path: Path) -> None:
    """Write the model and, since ORT's stacks have no tokenizer, the padded sentences."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    encoded = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="np")
    tokens = {key: encoded[key].astype(np.int64) for key in ("input_ids", "attention_mask")}
    np.savez(path.with_name(_TOKENS), **tokens)
    torch.onnx.export(
        AutoModelForSequenceClassification.from_pretrained(name, attn_implementation="eager"),
        tuple(torch.from_numpy(rows[:2]) for rows in tokens.values()),
        str(path),
        dynamo=False,
        opset_version=11,
        input_names=list(tokens),
        output_names=["logits"],
        dynamic_axes={"logits": {0: "batch"}, **{x: {0: "batch", 1: "sequence"} for x in tokens}},
    )


def sentences(model: Path) -> dict[str, Any]:
    """All the sentences, as one padded batch."""
    with np.load(model.with_name(_TOKENS)) as tokens:
        return dict(tokens)
