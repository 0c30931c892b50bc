"""Before any shrinking: does the model fail, every time, and how?"""

import re
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool

from quantrepro.errors import BadInput, NoAnswer
from quantrepro.guest.checking import UnfitControl, other_shapes
from quantrepro.guest.outcomes import NothingQuantized
from quantrepro.guest.symptoms import pattern_of
from quantrepro.inputs.model import UserModel
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.reproducer import Reproducer, Sample
from quantrepro.reduce.search import LEAST_ROOM
from quantrepro.reduce.storage import reproducer_of
from quantrepro.reduce.target import Target, symptoms_of
from quantrepro.reports.text import one_line
from quantrepro.triage.check import Check, control_passed
from quantrepro.trials.observation import Observation

RUNS = 6


def find_target(
    observer: Observer,
    model: UserModel,
    check: Check,
    samples: Sequence[Sample],
    match: re.Pattern[str] | None,
    jobs: int,
) -> Target:
    """Raises `BadInput` if there is no symptom, and `NoAnswer` if it comes and goes."""

    def run(number: int) -> Observation:
        # Forks share their seeds and memory layout, which would hide some instability.
        return observer.original(model, check, samples, fresh=number > 0)

    runs = []
    with (
        observer.engine.progress(f"Running {model.path} {RUNS} times") as update,
        ThreadPool(max(1, min(jobs, LEAST_ROOM // model.size))) as pool,
    ):
        for seen in pool.imap(run, range(RUNS)):
            _refuse_unfit(seen, model, observer.stack.column)
            runs.append(seen)
            update(len(runs), RUNS)
    target = steady_target(runs, match, check.tolerance, f"{model.path} on {observer.stack.column}")
    if target.signature.type == NothingQuantized.__name__:
        raise BadInput(
            f"Nothing in {model.path} is quantized. That is so of any small enough model, so it is "
            "no symptom to keep."
        )
    observer.locate = target.signature.kind == "wrong numbers"
    if target.signature.kind == "warning" and not observer.watch:
        observer.watch = pattern_of((target.signature.text,))
    return target


def steady_target(
    runs: Sequence[Observation], match: re.Pattern[str] | None, tolerance: float, subject: str
) -> Target:
    shown = [(pair, seen) for seen in runs for pair in symptoms_of(seen, match).items()]
    if not shown:
        others = [one_line(text) for text in symptoms_of(runs[0], None).values()]
        if others:
            raise BadInput(f"No symptom of {subject} fits --match. It shows: {'; '.join(others)}")
        error = runs[0].notes.get("measured", {}).get("relative error", 0)
        raise BadInput(
            f"{subject} does not fail: in {len(runs)} runs nothing was raised or warned of, and "
            f"the relative error is {error:.2g}, within --tolerance {tolerance:g}. "
            "`quantrepro triage` finds the releases on which it does."
        )
    (signature, text), first = min(shown, key=lambda pair: pair[0][0].kind == "warning")
    target = Target(signature, first, match, tolerance)
    if (count := sum(map(target.shows, runs))) < len(runs):
        raise NoAnswer(
            f"{subject} fails only sometimes, so no step could be judged. In {count} of "
            f"{len(runs)} runs: {one_line(text)}"
        )
    return target


def starting_point(
    observer: Observer, target: Target, model: UserModel, check: Check, samples: Sequence[Sample]
) -> Reproducer:
    """The model as the passes hold it. It fails on its samples alone, which are what is saved."""
    check = replace(observer.taken(check) if check.options else check, other_shape=False)
    start = reproducer_of(model.proto, model.path.parent, samples, check)
    if target.shows(observer.candidate(start)):
        return start
    for other in other_shapes(model.path, list(samples)):
        wider = replace(start, samples=[*samples, other])
        if target.shows(observer.candidate(wider)):
            return wider
    raise NoAnswer(
        f"The symptom goes when {model.path} is read and saved again, which sorts its nodes and "
        "drops sparse initializers and the value_info of tensors that do not exist. Look there."
    )


def _refuse_unfit(seen: Observation, model: UserModel, release: str) -> None:
    if seen.limit:
        raise NoAnswer(f"There is no answer for {model.path} on {release}: {seen.limit}.")
    if seen.unsupported:
        raise BadInput(f"{model.path} is unsupported on {release}: {seen.unsupported}.")
    if not control_passed(seen) or (seen.failure and seen.failure.type == UnfitControl.__name__):
        advice = "Reduce the float model that it came from, with --static or --dynamic."
        raise BadInput(
            f"{model.path} fails on {release} as it is, even before quantization or optimization: "
            f"{one_line(seen.trouble or '', 600)} "
            + (advice if model.quantized else "Check the model and its data.")
        )
