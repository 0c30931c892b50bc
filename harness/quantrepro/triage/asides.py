"""What trials printed besides their outcome: warnings, and exceptions that a script swallowed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from quantrepro.inputs.log import parse_log
from quantrepro.triage.known import Known, warned
from quantrepro.triage.outcome import Kind, Outcome
from quantrepro.triage.signature import stable_text, warnings_of
from quantrepro.triage.survey import Survey

_MOST = 4
_HOUSEKEEPING = "It is not used by any node"


@dataclass
class Aside:
    line: str
    known: Known | None
    columns: list[str] = field(default_factory=list)


def asides(survey: Survey, known: Sequence[Known], match: re.Pattern[str] | None) -> list[Aside]:
    """The first few, the known ones first, and none that `--match` made the symptom."""
    found: dict[Known | str, Aside] = {}
    for column, outcome in survey.outcomes.items():
        for line, one in _printed(outcome, known):
            if not (_HOUSEKEEPING in line or (match and match.search(line))):
                found.setdefault(one or stable_text(line), Aside(line, one)).columns.append(column)
    return sorted(found.values(), key=lambda aside: not aside.known)[:_MOST]


def _printed(outcome: Outcome, known: Sequence[Known]) -> Iterator[tuple[str, Known | None]]:
    seen = outcome.seen
    if outcome.kind == Kind.PASSED:
        for raised in parse_log(f"{seen.stdout}\n{seen.stderr}").exceptions[-1:]:
            yield f"{raised.type}: {raised.first_line}", None
    named = warned(known, seen)
    for one, line in named:
        if one not in outcome.known:
            yield line.rpartition("] ")[2], one
    for line in warnings_of(seen).values():
        if not any(line in other for _, other in named):
            yield line, None
