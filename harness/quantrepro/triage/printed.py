"""What trials printed besides their failure: a script's output, warnings and swallowed errors."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quantrepro.core.columns import Column
from quantrepro.inputs.log import parse_log
from quantrepro.judge.fingerprint import stable_text, warnings_of
from quantrepro.known.log_symptoms import Likeness
from quantrepro.known.logs import match_log
from quantrepro.known.symptoms import Known, warned
from quantrepro.reports.document import Heading, Paragraph, Part, Verbatim
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.scripts import printed_last

_MOST = 4
_ALL_OUTPUT, _LEAST_OUTPUT = 8000, 300
"""In characters: a comment on GitHub holds 65,536."""
_HOUSEKEEPING = "It is not used by any node"


def script_output(found: Triage) -> Iterator[Part]:
    """Yield what a script wrote to standard output, once for the releases that agree."""
    verdicts, outputs = found.verdicts, dict[str, list[Column]]()
    for column, trial in verdicts.trials.items():
        if found.staged and (text := trial.seen.stdout.strip()):
            outputs.setdefault(text, []).append(column)
    if outputs:
        yield Heading("What the script printed")
    room = max(_LEAST_OUTPUT, _ALL_OUTPUT // (len(outputs) or 1))
    for text, columns in outputs.items():
        yield Paragraph(f"On {verdicts.where(columns)}:")
        yield Verbatim(text if len(text) <= room else f"[… `--json` has more …]\n{text[-room:]}")


class Swallowed(NamedTuple):
    line: str
    known: Known | None


def swallowed_errors(found: Triage) -> dict[Column, Swallowed]:
    """Return the known errors, and ORT's own, that a script printed where it passed."""
    errors = {}
    for column, trial in found.verdicts.trials.items():
        log = parse_log(f"{trial.seen.stdout}\n{trial.seen.stderr}" if trial.passed else "")
        matches = match_log(log, found.request.known, column) if log.failed else []
        known = next((m.known for m in matches if m.counts and m.likeness != Likeness.PART), None)
        native = re.search(r"\[ONNXRuntimeError\] : \d+ : \w+ : (.*)", log.text)
        if native or (known and log.exceptions):
            errors[column] = Swallowed(native[1] if native else log.exceptions[-1].message, known)
    return errors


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
        if one not in trial.known and one.module.case.bug:  # and no mere notice
            yield line.rpartition("] ")[2], one
    for line in warnings_of(trial.seen).values():
        if not any(line in other for _, other in named):
            yield line, None
