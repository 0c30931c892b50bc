"""What an answer of one screen says besides its opening, the most pressing first."""

from collections.abc import Iterator

from quantrepro.judge.flaws import Cause
from quantrepro.reports.document import code
from quantrepro.triage.conclusions import gaps, where
from quantrepro.triage.flaw_words import describe
from quantrepro.triage.numbers import CALIBRATE_ON_MORE, headlines, remarks_on
from quantrepro.triage.printed import printed_lines
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput


def notes(found: Triage) -> Iterator[str]:
    verdicts, given = found.verdicts, found.request.given
    yield from gaps(found, verdicts)
    yield from headlines(found, verdicts)
    trial = _leading_trial(found)
    if trial.wrong_numbers:
        yield from (f"Also, {describe(flaw)}." for flaw in trial.flaws[1:3])
        if trial.flaws and trial.flaws[0].cause == Cause.OUT_OF_RANGE:
            yield CALIBRATE_ON_MORE
    for line, known, columns in printed_lines(found):
        if known:
            on = where(verdicts, columns)
            yield f"On {on} it prints {code(line)}, known as {code(known.module.name)}."
    if isinstance(given, ModelInput) and given.generated and trial.seen.compared:
        yield "The data was generated. Real data (`--data`) may do otherwise."
    yield from remarks_on(trial)


def _leading_trial(found: Triage) -> TriageTrial:
    """Return the trial that the opening speaks of."""
    verdicts = found.verdicts
    if verdicts.main_symptom:
        return verdicts.example(verdicts.main_symptom)
    trials = reversed(verdicts.trials.values())
    return max(trials, key=lambda trial: (trial.passed, trial.column == verdicts.reported))
