"""The one judge: from observations to a verdict."""

from __future__ import annotations

from dataclasses import replace
from enum import Enum
from typing import Callable, Iterable, NamedTuple, Tuple

from quantrepro.judge.observation import Observation
from quantrepro.judge.obstacles import Obstacle
from quantrepro.judge.symptoms import Symptom, Warns

Named = Iterable[Tuple[str, Symptom]]
"""Symptoms with their names, as in `resnet50_dag.NOT_A_DAG`. The first that shows is reported."""


class Verdict(str, Enum):
    REPRODUCED = "reproduced"
    CLEAN = "clean"
    BLOCKED = "blocked"
    UNSUPPORTED = "unsupported"
    UNEXPLAINED = "unexplained"
    ERROR = "error"

    def __str__(self) -> str:
        return self.value


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str = ""
    symptom: str | None = None
    """The name of the symptom that was reproduced, or that blocked."""
    in_control: bool = False
    """Whether it was the control that decided."""
    other_platform: bool = False
    """For `unsupported`: whether it is the system or the CPU, and not the release, that lacks."""
    is_refusal: bool = False
    """For `unsupported`: whether the quantizer declined the work, which its case accepts."""


def judge(
    sought: Named,
    seen: Observation,
    control: Observation | None = None,
    known: Callable[[], Named] = tuple,
) -> Judgement:
    """Decide whether a trial shows one of the symptoms sought.

    `known` gives the symptoms of other bugs, and is called only to explain another failure.
    """
    sought = list(sought)
    seen = with_allocation_named(seen, lambda: [*sought, *known()])
    control = control and with_allocation_named(control, lambda: [*sought, *known()])
    if seen.no_answer:
        return Judgement(Verdict.ERROR, seen.no_answer)
    shown = None if seen.in_reference else first_showing(sought, seen)
    if seen.unsupported and not shown:
        return Judgement(Verdict.UNSUPPORTED, seen.unsupported, other_platform=seen.other_platform)
    if control and control.no_answer:
        return _of_control(Judgement(Verdict.ERROR, control.no_answer))
    shown_by_control = first_showing(sought, control) if control else None
    if shown and not shown_by_control:
        return Judgement(Verdict.REPRODUCED, shown[1], shown[0])
    if not shown and (failed := _failed(seen, known)):
        return _of_control(failed) if seen.in_reference else failed
    if control and (failed := _failed(control, known)):
        return _of_control(failed)
    if shown_by_control:  # a warning: it spoils the experiment, but never blocks
        return _of_control(Judgement(Verdict.UNEXPLAINED, shown_by_control[1]))
    return Judgement(Verdict.CLEAN)


def first_showing(symptoms: Named, seen: Observation) -> tuple[str, str] | None:
    """Return the name of the first symptom that shows, and the text in which it does."""
    return next(((n, text) for n, s in symptoms if (text := s.evidence(seen)) is not None), None)


def with_allocation_named(seen: Observation, symptoms: Callable[[], Named]) -> Observation:
    """Take a failed allocation as any other exception if a symptom names it.

    Some bugs ask for an absurd amount of memory, and then `bad_alloc` is what they look like.
    """
    failure = seen.failure
    if failure and failure.out_of_memory and first_showing(symptoms(), Observation(failure)):
        return replace(seen, failure=replace(failure, out_of_memory=False))
    return seen


def _failed(seen: Observation, known: Callable[[], Named]) -> Judgement | None:
    if seen.unsupported:
        return Judgement(Verdict.UNSUPPORTED, seen.unsupported, other_platform=seen.other_platform)
    if seen.ending:
        blockers = ((name, s) for name, s in known() if not isinstance(s, Warns))
        if blocker := first_showing(blockers, seen):
            return Judgement(Verdict.BLOCKED, blocker[1], blocker[0])
        return Judgement(Verdict.UNEXPLAINED, seen.ending)
    if seen.placement and not seen.placement.did_the_work:
        operators = ", ".join(sorted(seen.placement.on_cpu)) or "its nodes"
        return Judgement(Verdict.UNSUPPORTED, Obstacle.FALLBACK.named(seen.runtime, operators))
    if seen.inconclusive:
        return Judgement(Verdict.UNEXPLAINED, seen.inconclusive)
    if not seen.compared:
        return Judgement(Verdict.UNEXPLAINED, "no quantized model was run and compared")
    return None


def _of_control(judgement: Judgement) -> Judgement:
    return judgement._replace(detail=f"in the control: {judgement.detail}", in_control=True)
