"""Triage on several runtimes, and its answer: one table of where a model works."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import groupby

from quantrepro.core.errors import BadInput
from quantrepro.core.text import listed, one_line
from quantrepro.engine.engine import Engine
from quantrepro.engine.sweep import default_jobs
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.document import Heading, Part, Table, code
from quantrepro.reports.runtime_words import share_of_nodes, stand_in
from quantrepro.triage import conclusions
from quantrepro.triage.answer import Answer
from quantrepro.triage.evidence import evidence
from quantrepro.triage.request import Request
from quantrepro.triage.result import Triage
from quantrepro.triage.triaging import triage
from quantrepro.triage.trial import TriageTrial

_WORKS, _FALLS_BACK, _WRONG, _FAILS = "works", "falls back", "is wrong", "fails"
_OTHERWISE = {Verdict.UNSUPPORTED: "cannot run", Verdict.ERROR: "no answer"}
_WIDEST_DETAIL = 150


@dataclass
class RuntimeTriages:
    found: list[Triage] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Why nothing was tried on each of the other runtimes that were asked for."""
    unanswered: bool = False
    interrupted: bool = False


def triage_on_each(engine: Engine, requests: Sequence[Request], triages: RuntimeTriages) -> None:
    """Fill in `triages`. Raises `BadInput` if the input can be tried on no runtime."""
    pool = ThreadPoolExecutor(requests[0].options.jobs or default_jobs())
    running = [pool.submit(triage, engine, request) for request in requests]
    try:
        wait(running)
    except KeyboardInterrupt:
        triages.interrupted = True
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    refusals = []
    for request, each in zip(requests, running, strict=True):
        try:
            triages.found += [each.result()] if each.done() and not each.cancelled() else []
        except BadInput as refusal:
            refusals.append(refusal)
            triages.left_out.append(f"Nothing was tried on {request.runtime}. {refusal}")
    triages.unanswered = bool(refusals)
    if not triages.found:
        raise refusals[0] if refusals else KeyboardInterrupt


def exit_status(triages: RuntimeTriages) -> int:
    """Unless it is a gate, that a runtime lacks a feature is an answer."""
    statuses = [conclusions.exit_status(found) for found in triages.found]
    trials = [trial for found in triages.found for trial in found.trials]
    request = triages.found[0].request
    if triages.interrupted or 1 in statuses:
        return 130 if triages.interrupted else 1
    is_gate = request.options.fail or request.shipping.options.save
    lacks_answer = triages.unanswered or any(t.no_wheel or t.seen.no_answer for t in trials)
    return 3 if lacks_answer or (any(statuses) if is_gate else all(statuses)) else 0


def table_answer(triages: RuntimeTriages) -> Answer:
    rows = [row for found in triages.found for row in _rows(found)]
    table = Table(["Runtime", "Releases", "Verdict", "Nodes run", "Detail"], rows)
    parts = [part for found in triages.found for part in _evidence(found)]
    return Answer(
        list(_summary(triages)), causes=[table], notes=list(_notes(triages)), evidence=parts
    )


def _standing(found: Triage, trial: TriageTrial) -> str:
    if trial.passed:
        return _WORKS
    if trial.failed:
        return _WRONG if trial.wrong_numbers else _FAILS
    if trial.fell_back:
        return _FALLS_BACK
    return _OTHERWISE.get(found.verdicts.on(trial.column), "in doubt")


def _summary(triages: RuntimeTriages) -> Iterator[str]:
    """Each runtime counts as it is on the newest of its releases that were run."""
    runtimes: dict[str, list[str]] = {}
    for found in triages.found:
        *_, newest = found.verdicts.trials.values()
        runtimes.setdefault(_standing(found, newest), []).append(found.request.runtime)
    name = code(triages.found[0].request.name)
    yield f"{name} works on {listed(runtimes.get(_WORKS, ['none of these runtimes']), most=9)}."
    for standing in (_WRONG, _FAILS):
        yield (
            f"It {standing} on {listed(runtimes[standing], most=9)}."
            if standing in runtimes
            else ""
        )
    if idle := runtimes.get(_FALLS_BACK):
        yield f"On {listed(idle, most=9)}, its quantized work falls back to the CPU."


def _rows(found: Triage) -> Iterator[list[str]]:
    verdicts = found.verdicts

    def alike(trial: TriageTrial) -> object:
        return _standing(found, trial), verdicts.failure_on(trial.column)

    for _, group in groupby(verdicts.trials.values(), alike):
        *_, last = trials = list(group)
        yield [
            found.request.runtime,
            verdicts.where([trial.column for trial in trials]),
            _standing(found, last),
            share_of_nodes(last.seen.placement) if last.stack.runs_on else "all",
            _detail(last),
        ]


def _detail(trial: TriageTrial) -> str:
    if trial.passed:
        return "" if trial.error is None else f"relative error {trial.error:.2g}"
    if trial.fell_back and not trial.failed and trial.seen.placement:
        return f"the CPU runs {', '.join(trial.seen.placement.on_cpu)}"
    said = (
        one_line(trial.gist, _WIDEST_DETAIL)
        if trial.own_words
        else code(trial.gist, _WIDEST_DETAIL)
    )
    cases = " or ".join(dict.fromkeys(code(known.module.name) for known in trial.known[:2]))
    return f"{said}; known as {cases}" if cases else said


def _notes(triages: RuntimeTriages) -> Iterator[str]:
    request = triages.found[0].request
    yield from triages.left_out
    if triages.interrupted:
        yield "It was interrupted, so some runtimes are missing."
    if failing := [found.request.runtime for found in triages.found if found.verdicts.symptoms]:
        yield (
            f"For the cause and what to do, give one runtime, as in `--on {failing[0]}`. From the "
            "float model, `quantrepro tune --on` finds a file that works on those that you name."
        )
    last = [found.trials[-1] for found in triages.found]
    if unreal := [f"{t.stack.runtime} ran {stand_in(t)}" for t in last if stand_in(t)]:
        yield f"Real hardware may do otherwise: {listed(unreal, most=9)}."
    if request.lacks_float_model:
        yield "What quantizing cost it is unknown without its float model (`--reference`)."
    elif request.recipe and request.recipe.quantizes and not request.shipping.quantize_on:
        yield "Each release had its own file, from Python's ORT of that number (`--quantize-on`)."
    if getattr(request.given, "generated", False):
        yield "The data was generated. Real data (`--data`) may do otherwise."


def _evidence(found: Triage) -> Iterator[Part]:
    yield Heading(f"On {found.request.runtime}", 2)
    yield from evidence(found)
