"""The answer as JSON Lines. `docs/triage.md` explains the fields."""

from collections.abc import Iterator, Sequence

import msgspec

from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.stacks.declared import releases
from quantrepro.triage.inquiry import Inquiry
from quantrepro.triage.logs import Likeness, Match
from quantrepro.triage.survey import Survey
from quantrepro.trials.verdict import Verdict


class Line(msgspec.Struct, kw_only=True):
    format: int = 1
    case: str
    scenario: str | None
    stack: str | None = None
    ort: str | None = None
    verdict: Verdict | None = None
    expected: Verdict | None = None
    seconds: float = 0
    failure: str | None = None
    known: list[str] = []
    likeness: Likeness | None = None
    detail: str = ""
    traceback: str = ""
    stderr: str = ""
    measured: dict[str, float] = {}
    packages: dict[str, str] = {}
    blame: list[str] | None = None
    remedies: dict[str, float] | None = None
    diverges: str | None = None


def encoded(lines: Iterator[Line]) -> bytes:
    return msgspec.json.Encoder().encode_lines(lines)


def trial_lines(inquiry: Inquiry) -> Iterator[Line]:
    """The reported and the latest release first, and then the rest in order."""
    survey = inquiry.survey
    for column in dict.fromkeys([survey.reported, releases()[-1], *survey.outcomes]):
        if column in survey.outcomes:
            yield _line(inquiry, survey, column)


def log_lines(matches: Sequence[Match], reported: str | None) -> Iterator[Line]:
    """No trial was run, so there is a line without a verdict for each symptom that matches."""
    for known, likeness in matches:
        if likeness != Likeness.ELSEWHERE:
            scenario = known.scenarios[0].name if known.scenarios else None
            history = known.module.history
            yield Line(
                case=known.module.name,
                scenario=scenario,
                ort=reported,
                expected=history.expected(scenario, reported) if scenario and reported else None,
                known=[known.name],
                likeness=likeness,
                detail=str(known.symptom),
            )


def _line(inquiry: Inquiry, survey: Survey, column: str) -> Line:
    outcome, failure = survey.outcomes[column], survey.failure_on(column)
    seen, check, remedies = outcome.seen, inquiry.subject.check, inquiry.remedies
    blames = (b for b in inquiry.blames if b.after.stack == outcome.stack)
    tried = remedies and remedies.column == column
    return Line(
        case=inquiry.subject.name,
        scenario=check.mode if check else "script",
        stack=outcome.stack.name,
        ort=outcome.stack.ort,
        verdict=survey.verdict(column),
        seconds=round(seen.seconds, 3),
        failure=failure.label if failure else None,
        known=[one.name for one in outcome.known],
        detail=outcome.detail,
        traceback=seen.failure.traceback if seen.failure else "",
        stderr=seen.stderr.replace(f"{CONTROL_PASSED}\n", ""),
        measured=seen.notes.get("measured", {}),
        packages=dict(outcome.packages),
        blame=next((list(blame.follows) for blame in blames), None),
        remedies=dict(remedies.worked) if remedies and tried else None,
        diverges=inquiry.diverges.get(column),
    )
