"""The answer for a log or an issue's text, for which nothing is run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quantrepro.core.columns import Column
from quantrepro.inputs.issue import Issue
from quantrepro.known.advice import Step, cause_of, what_is_wrong, what_to_do, where_it_shows
from quantrepro.known.first_aid import first_aid
from quantrepro.known.log_symptoms import Likeness, Match
from quantrepro.known.setting import Setting
from quantrepro.reports.document import Bullets, Folded, Heading, Paragraph, Part, Verbatim, code
from quantrepro.triage.answer_opening import opening
from quantrepro.triage.recognition import distinct_causes, known_cases, telling_apart

_CONFIRM = "One symptom can have several causes: to be sure, triage the reporter's script or model."
_MOST_RESEMBLANCES = 4


@dataclass(frozen=True)
class TextReport:
    issue: Issue
    matches: Sequence[Match]
    """The likeliest first."""
    reported: Column | None
    setting: Setting
    run_command: str
    """The command that would run the script in the text."""


def log_answer(report: TextReport) -> Iterator[Part]:
    good = [match for match in report.matches if match.counts]
    yield from _known(report, good) if good else _not_known(report)
    yield Folded("The evidence", list(_evidence(report, good)))


def _known(report: TextReport, good: Sequence[Match]) -> Iterator[Part]:
    first, others = good[0].known, len(distinct_causes([match.known for match in good])) - 1
    rivals = distinct_causes([m.known for m in good if m.raised is good[0].raised])[1:]
    where = where_it_shows(first)
    if others:
        where += (
            f"; {others} more cause{'s fit' if others > 1 else ' fits'} this log, as told below"
        )
    if first.case_is_a_warning and not first.module.case.bug:
        where += "; it explains no error or wrong result, for which `quantrepro triage` needs more"
    step = what_to_do(first, report.reported) or Step("No workaround is known to hold for you.")
    sure = good[0].likeness == Likeness.SYMPTOM and not rivals
    yield from opening(what_is_wrong(first, sure=sure), f"{where}.", step=step)


def _not_known(report: TextReport) -> Iterator[Part]:
    issue = report.issue
    alike = [match for match in report.matches if match.likeness == Likeness.RESEMBLANCE]
    if alike:
        name, cause = code(alike[0].known.module.name), cause_of(alike[0].known)
        said = f"Not known, but it resembles {name}; {alike[0].doubt}. That one's cause: {cause}"
    elif issue.script and not issue.log.failed:
        said = "Not known yet: this text holds a script, and text alone is never run."
    elif issue.log.cut_short and not issue.log.exceptions:
        said = "Not known: the traceback stops before its last line, which names the error."
    else:
        said = "Not known: nothing in this text matches an error or a warning on record."
    aid = first_aid(issue.log, issue.text, report.setting, issue.version)
    if aid and not (issue.script and not issue.log.failed):
        yield from opening(said, step=aid)
        return
    if issue.script:
        step = Step("Read the script, and then run it on every release with:", report.run_command)
    else:
        step = Step(
            "To learn the cause and the releases that it affects, run `quantrepro triage` on the "
            "script or the model."
        )
    yield from opening(said, step=step, language="sh")


def _evidence(report: TextReport, good: Sequence[Match]) -> Iterator[Part]:
    known = [match.known for match in good]
    yield from telling_apart(known, report.reported)
    if taken := list(_taken(report)):
        yield Heading("Taken from the text")
        yield Bullets(taken)
    if report.issue.script and report.run_command:
        yield Verbatim(report.run_command, language="sh")
    alike = [match for match in report.matches if not match.counts][:_MOST_RESEMBLANCES]
    if good or alike:
        yield Heading("What matched")
        yield Bullets([_likeness(match) for match in [*good, *alike]])
    if good:
        yield Paragraph(f"Nothing was run: the releases are those on record. {_CONFIRM}")
    yield from known_cases(known, report.reported)


def _taken(report: TextReport) -> Iterator[str]:
    issue, reported = report.issue, report.reported
    if issue.version and not reported:
        yield f"The version {issue.version} is no release on record, so it was not used."
    elif issue.version and reported and reported.startswith(issue.version):
        yield f"The release: {reported}."
    elif issue.version:
        yield f"The text gives the release {issue.version}, but `--reported {reported}` was used."
    for raised in issue.log.exceptions[-1:]:
        yield f"The log, which ends in {code(f'{raised.type}: {raised.first_line}')}."
    if issue.script:
        count = len(issue.script.strip().splitlines())
        yield f"A script of {count} lines. It was not run: read it first, or add `--sandbox`."


def _likeness(match: Match) -> str:
    symptom = f"{code(match.known.name)}, {code(str(match.known.symptom), 300)}"
    return {
        Likeness.SYMPTOM: f"It shows {symptom}.",
        Likeness.MESSAGE: f"It has the message of {symptom}, but no traceback to confirm it.",
        Likeness.PART: f"It has only a part of the message of {symptom}.",
        Likeness.RESEMBLANCE: f"It only resembles {symptom}: {match.doubt}.",
        Likeness.BESIDE: f"A known message is another matter here: {cause_of(match.known)}",
    }[match.likeness]
