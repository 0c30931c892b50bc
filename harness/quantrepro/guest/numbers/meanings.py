"""What an output means, from the operators that compute it and from one batch of its values."""

from __future__ import annotations

from typing import Any

from quantrepro.guest.numbers.measures import OutputKind, are_labels
from quantrepro.guest.numbers.scores import as_scores
from quantrepro.judge.figures import Meaning

_NARROWEST_EMBEDDING = 16
_FEWEST_IN_A_VECTOR = 8
_FEWEST_FEATURE_MAPS = 32
SCORES = (Meaning.TOKEN_SCORES, Meaning.CLASS_SCORES, Meaning.LINEAR)


def meaning_of(kind: OutputKind, value: Any, labelled: bool) -> Meaning:
    """Data that is `labelled` with a class for each row settles that a linear head gives scores."""
    if are_labels(kind, [value]):
        return Meaning.LABELS
    if kind.chosen or getattr(value, "ndim", 0) < 2 or value.dtype.kind != "f" or not value.size:
        return Meaning.NUMBERS
    width = value.shape[1 if kind.channels else -1]
    if kind.linear and width == kind.vocabulary:
        return Meaning.TOKEN_SCORES
    if width > 1 and (kind.scores or (kind.linear and labelled and value.ndim == 2)):
        return Meaning.CLASS_SCORES
    if kind.linear:
        scores = as_scores([value], [value], kind.channels)
        return Meaning.LINEAR if scores and not scores.smooth else Meaning.NUMBERS
    if kind.probabilities:
        return Meaning.NUMBERS
    wide = value.shape[1] >= _FEWEST_FEATURE_MAPS if value.ndim > 3 else False
    wide |= value.ndim <= 3 and value.shape[-1] >= _NARROWEST_EMBEDDING
    return Meaning.EMBEDDING if wide else Meaning.NUMBERS


def as_vectors(kind: OutputKind, meaning: Meaning, value: Any) -> Any | None:
    """Return an output as samples by tokens by features, if a cosine says anything of it."""
    import numpy as np

    if meaning not in (Meaning.EMBEDDING, Meaning.LINEAR, Meaning.NUMBERS) or kind.chosen:
        return None
    if getattr(value, "ndim", 0) < 2 or value.dtype.kind != "f" or not value.size:
        return None
    if meaning == Meaning.NUMBERS:
        value = value.reshape(len(value), 1, -1)
    elif kind.channels or (value.ndim > 3 and meaning == Meaning.EMBEDDING):
        value = np.moveaxis(value, 1, -1)
    wide = value.shape[-1] >= _FEWEST_IN_A_VECTOR
    return value.reshape(len(value), -1, value.shape[-1]) if wide else None


def as_rows(kind: OutputKind, value: Any) -> Any:
    """Return scores as samples by positions by classes."""
    import numpy as np

    value = np.moveaxis(value, 1, -1) if kind.channels else value
    return value.reshape(len(value), -1, value.shape[-1])
