"""Before any shrinking: does the model fail, every time, and how?"""

from collections.abc import Sequence
from multiprocessing.pool import ThreadPool

from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.text import one_line
from quantrepro.inputs.model import UserModel
from quantrepro.judge.figures import RELATIVE_ERROR
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.symptoms import Matches, pattern_of
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.pinning import pinned
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.search import LEAST_ROOM
from quantrepro.reduce.storage import reproducer_of
from quantrepro.reduce.target import Target, symptoms_of
from quantrepro.trials.model_input import ModelInput


def find_target(
    observer: Observer, given: ModelInput, match: Matches | None, jobs: int
) -> tuple[Target, Reproducer]:
    """Return the symptom to keep, and the reproducer to start from."""
    model = given.model

    def run(number: int) -> Observation:
        # Forks share their seeds and memory layout, which would hide some instability.
        return observer.original(given, fresh=number > 0)

    def resaved() -> tuple[Reproducer, Observation]:
        recipe = pinned(observer.engine, observer.stack.on_cpu, given.recipe)
        start = reproducer_of(model.proto, model.path.parent, given.batches, recipe)
        return start, observer.candidate(start)

    count, runs = runs_for(model), []
    with (
        observer.engine.progress(f"Running {model.path} {count} times") as update,
        ThreadPool(max(1, min(jobs, LEAST_ROOM // model.size))) as pool,
    ):
        originals = [pool.apply_async(run, [number]) for number in range(count)]
        copy = pool.apply_async(resaved)
        for original in originals:
            runs.append(original.get())
            _refuse_unfit(runs[-1], model, observer.stack.in_words)
            update(len(runs), count)
        where = f"{model.path} on {observer.stack.in_words}"
        target = steady_target(runs, match, given.recipe.tolerance, where)
        start, seen = copy.get()
    observer.diagnose = target.fingerprint.kind == "wrong numbers"
    if target.fingerprint.kind == "warning" and not observer.watch:
        observer.watch = pattern_of((target.fingerprint.text,))
    # What fails before any batch is run does not depend on the batch's shape.
    observer.other_shape = target.first.stage not in (Stage.QUANTIZE, Stage.LOAD)
    if not target.shows(seen):
        raise NoAnswer(
            f"The symptom went when {model.path} was read and saved again. Either it fails only "
            "sometimes, or it needs what saving changes: the order of unsorted nodes, sparse "
            "initializers, or the value_info of tensors that do not exist."
        )
    return target, start


def runs_for(model: UserModel) -> int:
    """Return how often to run the model at first, which is more where runs are cheap."""
    return 8 if len(model.proto.graph.node) < 100 and model.size < 2**20 else 3


def steady_target(
    runs: Sequence[Observation], match: Matches | None, tolerance: float | None, where: str
) -> Target:
    shown = [(pair, seen) for seen in runs for pair in symptoms_of(seen, match).items()]
    if not shown:
        raise _no_symptom(runs[0], tolerance, where)
    (fingerprint, text), first = min(shown, key=lambda pair: _rank(pair[0][0], pair[1]))
    if first.quantized_nothing and fingerprint.kind == "exception":
        raise BadInput(
            f"Nothing is quantized in {where}. That is so of any small enough model, so it is "
            "no symptom to keep."
        )
    target = Target(fingerprint, first, match, tolerance)
    if (count := sum(map(target.shows, runs))) < len(runs):
        raise NoAnswer(
            f"{where} fails only sometimes, so no step could be judged. In {count} of "
            f"{len(runs)} runs: {one_line(text)}"
        )
    return target


def _rank(fingerprint: Fingerprint, seen: Observation) -> tuple[bool, bool]:
    """A failure comes before a warning, and saturation, which is the CPU's doing, comes last."""
    judged = fingerprint.kind == "wrong numbers" and seen.failure and seen.failure.by_judge
    saturates = bool(judged) and seen.diagnosis.flaws[0].cause == Cause.SATURATION
    return saturates, fingerprint.kind == "warning"


def _no_symptom(seen: Observation, tolerance: float | None, where: str) -> BadInput:
    if others := [one_line(text) for text in symptoms_of(seen, None).values()]:
        return BadInput(f"No symptom of {where} fits --match. It shows: {'; '.join(others)}")
    if seen.placement and seen.placement.fell_back:
        return BadInput(f"{where} does not fail, since its quantized work falls back to the CPU.")
    if seen.inconclusive:
        return BadInput(f"{where} shows no symptom, since {seen.inconclusive}.")
    error = seen.measured.get(RELATIVE_ERROR, 0)
    within = "which is ordinary loss" if tolerance is None else f"within --tolerance {tolerance:g}"
    return BadInput(
        f"{where} does not fail: nothing was raised or warned of, and the relative error is "
        f"{error:.2g}, {within}. `quantrepro triage` finds the releases on which it does."
    )


def _refuse_unfit(seen: Observation, model: UserModel, release: str) -> None:
    if seen.no_answer:
        raise NoAnswer(f"There is no answer for {model.path} on {release}: {seen.no_answer}.")
    if seen.unsupported:
        raise BadInput(f"{model.path} is unsupported on {release}: {seen.unsupported}.")
    if seen.in_reference:
        advice = "Reduce the float model that it came from, with --static or --dynamic."
        raise BadInput(
            f"{model.path} fails on {release} as it is, even before quantization or optimization. "
            + (advice if model.quantized else "Check the model and its data.")
            + f" {one_line(seen.trouble or '', 600)}"
        )
