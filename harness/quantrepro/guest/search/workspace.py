"""The folder that the search's jobs share: the float model, the data, and what is done once."""

from __future__ import annotations

import hashlib
import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE, read_batches, read_labels, save_batches, save_labels
from quantrepro.guest.graphs import Array
from quantrepro.guest.options import flat_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewriting import converted, rewritten

CALIBRATION, SCREENING, CONFIRMATION = "calibration", "screening", "confirmation"


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def float_folder(self) -> Path:
        return self.folder / "float"

    @property
    def model(self) -> Path:
        return self.float_folder / MODEL_FILE

    @property
    def survey(self) -> Path:
        return self.folder / "survey.pickle"

    def save_data(
        self, part: str, batches: Sequence[Mapping[str, Array]], labels: Sequence[Array] = ()
    ) -> None:
        save_batches(self.data_file(part), batches)
        save_labels(self.folder / f"{part}-labels.npz", labels)

    def data_file(self, part: str) -> Path:
        return self.folder / f"{part}.npz"

    def batches(self, part: str) -> list[dict[str, Array]]:
        return read_batches(self.data_file(part))

    def labels(self, part: str) -> list[Array]:
        return read_labels(self.folder / f"{part}-labels.npz")

    def source(self, recipe: Recipe) -> Path:
        """Return the float model after a recipe's rewrites and its change of opset."""
        if not (recipe.rewrites or recipe.opset):
            return self.model
        folder = self.folder / f"source-{_digest(list(recipe.rewrites), recipe.opset)}"
        if not folder.exists():
            (draft := Path.cwd() / folder.name).mkdir()  # a job that is killed leaves no half of it
            model = rewritten(self.model, recipe.rewrites, draft / MODEL_FILE)
            if recipe.opset:
                converted(model, recipe.opset, model)
            os.rename(draft, folder)
        return folder / MODEL_FILE

    def ranges(self, recipe: Recipe) -> Path:
        """Return the file for a recipe's calibrated ranges, which other recipes may share."""
        options = flat_options(recipe.options)
        deciding = sorted(
            (key, value)
            for key, value in options.items()
            if key.lower().startswith("calib") or key in ("op_types_to_quantize", "SmoothQuant")
        )
        before = list(recipe.rewrites), recipe.pre_process
        return self.folder / f"ranges-{_digest(deciding, before)}.json"


def reads_weights_apart() -> bool:
    """Whether the quantizer infers shapes from a model's path, and so finds its external data."""
    return hasattr(
        importlib.import_module(f"{QUANTIZATION}.quant_utils"), "load_model_with_shape_infer"
    )


def _digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
