"""The answer for a log or an issue's text, for which nothing is run."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from quantrepro.known.advice import cause_of
from quantrepro.known.log_symptoms import Match
from quantrepro.known.text_answer import (
    ALSO_SHOWN,
    LIKENESS_IN_WORDS,
    Cause,
    TextReport,
    text_answer,
)
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Verbatim, code
from quantrepro.triage.answer import Answer
from quantrepro.triage.recognition import known_cases

_CONFIRM = "One symptom can have several causes: to be sure, triage the reporter's script or model."
_ROOM = 1500
"""The characters that a list of causes may take, so that the answer fits one screen."""


def log_answer(report: TextReport) -> Answer:
    answer = text_answer(report)
    items = [_item(cause) for cause in answer.causes]
    shown = _fitting(items, _ROOM // 2 if answer.step else _ROOM)
    causes: list[Part] = [Paragraph(ALSO_SHOWN)] if items and answer.step else []
    causes += [Bullets(items[:shown])] if items else []
    if rest := answer.causes[shown:]:
        causes.append(Paragraph(f"Less likely: {', '.join(code(cause.case) for cause in rest)}."))
    evidence = [*_more_on(answer.causes, items[shown:]), *_evidence(report)]
    case = report.good[0].known.module if report.good and answer.step else None
    return Answer(answer.sentences, answer.step, answer.language, causes, case, evidence=evidence)


def _item(cause: Cause) -> str:
    condition = f"If {cause.when}: " if cause.when else ""
    case = f"[{code(cause.case)}: {cause.status}]"
    return f"{condition}{cause.explanation} {cause.step.sentence} {case}"


def _fitting(items: Sequence[str], room: int) -> int:
    """Return how many of the first fit the room. One always does."""
    return max(1, sum(end <= room for end in accumulate(map(len, items))))


def _more_on(causes: Sequence[Cause], left_out: Sequence[str]) -> Iterator[Part]:
    if left_out:
        yield from (Heading("The less likely causes"), Bullets(left_out))
    for cause in causes:
        if cause.step.code:
            yield Heading(f"The code for {code(cause.case)}")
            yield Verbatim(cause.step.code, language="python")


def _evidence(report: TextReport) -> Iterator[Part]:
    good, alike = report.good, report.alike
    known = [match.known for match in good]
    if taken := list(_taken(report)):
        yield Heading("Taken from the text")
        yield Bullets(taken)
    if report.issue.script and report.run_command:
        yield Verbatim(report.run_command, language="sh")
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
        yield f"A script of {count} lines. It was not run: `--run` does that, in a sandbox."


def _likeness(match: Match) -> str:
    symptom = f"{code(match.known.name)}, {code(str(match.known.symptom), 300)}"
    words = LIKENESS_IN_WORDS[match.likeness]
    return words.format(symptom=symptom, doubt=match.doubt, cause=cause_of(match.known))
