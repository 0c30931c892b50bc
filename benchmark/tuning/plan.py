"""The models, with their data and targets. The texts in `data/` are model-written and -labelled."""

from pathlib import Path
from typing import NamedTuple

TEXTS = Path(__file__).with_name("data")
REVIEWS = "reviews_calibration.csv", "reviews_evaluation.csv"
PARAGRAPHS = "paragraphs.txt", "paragraphs.txt"
PHOTOGRAPHS = "calibration", "evaluation"


class Task(NamedTuple):
    repository: str
    export: str
    """Optimum's name for the task."""
    data: tuple[str, str]
    """To calibrate and search on, and to measure on."""
    figure: str
    bound: float
    size: float | None
    method: str | None
    """The flag that `tune` gets, if it is not free to choose."""

    @property
    def targets(self) -> list[str]:
        quality = f"{self.figure}{'<=' if self.figure == 'kl' else '>='}{self.bound}"
        return [quality, *[f"size<={self.size}"] * bool(self.size)]

    def is_met_by(self, figures: dict[str, float]) -> bool:
        sign = -1 if self.figure == "kl" else 1
        return sign * (figures[self.figure] - self.bound) >= 0 and figures["size"] <= (
            self.size or 9
        )


_SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_FEATURES, _DECODER = "feature-extraction", "text-generation-with-past"
TASKS = {
    "dinov2": Task("facebook/dinov2-small", _FEATURES, PHOTOGRAPHS, "cosine", 0.99, 0.35, "static"),
    "sst2": Task(_SST2, "text-classification", REVIEWS, "agreement", 0.96875, None, "static"),
    "distilgpt2": Task("distilbert/distilgpt2", _DECODER, PARAGRAPHS, "kl", 0.05, 0.4, None),
    # The search was not developed on these, and their targets were set before it first ran on them.
    "mpnet": Task(
        "sentence-transformers/all-mpnet-base-v2",
        _FEATURES,
        REVIEWS,
        "cosine",
        0.99,
        0.35,
        "static",
    ),
    "smollm2": Task(
        "HuggingFaceTB/SmolLM2-135M-Instruct", _DECODER, PARAGRAPHS, "kl", 0.05, 0.4, None
    ),
    "vit": Task(
        "google/vit-base-patch16-224",
        "image-classification",
        PHOTOGRAPHS,
        "kl",
        0.05,
        0.35,
        "static",
    ),
    "bert-ner": Task(
        "dslim/bert-base-NER", "token-classification", PARAGRAPHS, "agreement", 0.99, 0.3, "static"
    ),
}
