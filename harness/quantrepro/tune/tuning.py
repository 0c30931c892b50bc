"""Tuning as a library call: search, confirm the best from its file, and search on if that fails."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.text import listed, one_line, without_folders
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.transforms import Static
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import Stage
from quantrepro.judge.sites import Survey
from quantrepro.judge.verdict import Verdict
from quantrepro.search.attempts import Attempt
from quantrepro.search.changes import changes_for
from quantrepro.search.families import families_for
from quantrepro.search.plans import ladder
from quantrepro.search.searching import OutOfTime, Search
from quantrepro.search.targets import Target, check_that_they_apply, default_targets
from quantrepro.search.workbench import Workbench, check_slip
from quantrepro.trials.outcome import Outcome
from quantrepro.trials.saved_model import SavedModel
from quantrepro.tune.request import MODES, Request

_TRIES, _FURTHER_TRIES, _MOST_CONFIRMED = 6, 3, 5
_RANKING_RUNS = 24
_NEAR_MISS = 0.3


@dataclass
class Tuning:
    """What was found. Each step adds to it, so that a Ctrl-C loses nothing."""

    request: Request
    targets: list[Target] = field(default_factory=list)
    """With the defaults, if they are needed."""
    search: Search | None = None
    winner: Attempt | None = None
    judged: list[Outcome] = field(default_factory=list)
    """What the judge saw of the last to be confirmed, on each runtime until one failed."""
    confirmed: list[Attempt] = field(default_factory=list)
    """Those whose figures are from the data that confirms."""
    peaks: dict[Attempt, int] = field(default_factory=dict)
    """The quantizer's peak memory for each of those, in bytes."""
    interrupted: bool = False
    out_of_time: bool = False


Report = Callable[[Tuning], None]


def tune(engine: Engine, request: Request, report: Report) -> Tuning:
    """`report` is told once the targets are known, and after each try or confirmation.

    At the deadline or after Ctrl-C, the best so far is still confirmed. A second Ctrl-C is raised.
    """
    found, data = Tuning(request, list(request.targets)), request.data
    deadline = time.monotonic() + (request.seconds or math.inf)
    sets = data.calibration.batches, data.searched, data.confirming
    bench = Workbench(engine, request.stacks, request.model, *sets, request.check)
    if not bench.at_full_speed and any(target.name == "time" for target in request.targets):
        raise BadInput(
            f"{request.stacks[0].runtime} has no real hardware here, so a time says nothing of it. "
            "Leave out the target time."
        )
    survey = _survey(bench, request)
    check_that_they_apply(request.targets, survey.quality, data.notes)
    if not (request.check or any(target.is_of_quality for target in request.targets)):
        if not (defaults := default_targets(survey.quality)):
            raise BadInput("The model's outputs are empty or zero on this data. Give other --data.")
        found.targets[:0] = defaults
    found.search = search = Search(
        bench,
        survey,
        found.targets,
        request.modes,
        report=lambda _: report(found),
        deadline=deadline,
    )
    if not search.has_plans:
        raise _nothing_to_quantize(request, survey)
    report(found)
    tries = _TRIES
    while not found.winner and len(found.confirmed) < _MOST_CONFIRMED:
        if not (found.interrupted or found.out_of_time):
            _explore(found, search, tries)
        if not (attempt := search.best or _near_miss(found, search)):
            break
        try:
            _confirm(found, search, attempt)
        except KeyboardInterrupt:
            if found.interrupted:
                raise
            found.interrupted = True
        tries = _FURTHER_TRIES
    return found


def _survey(bench: Workbench, request: Request) -> Survey:
    with bench.engine.progress("Ranking the model's weights"):
        outcome, survey = bench.survey(_RANKING_RUNS)
    if survey:
        return survey
    seen, on = outcome.seen, f"On {bench.quantizer.column}"
    if seen.in_reference and not seen.limit:
        why = seen.failure.message if seen.failure and seen.reference_is_unfit else seen.ending
        hint = " Give data that suits it with --data." if seen.stage == Stage.RUN else ""
        why = str(why).replace(str(bench.float_folder / MODEL_FILE), str(request.model.path))
        raise BadInput(f"{on}, the float model fails: {why.rstrip('.')}.{hint}")
    raise NoAnswer(f"{on}, the float model cannot be tried: {outcome.detail}")


def _explore(found: Tuning, search: Search, tries: int) -> None:
    """If the judge found a particular flaw in the last winner, first try what answers that."""
    try:
        flaws = found.judged[-1].flaws if found.judged else []
        if any(flaw.cause != Cause.ADDS_UP for flaw in flaws):
            recipe = found.confirmed[-1].change.recipe
            changes = changes_for(recipe, flaws, found.request.model.operators)
            search.suggest([each for each in changes if each.recipe.mode == recipe.mode][:2])
        search.explore(tries)
    except OutOfTime:
        found.out_of_time = True
    except KeyboardInterrupt:
        found.interrupted = True


def _near_miss(found: Tuning, search: Search) -> Attempt | None:
    """Where the user set data apart, that decides, even for a model that just failed elsewhere."""
    nearest = search.nearest
    if not (nearest and found.request.data.chosen) or nearest in found.confirmed:
        return None
    only_quality = all(target.is_of_quality for target in nearest.missed)
    return nearest if only_quality and nearest.shortfall < _NEAR_MISS else None


def _confirm(found: Tuning, search: Search, attempt: Attempt) -> None:
    """Measure the very bytes that would be saved, and then ask the judge, on every runtime."""
    bench, found.judged = search.bench, []
    with bench.engine.progress("Confirming the best from its file"):
        with bench.engine.cache.folder() as folder:
            SavedModel(Writer(), file := folder / found.request.output.name).write(attempt.folder)
            attempt.size = sum(each.stat().st_size for each in folder.iterdir()) / bench.float_size
            found.peaks.setdefault(attempt, attempt.outcome.seen.quantizer_bytes)
            # The figures that are kept are the first runtime's, unless another misses a target.
            for stack in reversed(bench.measuring):
                attempt.outcome = _checked(bench.measure(file, stack), found.request)
                attempt.checked = bool(found.request.check)
                if not attempt.passes:
                    break
        judged: list[Outcome] = []
        for stack in bench.stacks if attempt.passes else ():
            judged.append(bench.judge(attempt.change.recipe, attempt.folder, stack))
            if judged[-1].verdict != Verdict.CLEAN:
                break
    found.confirmed.append(attempt)
    found.judged, last = judged, [attempt.outcome, *judged][-1]
    where = f"on {last.stack.runtime}, " if last.stack.runs_on else ""
    if judged and last.verdict == Verdict.CLEAN:
        found.winner = attempt
    elif judged or not attempt.quality or last.seen.trouble:
        search.reject(attempt, where + one_line(without_folders(last.detail), 300))
    else:
        missed = listed([f"`{target}`" for target in attempt.missed])
        search.reject(attempt, f"{where}it misses {missed}")


def _checked(measured: Outcome, request: Request) -> Outcome:
    """Raises `BadInput` where the user's own check, data or targets are at fault."""
    seen = measured.seen
    if seen.stage == Stage.CHECK and seen.no_answer:
        raise check_slip(measured)
    if seen.in_reference and seen.ending:
        raise BadInput(f"The float model fails on some of the data: {seen.ending}")
    if seen.quality:
        check_that_they_apply(request.targets, seen.quality, request.data.notes)
    return measured


def _nothing_to_quantize(request: Request, survey: Survey) -> BadInput:
    path = request.model.path
    if not survey.sites:
        return BadInput(f"{path} has no weights that ORT's quantizers take.")
    families = families_for(survey, MODES, external=False)
    if not (
        others := {f.mode for f in families if any(ladder(f, request.model.size, frozenset()))}
    ):
        return BadInput(f"The weights of {path} are so few that quantizing would not shrink it.")
    operators = listed(sorted({site.operator for site in survey.sites}))
    nested = " in an If or a Loop" * any(site.nested for site in survey.sites)
    real_data = " with real --data" * (request.data.generated and others == {Static.name})
    return BadInput(
        f"{_flags(request.modes)} would quantize almost nothing of {path}, whose weights are those "
        f"of {operators}{nested}. Give {_flags(sorted(others))}{real_data}."
    )


def _flags(modes: Sequence[str]) -> str:
    return listed([f"--{mode}" for mode in modes])
