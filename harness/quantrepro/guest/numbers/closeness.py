"""How close a model's outputs are to the reference's, each measured as what it is."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Mapping, NamedTuple, Sequence

from quantrepro.guest.numbers.alignment import aligned
from quantrepro.guest.numbers.lost_signal import FEWEST_IN_A_PART, loss, lost_part
from quantrepro.guest.numbers.measures import (
    OutputKind,
    Padding,
    agreement,
    are_labels,
    missing_share,
    output_error,
    relative_error,
)
from quantrepro.guest.numbers.scores import Scores, as_scores
from quantrepro.guest.numbers.spectra import are_waveforms, spectral_error
from quantrepro.guest.outputs import Outputs, as_array, flattened
from quantrepro.judge.figures import (
    AT_PADDING,
    LABELS_THAT_AGREE,
    OF_THE_SPECTRUM,
    RELATIVE_ERROR,
    RUINED,
    TOP_CLASSES_THAT_AGREE,
    WITHOUT_OFFSET,
)

LARGEST_PROBABILITY = 4
"""Beside numbers up to this size, such as boxes in fractions, a probability keeps its meaning."""
_ALL_LOST = 0.8
_SOUNDS_THE_SAME = 0.1
_FEWEST_AGREEING = 0.75
_FEWEST_CLASSES = 5
"""Fewer columns that move together are as often a regressor's, such as a day's high and low."""
_NEAR_TIES = 0.1
"""Under this error, or this divergence in nats, only scores that nearly tie change places."""


class Lost(NamedTuple):
    output: str
    what: str
    """A sentence that says what became of it."""
    in_part: bool = False


@dataclass
class Closeness:
    error: float = 0
    """The worst output's relative error or, for a waveform whose timing varies, its spectrum's.

    For scores that are lost under an offset, it is their error without that.
    """
    severity: float = 0
    """The worst output's error as a share of its variation, and at least 1 if anything is lost."""
    lost: list[Lost] = field(default_factory=list)
    doubt: str | None = None
    """Why it cannot be said whether an output that is not lost is good enough."""
    figures: dict[str, float] = field(default_factory=dict)


def closeness(
    actual: Outputs,
    expected: Outputs,
    kinds: Sequence[OutputKind],
    batches: Sequence[Mapping[str, Any]],
) -> Closeness:
    """Labels set the relative error only in a model that has no other outputs."""
    found = Closeness()
    if len(actual[0]) != len(expected[0]):
        what = f"There are {len(actual[0])} outputs in place of {len(expected[0])}"
        return Closeness(math.inf, math.inf, [Lost(kinds[0].name, what)])
    errors: dict[bool, list[float]] = {True: [], False: []}
    for kind, got, wanted in zip(kinds, zip(*actual), zip(*expected)):
        labels = are_labels(kind, wanted)
        if _are_shifted_waveforms(kind, got, wanted):
            _measure_waveforms(found, kind, got, wanted)
        else:
            real = _real_positions(kind.padding, batches)
            errors[labels].append(_measure(found, kind, got, wanted, real, labels))
    error = max(errors[False] or errors[True], default=0)
    _note(found, RELATIVE_ERROR, error, max)
    found.error = max(found.error, error)
    found.severity = max(found.severity, float(bool(found.lost)))
    return found


def _measure(
    found: Closeness,
    kind: OutputKind,
    actual: Sequence[Any],
    expected: Sequence[Any],
    real: Sequence[Any],
    labels: bool,
) -> float:
    """Add one output's figures and losses to `found`, and return its error."""

    def lose(what: str) -> None:
        found.lost.append(Lost(kind.name, what))

    name = f"`{kind.name}`"
    if any((x is None) != (y is None) for x, y in zip(actual, expected)):
        lose(f"{name} is missing")
        return math.inf
    actual, expected = ([as_array(x) for x in side] for side in (actual, expected))
    pairs = [aligned(x, y, kind.chosen) for x, y in zip(actual, expected)]
    if any(pair is None for pair in pairs):
        lose(f"{name} has another rank")
        return math.inf
    missing = missing_share(actual, expected)
    if missing > RUINED and max(flattened(actual).size, flattened(expected).size) >= 4:
        lose(f"{name} has {flattened(actual).size:,} numbers, not {flattened(expected).size:,}")
    got, wanted = ([pair[side] for pair in pairs if pair] for side in (0, 1))
    if real and all(x.shape[:2] == mask.shape for x, mask in zip(wanted, real)):
        padded = [flattened([x[~m] for x, m in zip(side, real)]) for side in (got, wanted)]
        got, wanted = ([x[m] for x, m in zip(side, real)] for side in (got, wanted))
        if not labels:
            _note(found, AT_PADDING, relative_error(*padded), max)
    if labels:
        same, count = agreement(got, wanted, kind.chosen), flattened(wanted).size
        _note(found, LABELS_THAT_AGREE, same, min)
        found.severity = max(found.severity, 1 - same)
        if _too_few(same, count):
            lose(f"Only {same:.0%} of the labels in {name} agree")
        return max(1 - same, missing)
    return max(_measure_numbers(found, kind, got, wanted), missing)


def _measure_numbers(
    found: Closeness, kind: OutputKind, actual: Sequence[Any], expected: Sequence[Any]
) -> float:
    import numpy as np

    got, wanted, name = flattened(actual), flattened(expected), f"`{kind.name}`"
    scores = None if kind.chosen else as_scores(actual, expected, kind.channels)
    # A language model's scores for a position can all move together, and mean the same.
    of_tokens = scores and kind.linear and scores.classes == kind.vocabulary
    error = relative_error(got, wanted)
    share = scores.error if scores and of_tokens else loss(got, wanted)
    found.severity, said = max(found.severity, share), []
    if error > RUINED:
        zero = "" if got.any() else ", and all its values are 0"
        said += [f"{name} has a relative error of {error:.2g}{zero}"]
    elif share >= _ALL_LOST and wanted.size >= 2 * FEWEST_IN_A_PART:
        said += [f"The error of {name} is {share:.2g} times the spread of its values"]
    # Among probabilities, one that rounds to zero has lost nothing.
    elif wanted.size and not (
        of_tokens or (kind.probabilities and np.abs(wanted).max() <= LARGEST_PROBABILITY)
    ):
        part = lost_part(actual, expected)
        found.lost += (
            [Lost(kind.name, f"In {name}, nothing is left of {part}", True)] if part else []
        )
    found.lost += [Lost(kind.name, what) for what in said]
    if scores:
        _measure_scores(found, kind, scores, error)
    return error


def _measure_scores(found: Closeness, kind: OutputKind, scores: Scores, error: float) -> None:
    """Add what an output shows as class scores, as far as it is known to hold those."""
    certain = kind.scores or (kind.linear and scores.classes == kind.vocabulary)
    if scores.smooth and not certain:
        return
    flipped = _too_few(scores.same_top, scores.rows)
    drowned = error <= RUINED < scores.error and scores.same_top < _FEWEST_AGREEING
    drowned &= not (kind.probabilities and certain)
    if certain or kind.linear or kind.probabilities or drowned:
        _note(found, TOP_CLASSES_THAT_AGREE, scores.same_top, min)
    if drowned or ((certain or kind.linear) and scores.error > 2 * error):
        _note(found, WITHOUT_OFFSET, scores.error, max)
    top = f"top class in `{kind.name}` agrees for only {scores.same_top:.0%} of the rows"
    if drowned and (certain or scores.classes >= _FEWEST_CLASSES):
        found.error = max(found.error, scores.error)
        apart = f"Without the offset that each row shares, the relative error is {scores.error:.2g}"
        found.lost.append(Lost(kind.name, f"The {top}. {apart}"))
    elif flipped and certain:
        found.lost.append(Lost(kind.name, f"The {top}"))
    elif drowned or (flipped and kind.linear and min(scores.error, scores.divergence) > _NEAR_TIES):
        found.doubt = (
            f"the {top}, which ruins class scores and may not matter to other numbers. "
            "Give a metric of your own with --check"
        )


def _are_shifted_waveforms(
    kind: OutputKind, actual: Sequence[Any], expected: Sequence[Any]
) -> bool:
    arrays = all(hasattr(value, "dtype") for value in [*actual, *expected])
    waveforms = arrays and are_waveforms([*actual, *expected])
    return waveforms and (kind.timed or missing_share(actual, expected) > 0)


def _measure_waveforms(
    found: Closeness, kind: OutputKind, actual: Sequence[Any], expected: Sequence[Any]
) -> None:
    apart, name = (
        output_error([[x] for x in actual], [[x] for x in expected], [kind], True),
        kind.name,
    )
    error = min(apart, max(spectral_error(actual, expected), missing_share(actual, expected)))
    _note(found, RELATIVE_ERROR, apart, max)
    _note(found, OF_THE_SPECTRUM, error, max)
    found.error, found.severity = max(found.error, error), max(found.severity, error)
    if error > RUINED:
        found.lost.append(
            Lost(name, f"The spectrum of `{name}` has a relative error of {error:.2g}")
        )
    elif error > _SOUNDS_THE_SAME and apart > RUINED:
        found.doubt = (
            f"`{name}` is off by {apart:.2g} sample by sample, as its timing differs, and by "
            f"{error:.2g} in its spectrum. Give a metric of your own with --check"
        )


def _too_few(share: float, count: int) -> bool:
    """Near ties flip a few labels, and among few labels that can be any share."""
    return count > 0 and bool(share + count**-0.5 < _FEWEST_AGREEING)


def _note(found: Closeness, figure: str, value: float, worse: Any) -> None:
    found.figures[figure] = worse(value, found.figures.get(figure, value))


def _real_positions(padding: Padding | None, batches: Sequence[Mapping[str, Any]]) -> list[Any]:
    """Return for each batch where the real tokens are, if these batches have padding too."""
    real = [batch[padding.mask] == padding.real for batch in batches] if padding else []
    return real if real and 0 < flattened(real).mean() < 1 else []
