"""The answer for a log or an issue's text, for which nothing is run."""

from collections.abc import Iterator

from quantrepro.known.advice import cause_of
from quantrepro.known.log_opening import LIKENESS_IN_WORDS, TextReport, log_opening
from quantrepro.known.log_symptoms import Match
from quantrepro.reports.document import Bullets, Folded, Heading, Paragraph, Part, Verbatim, code
from quantrepro.triage.answer_opening import opening
from quantrepro.triage.recognition import known_cases, telling_apart

_CONFIRM = "One symptom can have several causes: to be sure, triage the reporter's script or model."


def log_answer(report: TextReport) -> Iterator[Part]:
    top = log_opening(report)
    yield from opening(*top.sentences, step=top.step, language=top.language)
    yield Folded("The evidence", list(_evidence(report)))


def _evidence(report: TextReport) -> Iterator[Part]:
    good, alike = report.good, report.alike
    known = [match.known for match in good]
    yield from telling_apart(known, report.reported)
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
