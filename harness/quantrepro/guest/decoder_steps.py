"""A decoder's steps after its first pass, with each model on its own cache."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from quantrepro.guest.decoders import SWITCH, Decoder, Pass, paired_steps
from quantrepro.guest.numbers.comparison import Comparison, Reference
from quantrepro.guest.numbers.walking import LEAST_FAULT
from quantrepro.guest.observing import running_reference, stage
from quantrepro.guest.runtimes import CPU, SessionSettings
from quantrepro.guest.trial import Trial
from quantrepro.judge.observation import Diagnosis, Stage

_MOST_BATCHES = 8
_JUDGED_BATCHES = 2


class DecoderSteps:
    """Making one runs them. For a model that is no decoder, there are none."""

    def __init__(self, trial: Trial, first: Comparison) -> None:
        self._trial, self._first = trial, first
        self.scores: list[tuple[list[Any], list[Any]]] = []
        """For each batch, what each step gave: in the quantized model, and in the float one."""
        self._last_steps: list[tuple[Pass, Pass]] = []
        if decoder := Decoder.of(first.networks[0].proto.graph):
            self._run(decoder)

    def worth_judging(self) -> Comparison | None:
        """Return the last steps as a comparison of their own, unless the first pass speaks for them.

        It does not where they take another branch of a merged model, or go much worse.
        """
        if not self._last_steps:
            return None
        first, (own, right) = self._first, zip(*self._last_steps)
        outputs = [step.outputs for step in right]
        reference = Reference(
            [s.feeds for s in right], outputs, len(right), first.reference.optimized
        )
        later = first.on(reference, [step.outputs for step in own])
        worse = later.closeness.error > LEAST_FAULT * first.closeness.error
        return later if worse or later.closeness.lost or SWITCH in right[0].feeds else None

    @staticmethod
    def joined(first: Diagnosis, later: Diagnosis) -> Diagnosis:
        """A node was judged if either of them reached it."""
        neither = [each for each in first.not_judged if each in later.not_judged]
        judged = first.judged + len(first.not_judged) - len(neither)
        return replace(first, judged=judged, not_judged=neither)

    def _run(self, decoder: Decoder) -> None:
        trial, first, reference = self._trial, self._first, self._first.reference
        with running_reference():
            right = CPU.open(first.model, SessionSettings(reference.optimized))
        with stage(Stage.LOAD):
            own = trial.runtime.open(first.quantized, SessionSettings())
        fitted = trial.summary(first.quantized).fitted
        for number in range(min(reference.given, _MOST_BATCHES)):
            batch, outputs = reference.batches[number], reference.outputs[number]
            with stage(Stage.RUN):
                passes = Pass(fitted(batch), first.actual[number]), Pass(batch, outputs)
                steps = paired_steps(decoder, (own, right), passes)
            self.scores.append(scores_of(steps))
            self._last_steps += steps[-1:] if number < _JUDGED_BATCHES else []


def scores_of(steps: list[tuple[Pass, Pass]]) -> tuple[list[Any], list[Any]]:
    return [own.outputs[0] for own, _ in steps], [right.outputs[0] for _, right in steps]
