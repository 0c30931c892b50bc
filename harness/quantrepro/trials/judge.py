"""From observations to a verdict. Everything here is a pure function."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from quantrepro.guest.symptoms import Crashes, Raises, Symptom, Warns, WrongNumbers, pattern_of
from quantrepro.trials.observation import Failure, Observation
from quantrepro.trials.verdict import Verdict

Named = Iterable[tuple[str, Symptom]]
"""Symptoms with their names, as in `resnet50_dag.NOT_A_DAG`. The first that shows is reported."""


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str = ""
    symptom: str | None = None
    """The name of the symptom that was reproduced, or that blocked."""
    in_control: bool = False
    """Whether it was the control that decided."""


def judge(
    own: Named, seen: Observation, control: Observation | None, known: Callable[[], Named]
) -> Judgement:
    """`known` gives every case's symptoms, and is called only to explain a failure."""
    own = list(own)
    if seen.limit:
        return Judgement(Verdict.ERROR, seen.limit)
    if seen.unsupported and not first_showing(own, seen):
        return Judgement(Verdict.UNSUPPORTED, seen.unsupported)
    if control and control.limit:
        return _of_control(Judgement(Verdict.ERROR, control.limit))
    shown = first_showing(own, seen)
    shown_by_control = first_showing(own, control) if control else None
    if shown and not shown_by_control:
        return Judgement(Verdict.REPRODUCED, shown[1], shown[0])
    if not shown and (failed := _failed(seen, known)):
        return failed
    assert control or not shown
    if control and (failed := _failed(control, known)):
        return _of_control(failed)
    if shown_by_control:  # a warning: it spoils the experiment, but never blocks
        return _of_control(Judgement(Verdict.UNEXPLAINED, shown_by_control[1]))
    return Judgement(Verdict.CLEAN)


def first_showing(symptoms: Named, seen: Observation) -> tuple[str, str] | None:
    """The name of the first symptom that shows, and the text in which it does."""
    return next(((name, t) for name, s in symptoms if (t := evidence(s, seen)) is not None), None)


def evidence(symptom: Symptom, seen: Observation) -> str | None:
    """The text in which a symptom shows, if it does."""
    match symptom:
        case Raises() if seen.failure and _raised(symptom, seen.failure):
            return str(seen.failure)
        case WrongNumbers() if seen.failure and seen.failure.wrong_numbers == symptom.description:
            return seen.failure.message
        case Crashes() if seen.signal in symptom.signals:
            return seen.trouble
        case Warns():
            lines = filter(re.compile(pattern_of(symptom.texts)).search, seen.stderr.splitlines())
            return next(lines, None)
    return None


def _raised(symptom: Raises, failure: Failure) -> bool:
    return (
        failure.type in symptom.types
        and re.search(pattern_of(symptom.texts), failure.message) is not None
        and (not symptom.inside or any(f in symptom.inside for f in failure.functions[-1:]))
        and (not symptom.via or any(f in symptom.via for f in failure.functions))
    )


def _failed(seen: Observation, known: Callable[[], Named]) -> Judgement | None:
    if seen.unsupported:
        return Judgement(Verdict.UNSUPPORTED, seen.unsupported)
    if seen.trouble:
        blockers = ((name, s) for name, s in known() if not isinstance(s, Warns))
        if blocker := first_showing(blockers, seen):
            return Judgement(Verdict.BLOCKED, blocker[1], blocker[0])
        return Judgement(Verdict.UNEXPLAINED, seen.trouble)
    if not seen.notes.get("compared"):
        return Judgement(Verdict.UNEXPLAINED, "no quantized model was run and compared")
    return None


def _of_control(judgement: Judgement) -> Judgement:
    return judgement._replace(detail=f"in the control: {judgement.detail}", in_control=True)
