"""Write an image classifier and photographs to a folder: 16 crops to calibrate, 48 to evaluate."""

import sys
from pathlib import Path

import timm
import torch

from benchmark.trained.batches import save_batches
from benchmark.trained.photographs import CALIBRATION, EVALUATION, crops

SIZE, BATCH = 224, 4


def prepare(folder: Path) -> None:
    torch.onnx.export(
        timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval(),
        (torch.zeros(1, 3, SIZE, SIZE),),
        folder / "model.onnx",
        input_names=["pixel_values"],
        output_names=["logits"],
        dynamic_axes={"pixel_values": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    for name, photographs, each in ("calibration", CALIBRATION, 4), ("evaluation", EVALUATION, 8):
        batches = crops(photographs, each, SIZE).reshape(-1, BATCH, 3, SIZE, SIZE)
        save_batches(folder / f"{name}.npz", ({"pixel_values": batch} for batch in batches))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
