"""What trials printed besides their failure: warnings, and exceptions that a script swallowed."""

from collections.abc import Iterator, Sequence

from quantrepro.core.columns import Column
from quantrepro.judge.fingerprint import stable_text, warnings_of
from quantrepro.triage.known import Known, warned
from quantrepro.triage.running import Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.scripts import printed_last

_MOST = 4
_HOUSEKEEPING = "It is not used by any node"


def printed_lines(found: Triage) -> list[tuple[str, Known | None, list[Column]]]:
    """Return the first few, the known ones first, and none that `--match` made the symptom."""
    lines: dict[Known | str, tuple[str, Known | None, list[Column]]] = {}
    match = found.request.match
    for column, trial in found.verdicts.trials.items():
        for line, one in _printed(trial, found.request.known):
            if not (_HOUSEKEEPING in line or (match and match.regex.search(line))):
                lines.setdefault(one or stable_text(line), (line, one, []))[2].append(column)
    return sorted(lines.values(), key=lambda printed: not printed[1])[:_MOST]


def _printed(trial: TriageTrial, known: Sequence[Known]) -> Iterator[tuple[str, Known | None]]:
    if trial.passed and (swallowed := printed_last(trial.seen)):
        yield swallowed, None
    named = warned(known, trial.seen)
    for one, line in named:
        if one not in trial.known:
            yield line.rpartition("] ")[2], one
    for line in warnings_of(trial.seen).values():
        if not any(line in other for _, other in named):
            yield line, None
