"""Write a sentence encoder and padded sentences to a folder: 12 to calibrate, 48 to evaluate."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmark.trained.batches import Batch, save_batches
from cases._sentences import SENTENCES

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def padded(sentences: list[str], size: int) -> Iterator[Batch]:
    """Yield batches of `size` sentences, each padded to the longest in its batch."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_padding()
    for start in range(0, len(sentences), size):
        rows = tokenizer.encode_batch(sentences[start : start + size])
        yield {
            "input_ids": np.array([row.ids for row in rows], np.int64),
            "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
            "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
        }


def prepare(folder: Path) -> None:
    calibration = SENTENCES[2::5]
    evaluation = [sentence for sentence in SENTENCES if sentence not in calibration]
    for name in ("model.onnx", "model_quantized.onnx"):
        shutil.copyfile(hf_hub_download(REPOSITORY, f"onnx/{name}"), folder / name)
    save_batches(folder / "calibration.npz", padded(calibration, 4))
    save_batches(folder / "evaluation.npz", padded(evaluation, 8))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
