"""The figures by which a model's task is judged, tallied one batch at a time.

No output is kept, since a language model's scores take a megabyte for every five tokens.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Mapping, Sequence

from quantrepro.guest.decoders import is_cache_output
from quantrepro.guest.files import samples_in
from quantrepro.guest.numbers.closeness import closeness
from quantrepro.guest.numbers.meanings import SCORES, as_rows, as_vectors, meaning_of
from quantrepro.guest.numbers.measures import OutputKind
from quantrepro.guest.numbers.score_rows import WORST, ComparedRows, compare_rows, in_parts
from quantrepro.guest.numbers.statistics import Mean
from quantrepro.guest.outputs import as_array
from quantrepro.judge.figures import (
    ACCURACY,
    ACCURACY_DROP,
    AGREEMENT_WITH_CACHE,
    COSINE,
    COSINE_BY_TOKEN,
    COSINE_OF_FIRST_TOKEN,
    KL,
    KL_WITH_CACHE,
    LABELS_THAT_AGREE,
    PERPLEXITY_RATIO,
    RELATIVE_ERROR,
    TOP_CLASSES_THAT_AGREE,
    Meaning,
    Quality,
)

_SHARES = (TOP_CLASSES_THAT_AGREE, LABELS_THAT_AGREE, AGREEMENT_WITH_CACHE, ACCURACY)
_COSINES = (COSINE, COSINE_BY_TOKEN, COSINE_OF_FIRST_TOKEN)


class Tally:
    def __init__(self, kinds: Sequence[OutputKind]) -> None:
        self._outputs = {
            place: _OutputTally(kind)
            for place, kind in enumerate(kinds)
            if not is_cache_output(kind.name) or len(kinds) == 1
        }
        self._samples = 0

    def add(
        self,
        actual: Sequence[Any],
        expected: Sequence[Any],
        batch: Mapping[str, Any],
        labels: Any = None,
    ) -> None:
        import numpy as np

        self._samples += samples_in(batch)
        with np.errstate(all="ignore"):
            for place, output in self._outputs.items():
                output.add(actual[place], expected[place], batch, labels)

    def add_steps(self, actual: Sequence[Any], expected: Sequence[Any]) -> None:
        """Add the scores that each step of a decoder gave, after one batch's first pass."""
        import numpy as np

        if actual and 0 in self._outputs:
            with np.errstate(all="ignore"):
                self._outputs[0].add_steps(np.concatenate(actual, 1), np.concatenate(expected, 1))

    def quality(self) -> Quality:
        outputs = [output for output in self._outputs.values() if output.meaning]
        meanings = list(dict.fromkeys(output.meaning for output in outputs if output.meaning))
        flips = max((output.likely_flips for output in outputs), default=0)
        found = Quality(meanings, samples=self._samples, likely_flips=flips)
        found.labels_fit = all(output.labels_fit for output in outputs)
        for output in outputs:
            for name, (value, interval) in output.figures().items():
                sign = -1 if name in (*_SHARES, *_COSINES) else 1
                if name not in found.figures or sign * value > sign * found.figures[name]:
                    found.figures[name] = value
                    found.intervals.update({name: interval} if interval else {})
        return found


class _OutputTally:
    def __init__(self, kind: OutputKind) -> None:
        self.kind = kind
        self.meaning: Meaning | None = None
        self._means: dict[str, Mean] = defaultdict(Mean)
        self._error = self._energy = 0.0
        """Sums of squares."""
        self._margins = self._margin_changes = 0.0
        """The float model's top score less its second, and how far quantizing moves that."""
        self._next_token = self._same_token = 0.0
        """How well the float model's scores fit the next token, and the one that they stand at."""
        self.labels_fit = True

    @property
    def likely_flips(self) -> float:
        """If margins spread like waiting times, half of those below a change are overturned."""
        return _finite(self._margin_changes / (2 * self._margins)) if self._margins else 0

    def add(self, actual: Any, expected: Any, batch: Mapping[str, Any], labels: Any) -> None:
        import numpy as np

        kind, labelled = self.kind, labels is not None and labels.dtype.kind in "iu"
        self.meaning = meaning = self.meaning or meaning_of(kind, expected, labelled)
        if meaning in (Meaning.NUMBERS, Meaning.LABELS):
            self._add_as_the_judge_does(actual, expected, batch)
        if not (hasattr(expected, "shape") and expected.ndim and expected.size):
            return
        if getattr(actual, "shape", None) != expected.shape:
            if meaning in (Meaning.NUMBERS, Meaning.LABELS):
                return
            actual = np.full_like(expected, np.nan)
        real = self._real_positions(batch, expected)
        if meaning not in (Meaning.NUMBERS, Meaning.LABELS):
            for got, wanted, keep in zip(actual, expected, real):
                self._add_error(got[keep], wanted[keep])
        if (vectors := as_vectors(kind, meaning, expected)) is not None:
            within = real if meaning != Meaning.NUMBERS else [slice(None)] * len(real)
            self._add_vectors(
                as_vectors(kind, meaning, actual), vectors, within, expected.ndim == 3
            )
        if meaning in SCORES:
            rows = as_rows(kind, actual), as_rows(kind, expected)
            tokens = _tokens_of(batch, expected) if meaning == Meaning.TOKEN_SCORES else None
            self._add_scores(*rows, real, tokens, KL, TOP_CLASSES_THAT_AGREE)
            if labelled and rows[1].shape[1] == 1:
                self.labels_fit &= bool(labels.max() < rows[1].shape[2])
                self._add_accuracy(rows[0].argmax(2), rows[1].argmax(2), labels)
        elif meaning == Meaning.LABELS and labelled and expected.dtype.kind in "iu":
            self._add_accuracy(actual, expected, labels)

    def add_steps(self, actual: Any, expected: Any) -> None:
        every = [slice(None)] * len(expected)
        self._add_scores(actual, expected, every, None, KL_WITH_CACHE, AGREEMENT_WITH_CACHE)

    def figures(self) -> dict[str, tuple[float, tuple[float, float] | None]]:
        found = {name: _summed_up(name, mean) for name, mean in self._means.items() if mean.count}
        if not self._next_token > self._same_token:  # a masked model predicts no next token
            found.pop(PERPLEXITY_RATIO, None)
        if not self.labels_fit:
            found = {k: v for k, v in found.items() if k not in (ACCURACY, ACCURACY_DROP)}
        if self._energy:
            found[RELATIVE_ERROR] = _finite(math.sqrt(self._error / self._energy)), None
        return found

    def _real_positions(self, batch: Mapping[str, Any], expected: Any) -> Sequence[Any]:
        """Return for each sample what selects its positions that are not padding."""
        padding = self.kind.padding
        if padding and expected.ndim == 3 and batch[padding.mask].shape == expected.shape[:2]:
            real = batch[padding.mask] == padding.real
            return [slice(None) if row.all() else row for row in real]
        return [slice(None)] * len(expected)

    def _add_as_the_judge_does(self, actual: Any, expected: Any, batch: Mapping[str, Any]) -> None:
        """Such outputs may differ in their order, their length or their timing."""
        import numpy as np

        found, wanted = (
            closeness([[actual]], [[expected]], [self.kind], [batch]),
            as_array(expected),
        )
        if self.meaning == Meaning.LABELS:
            same = found.figures.get(LABELS_THAT_AGREE, 0)
            self._means[LABELS_THAT_AGREE].add([same * wanted.size], [wanted.size])
        else:
            energy = float(np.square(wanted[np.isfinite(wanted)], dtype=float).sum())
            self._error += _finite(found.error) ** 2 * energy
            self._energy += energy

    def _add_error(self, actual: Any, expected: Any) -> None:
        import numpy as np

        for got, wanted in zip(*map(in_parts, (actual, expected))):
            finite = np.isfinite(wanted)  # a score of minus infinity rules a class out
            if not finite.all():
                got, wanted = got[finite], wanted[finite]
            self._error += float(np.square(got - wanted, dtype=float).sum())
            self._energy += float(np.square(wanted, dtype=float).sum())

    def _add_vectors(
        self, actual: Any, expected: Any, real: Sequence[Any], in_sequence: bool
    ) -> None:
        """The first of a sequence is often a class token, and the first of a map is a corner."""
        for got, wanted, keep in zip(actual, expected, real):
            got, wanted = got[keep].astype(float), wanted[keep].astype(float)
            if len(wanted):
                self._means[COSINE].add([_cosines(got.mean(0), wanted.mean(0))], [1])
            if len(wanted) and expected.shape[1] > 1:
                cosines = _cosines(got, wanted)
                self._means[COSINE_BY_TOKEN].add([cosines.sum()], [len(cosines)])
                if self.meaning == Meaning.EMBEDDING and in_sequence:
                    self._means[COSINE_OF_FIRST_TOKEN].add([cosines[0]], [1])

    def _add_scores(
        self, actual: Any, expected: Any, real: Sequence[Any], tokens: Any, kl: str, agreement: str
    ) -> None:
        """`tokens` are those that the scores stand at, if they are a language model's."""
        import numpy as np

        if expected.shape[1] == 1 and tokens is None:  # one row for each sample: all at once
            divergences, same = self._compare_rows(actual[:, 0], expected[:, 0])[:2]
            self._means[kl].add(divergences, [1] * len(same))
            self._means[agreement].add(same, [1] * len(same))
            return
        for number, keep in enumerate(real):
            own = None if tokens is None else tokens[number][keep]
            got, wanted = actual[number][keep], expected[number][keep]
            if not len(wanted):
                continue
            divergences, same, *normalizers = self._compare_rows(got, wanted)[:4]
            self._means[kl].add([divergences.sum()], [len(same)])
            self._means[agreement].add([same.sum()], [len(same)])
            if own is not None and len(own) > 1 and not self.kind.probabilities:
                places, following = np.arange(len(own) - 1), own[1:]
                fit = wanted[places, following] - normalizers[1][:-1]
                worse = fit - (got[places, following] - normalizers[0][:-1])
                self._means[PERPLEXITY_RATIO].add([_finite(worse.sum())], [len(places)])
                self._next_token += float(wanted[places, following].sum())
                self._same_token += float(wanted[places, own[:-1]].sum())

    def _compare_rows(self, actual: Any, expected: Any) -> ComparedRows:
        compared = compare_rows(actual, expected, self.kind.probabilities)
        self._margins += float(compared.margins.sum())
        self._margin_changes += float(compared.margin_changes.sum())
        return compared

    def _add_accuracy(self, actual: Any, expected: Any, labels: Any) -> None:
        """A negative label is none."""
        if expected.size == labels.size:
            known = labels.ravel() >= 0
            own, right = (
                (x.ravel() == labels.ravel())[known].astype(int) for x in (actual, expected)
            )
            self._means[ACCURACY].add(own, [1] * len(own))
            self._means[ACCURACY_DROP].add(right - own, [1] * len(own))


def _summed_up(name: str, mean: Mean) -> tuple[float, tuple[float, float] | None]:
    value = mean.value
    if name in _SHARES:
        return value, mean.interval_of_share()
    if not (interval := mean.interval()):
        return (_exp(value) if name == PERPLEXITY_RATIO else value), None
    low, high = interval
    if name == PERPLEXITY_RATIO:
        return _exp(value), (_exp(low), _exp(high))
    if name == ACCURACY_DROP:  # the rule of three, for changes that were not seen
        return value, (max(-1, min(low, value - 3 / mean.count)), min(1, max(high, 3 / mean.count)))
    return value, (max(low, -1), min(high, 1)) if name in _COSINES else (max(low, 0), high)


def _tokens_of(batch: Mapping[str, Any], scores: Any) -> Any:
    """Of the inputs with a number for each position, masks and positions have the small ones."""
    fitting = [v for v in batch.values() if v.dtype.kind in "iu" and v.shape == scores.shape[:-1]]
    tokens = max(fitting, key=lambda value: value.max(), default=None)
    usable = tokens is not None and tokens.ndim == 2 and tokens.max() < scores.shape[-1]
    return tokens if usable else None


def _cosines(actual: Any, expected: Any) -> Any:
    """Two vectors of zeros are alike. One of them, or a NaN, is like nothing."""
    import numpy as np

    lengths = [np.linalg.norm(side, axis=-1) for side in (actual, expected)]
    cosines = np.nan_to_num((actual * expected).sum(-1) / (lengths[0] * lengths[1]))
    return np.where((lengths[0] == 0) & (lengths[1] == 0), 1.0, cosines.clip(-1, 1))


def _exp(value: float) -> float:
    return math.exp(min(value, math.log(WORST)))


def _finite(value: float) -> float:
    return float(value) if abs(value) < WORST else WORST
