"""Write one of four more architectures and its data to a folder, which is named for the model."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from benchmark.trained import distilgpt2, photographs
from benchmark.trained.batches import Batch, save_batches

Prepared = tuple[Any, list[Batch], list[Batch]]
"""A model, the batches to calibrate it with, and those to evaluate it on."""


def dinov2() -> Prepared:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    calibration, evaluation = (
        [{"pixel_values": image[None]} for image in photographs.crops(each[:4], 1, 224)]
        for each in (photographs.CALIBRATION, photographs.EVALUATION)
    )
    return model, calibration, evaluation


def distilbert() -> Prepared:
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return _with_text(transformers.AutoModelForSequenceClassification, repository)


def t5() -> Prepared:
    return _with_text(transformers.T5EncoderModel, "google-t5/t5-small")


def whisper() -> Prepared:
    """Its sound is a rising tone in noise, since no package here ships speech."""
    repository, rate = "openai/whisper-tiny", 16_000
    extractor = transformers.AutoFeatureExtractor.from_pretrained(repository)

    def batch(seed: int) -> Batch:
        time = np.arange(20 * rate) / rate
        sound = np.sin(2 * np.pi * (100 + 20 * seed * time) * time) * np.sin(3 * time) ** 2
        sound += 0.05 * np.random.default_rng(seed).standard_normal(time.size)
        features = extractor(sound, sampling_rate=rate, return_tensors="np")
        return {"input_features": features["input_features"]}

    encoder = transformers.AutoModel.from_pretrained(repository).encoder
    return encoder, [batch(1), batch(3)], [batch(2)]


def _with_text(kind: Any, repository: str) -> Prepared:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)

    def batches(texts: tuple[str, ...]) -> list[Batch]:
        pairs = (list(texts[start : start + 2]) for start in range(0, len(texts), 2))
        rows = (tokenizer(pair, padding=True, return_tensors="np") for pair in pairs)
        return [{name: each[name] for name in ("input_ids", "attention_mask")} for each in rows]

    model = kind.from_pretrained(repository)
    return model, batches(distilgpt2.CALIBRATION), batches(distilgpt2.EVALUATION)


ENCODERS: dict[str, Callable[[], Prepared]] = {
    each.__name__: each for each in (dinov2, distilbert, t5, whisper)
}


def prepare(folder: Path) -> None:
    model, calibration, evaluation = ENCODERS[folder.name]()
    example, forward = calibration[0], model.eval().forward
    model.forward = lambda *inputs: forward(**dict(zip(example, inputs, strict=True)))[0]
    axes = {0: "batch", 1: "sequence"} if "input_ids" in example else {0: "batch"}
    torch.onnx.export(
        model,
        tuple(map(torch.from_numpy, example.values())),
        folder / "model.onnx",
        input_names=list(example),
        output_names=["output"],
        dynamic_axes=dict.fromkeys(example, axes),
        opset_version=18,
        dynamo=False,
    )
    save_batches(folder / "calibration.npz", calibration)
    save_batches(folder / "evaluation.npz", evaluation)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
