"""What an answer of one screen says besides its opening, the most pressing first."""

from collections.abc import Iterator

from quantrepro.inputs.script import Script
from quantrepro.judge.flaws import Cause
from quantrepro.reports.runtime_words import left_to_the_cpu, stand_in
from quantrepro.triage.blame import ORT
from quantrepro.triage.conclusions import gaps, script_notes
from quantrepro.triage.evidence import blame_in_words, printed_in_words, without_the_optimizer
from quantrepro.triage.flaw_words import describe
from quantrepro.triage.numbers import (
    CALIBRATE_ON_MORE,
    about_the_size,
    figures_in_brief,
    headlines,
    quality_of,
    remarks_of,
)
from quantrepro.triage.printed import printed_lines
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput


def notes(found: Triage) -> Iterator[str]:
    verdicts, given = found.verdicts, found.request.given
    trial = _leading_trial(found)
    yield from gaps(found)
    yield from filter(None, [without_the_optimizer(found), left_to_the_cpu(trial)])
    if stand_in(trial):
        yield f"It ran {stand_in(trial)}, and real hardware may do otherwise."
    yield from (blame_in_words(b) for b in found.blames if set(b.follows) - {ORT})
    yield from headlines(found)
    if trial.wrong_numbers:
        yield from (f"Also, {describe(flaw)}." for flaw in trial.flaws[1:3])
        if trial.flaws and trial.flaws[0].cause == Cause.OUT_OF_RANGE:
            yield CALIBRATE_ON_MORE
    shipping = found.request.shipping
    yield from quality_of(trial)
    has_figures = trial.passed and not found.request.lacks_float_model
    if shipping.check or shipping.options.speed or has_figures:
        yield from figures_in_brief(trial)
    if trial.could_be_smaller and not trial.passed:  # or the answer opens with it
        yield from about_the_size(trial)
    if isinstance(given, ModelInput):
        yield from given.notes
    if isinstance(given, ModelInput) and given.generated and trial.seen.compared:
        yield "The data was generated. Real data (`--data`) may do otherwise."
    for said, columns in remarks_of(verdicts).items():
        if trial.column in columns:
            everywhere = len(columns) == len(verdicts.trials)
            yield said if everywhere else f"{verdicts.where(columns)}: {said}"
    for line, known, columns in printed_lines(found):
        yield f"Also printed. {printed_in_words(verdicts, line, known, columns)}"
    yield from found.request.taken
    if isinstance(given, Script) and found.staged:
        yield from script_notes(given, found.staged)


def _leading_trial(found: Triage) -> TriageTrial:
    """Return the trial that the opening speaks of."""
    verdicts = found.verdicts
    if verdicts.main_symptom:
        return verdicts.example(verdicts.main_symptom)
    trials = reversed(verdicts.trials.values())
    return max(trials, key=lambda trial: (trial.passed, trial.column == verdicts.reported))
