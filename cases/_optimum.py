"""Static quantization by optimum 1.0's `ORTQuantizer`, with its default settings."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np


def quantize_bert(model: Path, batches: Sequence[Mapping[str, Any]]) -> Path:
    from datasets import Dataset  # type: ignore[import-not-found]
    from optimum.onnxruntime import ORTConfig, ORTQuantizer
    from transformers import BertConfig

    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    settings = ORTConfig(quantization_approach="static")
    quantizer = ORTQuantizer(settings, calib_dataset=Dataset.from_dict(columns))
    # It reads only the architecture's name from the configuration.
    quantizer.fit(model, model.parent, feature="sequence-classification", config=BertConfig())
    return model.with_name(f"{model.stem}-quantized.onnx")
