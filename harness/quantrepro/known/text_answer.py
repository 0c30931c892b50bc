"""The answer for a log or an issue, as data. The terminal, Markdown and the page each draw it."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.inputs.issue import Issue
from quantrepro.inputs.log import IN_BROWSER
from quantrepro.known import first_aid
from quantrepro.known.advice import (
    IN_BRIEF,
    Step,
    advice_for,
    cause_of,
    distinct_causes,
    status_of,
    what_is_wrong,
    what_to_do,
    where_it_shows,
)
from quantrepro.known.conditions import filled, first_result, with_signs
from quantrepro.known.log_symptoms import Likeness, Match
from quantrepro.known.logs import log_fields, match_log
from quantrepro.known.setting import Setting, setting_in
from quantrepro.known.symptoms import Known

SEVERAL_CAUSES = (
    "Possibly known: {count} causes fit this text, and the likeliest is first. Each workaround "
    "held for its case's model, and was not run on yours."
)
ALSO_SHOWN = "This text also shows:"
NO_WORKAROUND = Step("No workaround is known to hold for you.")
MOST_RESEMBLANCES = 4
LIKENESS_IN_WORDS = {
    Likeness.SYMPTOM: "It shows {symptom}.",
    Likeness.MESSAGE: "It has the message of {symptom}, but no traceback to confirm it.",
    Likeness.PART: "It has only a part of the message of {symptom}.",
    Likeness.RESEMBLANCE: "It only resembles {symptom}: {doubt}.",
    Likeness.BESIDE: "A known message is another matter here: {cause}",
}
_ONLY_A_NOTICE = "; it explains no error or wrong result, for which `quantrepro triage` needs more"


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


class Cause(NamedTuple):
    """An item in a list of causes."""

    case: str
    when: str
    """A clause that follows "if", or nothing."""
    explanation: str
    status: str
    step: Step


class TextAnswer(NamedTuple):
    sentences: list[str]
    step: Step | None
    """There is none where several causes fit, since each has its own."""
    causes: Sequence[Cause] = ()
    """Those that fit, or with a `step`, those that the text shows besides. Likeliest first."""
    language: str = "python"
    """That of the step's code."""


def read_report(
    issue: Issue, known: Sequence[Known], reported: Column | None, run_command: str
) -> TextReport:
    setting = setting_in(issue.text)
    known = for_a_browser(known) if IN_BROWSER.search(issue.text) else known
    matches = match_log(issue.log, known, reported, setting)
    return TextReport(issue, matches, reported, setting, run_command)


def for_a_browser(known: Sequence[Known]) -> list[Known]:
    """Return each with onnxruntime-web's history, where it has one, and so with npm's upgrades."""
    webs = ("wasm", "chromium", "chromium:webgpu")
    views = ([one.on(name) for name in webs] for one in known)
    return [next((v for v in each if v.module.runtime in webs), each[0]) for each in views]


def text_answer(report: TextReport) -> TextAnswer:
    if not report.good:
        return _not_known(report)
    first, release = report.good[0], report.reported
    causes = [as_cause(one, release) for one in distinct_causes([m.known for m in report.good])]
    sure = report.is_sure(first)
    if causes[1:] and not sure:
        return TextAnswer([SEVERAL_CAUSES.format(count=len(causes))], None, causes)
    step = what_to_do(first.known, release) or NO_WORKAROUND
    return TextAnswer(opening_for(first.known, sure=sure), step, causes[1:])


def opening_for(known: Known, *, sure: bool) -> list[str]:
    is_notice = known.case_is_a_warning and not known.module.case.bug
    where = where_it_shows(known) + (_ONLY_A_NOTICE if is_notice else "")
    return [what_is_wrong(known, sure=sure), f"{where}."]


def as_cause(known: Known, release: Column | None) -> Cause:
    advice = advice_for(known, release)
    step = advice.worded(IN_BRIEF) if advice else NO_WORKAROUND
    return Cause(known.module.name, known.symptom.when, cause_of(known), status_of(known), step)


def _not_known(report: TextReport) -> TextAnswer:
    issue = report.issue
    of_log = log_fields(issue.log, report.reported, report.setting)
    alike = next((m for m in report.matches if m.likeness == Likeness.RESEMBLANCE), None)
    of_report = with_signs(
        first_aid.REPORT_SIGNS,
        text=of_log["text"],
        last_frames=of_log["last_frames"],
        error=of_log["last_message"] or of_log["text"],
        report=issue.text,
        setting=" ".join(report.setting),
        version=issue.version or "",
        script=bool(issue.script),
        run_command=report.run_command,
        resembles=alike and alike.known.module.name,
        doubt=alike and alike.doubt,
        cause=alike and cause_of(alike.known),
    )
    fields = ChainMap(of_report, of_log)
    aid = first_result(first_aid.FIRST_AID, fields) or first_result(first_aid.NEXT_STEPS, fields)
    assert aid  # the last rule of each list has no condition
    opening = aid.opening or first_result(first_aid.OPENINGS, fields)
    assert opening
    step = Step(*(filled(text, fields) for text in aid.step))
    return TextAnswer([filled(opening, fields)], step, language=aid.language)
