"""A decoder's steps after its first pass, with each model on its own cache."""

from __future__ import annotations

from typing import Any

from quantrepro.guest.decoders import SWITCH, Decoder, Pass, paired_steps
from quantrepro.guest.numbers.comparison import Comparison, Reference
from quantrepro.guest.numbers.walking import LEAST_FAULT
from quantrepro.guest.observing import running_reference, stage
from quantrepro.guest.runtimes import SessionSettings
from quantrepro.guest.trial import Trial
from quantrepro.judge.observation import Stage

_MOST_BATCHES = 4


class DecoderSteps:
    """Making one runs them. For a model that is no decoder, there are none."""

    def __init__(self, trial: Trial, first: Comparison) -> None:
        self._trial, self._first = trial, first
        self.scores: list[tuple[list[Any], list[Any]]] = []
        """For each batch, what each step gave: in the quantized model, and in the float one."""
        self._judged: tuple[Pass, Pass, list[Any]] | None = None
        """One step of each model, and what the quantized one gives on the float one's cache. Only
        so can their nodes be compared."""
        self.lost: list[str] = []
        """What the outputs lose on the model's own cache. `comparisons` finds that out."""
        if decoder := Decoder.of(first.networks[0].proto.graph):
            self._run(decoder)

    def comparisons(self) -> list[Comparison]:
        """Return what the judge is to look at: the first pass, and perhaps a later step.

        The first pass speaks for the steps, unless they go much worse or take the other branch of a
        merged model. Each of its branches is judged as a model of its own.
        """
        first = self._first
        if not self._judged:
            return [first]
        own, right, on_float_cache = self._judged
        reference = Reference([right.feeds], [right.outputs], 1, first.reference.optimized)
        apart = first.on(reference, [own.outputs]).closeness
        self.lost = [each.what for each in apart.lost if not each.in_part]
        later = first.on(reference, [on_float_cache])
        if SWITCH in right.feeds:
            return [first.in_its_branches(), later.in_its_branches()]
        worse = apart.severity > LEAST_FAULT * first.closeness.severity
        return [first, later] if worse or self.lost else [first]

    def _run(self, decoder: Decoder) -> None:
        trial, first, reference = self._trial, self._first, self._first.reference
        with running_reference():
            truth = trial.runtime_for(first.model, as_reference=True)
            right = truth.open(first.model, SessionSettings(reference.optimized))
        with stage(Stage.LOAD):
            own = trial.runtime.open(first.quantized, SessionSettings())
        fitted = trial.summary(first.quantized).fitted
        for number in range(min(reference.given, _MOST_BATCHES)):
            batch, outputs = reference.batches[number], reference.outputs[number]
            with stage(Stage.RUN):
                passes = Pass(fitted(batch), first.actual[number]), Pass(batch, outputs)
                steps = paired_steps(decoder, (own, right), passes)
                if steps and not self._judged:
                    self._judged = (*steps[-1], own.run(None, fitted(steps[-1][1].feeds)))
            self.scores.append(([a.outputs[0] for a, _ in steps], [b.outputs[0] for _, b in steps]))
