"""Export a task's model into its folder, with its raw data and, for the peers, that data's batches.

The batches are made here with transformers, and owe nothing to quantrepro.
"""

import csv
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import onnx
import transformers
from optimum.exporters.onnx import main_export
from PIL import Image

from benchmark.trained import photographs
from benchmark.trained.batches import Batch, save_batches
from benchmark.tuning.plan import PHOTOGRAPHS, TASKS, TEXTS


def image_batches(folder: Path, name: str) -> Iterator[Batch]:
    """There are two crops of each photograph to calibrate on, and one of each other to measure."""
    (folder / name).mkdir(exist_ok=True)
    chosen = photographs.CALIBRATION if name == PHOTOGRAPHS[0] else photographs.EVALUATION
    for package, file in chosen:
        image = Image.open(str(distribution(package).locate_file(file)))
        crops = [image, image.crop((image.width // 5, 0, image.width, image.height * 4 // 5))]
        for number, crop in enumerate(crops[: 2 if name == PHOTOGRAPHS[0] else 1]):
            crop.save(folder / name / f"{Path(file).stem}-{number}.png")
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    for path in sorted((folder / name).iterdir()):
        yield dict(processor(Image.open(path).convert("RGB"), return_tensors="np"))


def text_batches(folder: Path, name: str) -> Iterator[Batch]:
    """Each text is a batch by itself, with no padding, and a decoder's cache is empty."""
    lines = Path(shutil.copyfile(TEXTS / name, folder / name)).read_text("utf-8").splitlines()
    texts = [row["text"] for row in csv.DictReader(lines)] if name.endswith(".csv") else lines
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = onnx.load(folder / "model.onnx").graph.input
    for text in texts:
        batch = dict(tokenizer(text, return_tensors="np", return_token_type_ids=True))
        batch["position_ids"] = np.arange(batch["input_ids"].size)[None]
        for each in (each for each in inputs if each.name.startswith("past")):
            axes = each.type.tensor_type.shape.dim
            batch[each.name] = np.zeros((1, axes[1].dim_value, 0, axes[3].dim_value), np.float32)
        yield {each.name: batch[each.name] for each in inputs}


def prepare(folder: Path) -> None:
    task = TASKS[folder.name]
    if not (folder / "model.onnx").exists():
        main_export(task.repository, folder, task.export, opset=18, library_name="transformers")
    batches = image_batches if task.data == PHOTOGRAPHS else text_batches
    for name, file in zip(task.data, ("calibration.npz", "evaluation.npz"), strict=True):
        save_batches(folder / file, batches(folder, name))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
