"""The names of the figures that a trial measures, as results store them, and their thresholds."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

RELATIVE_ERROR = "relative error"
WITHOUT_OFFSET = "relative error without the offset"
AT_PADDING = "relative error at padded positions"
OF_THE_SPECTRUM = "relative error of the spectrum"
LABELS_THAT_AGREE, TOP_CLASSES_THAT_AGREE = "labels that agree", "top classes that agree"
COSINE = "cosine"
COSINE_BY_TOKEN, COSINE_OF_FIRST_TOKEN = "cosine by token", "cosine of the first token"
KL, PERPLEXITY_RATIO = "kl", "perplexity ratio"
KL_WITH_CACHE, AGREEMENT_WITH_CACHE = "kl with the cache", "top classes that agree with the cache"
ACCURACY, ACCURACY_DROP = "accuracy", "accuracy drop"
DIFFERENCE = "difference from baseline"
FROM_THE_CHECK = "check: "
"""What stands before the name of a figure that a user's check gave, where that could be ours."""
QUANTIZED_SHARE = "share of weights quantized"
SIZE_RATIO = "size ratio"
TIME_RATIO = "time ratio"
LOW_TIME_RATIO, HIGH_TIME_RATIO = "time ratio, lower quartile", "time ratio, upper quartile"

NOT_SMALLER = 0.9
"""The size ratio from which a file counts as not having shrunk."""
SLOWER = 1.1
"""The time ratio above which a model counts as slower than its float model."""
RUINED = 0.5
"""A relative error far above a deep model's at 8 bits, and below that of unrelated outputs."""


class Meaning(str, Enum):
    """What an output's numbers are, which decides the figures that say how good they are."""

    TOKEN_SCORES = "token scores"
    CLASS_SCORES = "class scores"
    LINEAR = "linear"
    """A product with weights gives them, as it gives class scores and regressions alike."""
    EMBEDDING = "embedding"
    LABELS = "labels"
    NUMBERS = "numbers"


@dataclass
class Quality:
    """How good a model's outputs are for their task. Each figure is the worst output's."""

    meanings: list[Meaning] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Where a figure would lie on much more data of the same kind, with 95% confidence."""
    samples: int = 0
    labels_fit: bool = True
    """If not, the data has a label beyond the model's classes, and accuracy was not measured."""
    likely_flips: float = 0
    """The share of top classes that errors of this size would change. Unlike a count of those
    that did change, it is not 0 on small data."""


@dataclass
class Timing:
    """The quantized model's CPU time over the float model's, taken in turns."""

    ratio: float
    low: float
    high: float
    """The quartiles of the turns."""
    operators: dict[str, float] = field(default_factory=dict)
    """For a slower model, the share of its time that each operator takes, the largest first."""

    @property
    def is_slower(self) -> bool:
        """Three turns in four must say so, or it may be noise."""
        return self.ratio > SLOWER and self.low > 1

    @property
    def figures(self) -> dict[str, float]:
        return {TIME_RATIO: self.ratio, LOW_TIME_RATIO: self.low, HIGH_TIME_RATIO: self.high}
