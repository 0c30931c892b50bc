"""Write an object detector and photographs to a folder: 8 crops to calibrate, 12 to evaluate."""

import sys
from pathlib import Path

import torch
from transformers import DetrForObjectDetection

from benchmark.trained.batches import save_batches
from benchmark.trained.photographs import CALIBRATION, EVALUATION, crops

SIZE = 320


def prepare(folder: Path) -> None:
    detector = DetrForObjectDetection.from_pretrained(
        "facebook/detr-resnet-50", attn_implementation="eager"
    ).eval()
    # The export keeps only the two outputs that a user reads.
    forward = detector.forward
    detector.forward = lambda pixel_values: forward(pixel_values)[:2]
    torch.onnx.export(
        detector,
        (torch.zeros(1, 3, SIZE, SIZE),),
        folder / "model.onnx",
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        opset_version=17,
        dynamo=False,
    )
    for name, photographs in ("calibration", CALIBRATION), ("evaluation", EVALUATION):
        images = crops(photographs, 2, SIZE)
        save_batches(folder / f"{name}.npz", ({"pixel_values": image[None]} for image in images))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
