"""The first sentences of the answer for a log or an issue, and the words for each match."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.inputs.issue import Issue
from quantrepro.known.advice import (
    Step,
    cause_of,
    distinct_causes,
    what_is_wrong,
    what_to_do,
    where_it_shows,
)
from quantrepro.known.first_aid import first_aid, measuring_step
from quantrepro.known.log_symptoms import Likeness, Match
from quantrepro.known.setting import Setting

ONE_MORE_CAUSE = "; 1 more cause fits this log, as told below"
MORE_CAUSES = "; {count} more causes fit this log, as told below"
ONLY_A_NOTICE = "; it explains no error or wrong result, for which `quantrepro triage` needs more"
NO_WORKAROUND = Step("No workaround is known to hold for you.")

RESEMBLES = "Not known, but it resembles `{case}`; {doubt}. That one's cause: {cause}"
HOLDS_A_SCRIPT = "Not known yet: this text holds a script, and text alone is never run."
CUT_SHORT = "Not known: the traceback stops before its last line, which names the error."
NOTHING_MATCHES = "Not known: nothing in this text matches an error or a warning on record."
NO_ERROR = "Not known from words alone: this text holds no error, so the model must be measured."
RUN_THE_SCRIPT = "Read the script, and then run it on every release with:"
BRING_MORE = Step(
    "To learn the cause and the releases that it affects, run `quantrepro triage` on the "
    "script or the model."
)

MOST_RESEMBLANCES = 4
LIKENESS_IN_WORDS = {
    Likeness.SYMPTOM: "It shows {symptom}.",
    Likeness.MESSAGE: "It has the message of {symptom}, but no traceback to confirm it.",
    Likeness.PART: "It has only a part of the message of {symptom}.",
    Likeness.RESEMBLANCE: "It only resembles {symptom}: {doubt}.",
    Likeness.BESIDE: "A known message is another matter here: {cause}",
}


@dataclass(frozen=True)
class TextReport:
    issue: Issue
    matches: Sequence[Match]
    """The likeliest first."""
    reported: Column | None
    setting: Setting
    run_command: str
    """The command that would run the script in the text."""

    @property
    def good(self) -> list[Match]:
        return [match for match in self.matches if match.counts]

    @property
    def alike(self) -> list[Match]:
        """The first few of those that do not count."""
        return [match for match in self.matches if not match.counts][:MOST_RESEMBLANCES]

    def is_sure(self, match: Match) -> bool:
        """Whether all of the symptom is there, and no other cause fits the same exception."""
        causes = distinct_causes([m.known for m in self.good if m.raised is match.raised])
        return match.likeness == Likeness.SYMPTOM and len(causes) == 1


class Opening(NamedTuple):
    sentences: list[str]
    step: Step
    language: str = "python"
    """That of the step's code."""


def log_opening(report: TextReport) -> Opening:
    return _known(report, report.good) if report.good else _not_known(report)


def _known(report: TextReport, good: Sequence[Match]) -> Opening:
    first, others = good[0].known, len(distinct_causes([match.known for match in good])) - 1
    where = where_it_shows(first)
    if others:
        where += MORE_CAUSES.format(count=others) if others > 1 else ONE_MORE_CAUSE
    if first.case_is_a_warning and not first.module.case.bug:
        where += ONLY_A_NOTICE
    wrong = what_is_wrong(first, sure=report.is_sure(good[0]))
    return Opening([wrong, f"{where}."], what_to_do(first, report.reported) or NO_WORKAROUND)


def _not_known(report: TextReport) -> Opening:
    issue = report.issue
    only_a_script = issue.script and not issue.log.failed
    if alike := next((m for m in report.matches if m.likeness == Likeness.RESEMBLANCE), None):
        case, cause = alike.known.module.name, cause_of(alike.known)
        said = RESEMBLES.format(case=case, doubt=alike.doubt, cause=cause)
    elif only_a_script:
        said = HOLDS_A_SCRIPT
    elif issue.log.cut_short and not issue.log.exceptions:
        said = CUT_SHORT
    else:
        said = NOTHING_MATCHES
    aid = None if only_a_script else first_aid(issue.log, issue.text, report.setting, issue.version)
    if issue.script and not aid:
        return Opening([said], Step(RUN_THE_SCRIPT, report.run_command), "sh")
    if not aid and said == NOTHING_MATCHES and (step := measuring_step(issue.log)):
        return Opening([NO_ERROR], step, "sh")
    return Opening([said], aid or BRING_MORE)
