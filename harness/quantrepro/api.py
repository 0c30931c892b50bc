"""The Python API: try a recipe, triage a report, reduce a model, and hunt for bugs.

Each call returns data and prints nothing. Input that cannot be used raises `BadInput`, and a
question that a release leaves open raises `NoAnswer`. Nothing else in the package is public, apart
from the case API in `quantrepro` itself.
"""

import weakref
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from quantrepro.core.errors import BadInput, NoAnswer, unknown
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import TRANSFORMS, AlreadyQuantized
from quantrepro.hunt import hunting
from quantrepro.hunt.batches import PRELOADED
from quantrepro.hunt.findings import Finding
from quantrepro.hunt.folder import HuntFolder
from quantrepro.inputs.arguments import parse_options
from quantrepro.inputs.from_python import Data, File, data_file, typed_options
from quantrepro.inputs.issue import Issue
from quantrepro.inputs.script import Script
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.judge.flaws import Cause, Flaw, FlawKind
from quantrepro.judge.observation import Stage
from quantrepro.judge.verdict import Verdict
from quantrepro.known.symptoms import load_known
from quantrepro.known.text_answer import read_report
from quantrepro.reduce import reduction
from quantrepro.reduce.saving import ReductionFiles
from quantrepro.stacks.runtimes import parse_runtime
from quantrepro.stacks.spec import parse_one_on, parse_release
from quantrepro.stacks.wheels import require_wheels
from quantrepro.triage import triaging
from quantrepro.triage.answer import for_thread
from quantrepro.triage.attachments import open_attachment
from quantrepro.triage.log_answer import log_answer
from quantrepro.triage.request import Options, Request
from quantrepro.triage.trial_answer import trial_answer
from quantrepro.trials import recipes
from quantrepro.trials.model_input import ModelInput, read_input
from quantrepro.trials.outcome import Outcome

__all__ = [
    "BadInput",
    "Cause",
    "Finding",
    "Fingerprint",
    "Flaw",
    "FlawKind",
    "NoAnswer",
    "Outcome",
    "Recipe",
    "Reduced",
    "Runtime",
    "Stage",
    "Triaged",
    "Verdict",
    "hunt",
    "reduce",
    "triage",
    "try_recipe",
]


class Runtime(AbstractContextManager["Runtime"]):
    """One release, or your own ORT as `--ort` takes it, and what runs its quantized models.

    It is installed when first used, and keeps a process ready until it is closed or dropped.
    """

    def __init__(self, ort: File = "latest", name: str = "cpu") -> None:
        self._stack = parse_one_on(str(ort), parse_runtime(name))
        self._started = Engine()
        self._close = weakref.finalize(self, self._started.close)

    @property
    def _engine(self) -> Engine:
        if not self._close.alive:
            raise BadInput(f"{self} has been closed. Make another.")
        return self._started

    def close(self) -> None:
        self._close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Runtime({self._stack.as_typed!r}, {self._stack.runtime!r})"


@dataclass(frozen=True)
class Triaged:
    verdicts: dict[str, Verdict]
    """By release, oldest first. A log has none, since nothing is run for it."""
    outcomes: dict[str, Outcome]
    known: list[str]
    """The known symptoms that explain it, the likeliest first, as `case.SYMPTOM`."""
    remedies: list[Recipe]
    """Other recipes that passed where it failed, the most accurate first."""
    markdown: str
    """The answer, ready for a thread."""


@dataclass(frozen=True)
class Reduced:
    model: Path
    script: Path | None
    """There is none if no plain script could be shown to fail."""
    fingerprint: Fingerprint
    finished: bool
    """Whether every step was tried, before any timeout or Ctrl-C."""


def try_recipe(
    runtime: Runtime,
    recipe: Recipe | None,
    model: File,
    data: Data | None = None,
    *,
    eval_data: Data | None = None,
    reference: File | None = None,
) -> Outcome:
    """Quantize a model, run it and judge it. One that is quantized already takes no recipe."""
    _check_runtime(runtime)
    given = _read(recipe, model, data, eval_data, reference)
    with runtime._engine.cache.folder() as folder:
        staged = recipes.StagedModel.of(given, folder)
        return recipes.try_recipe(runtime._engine, runtime._stack, given.recipe, staged)


def triage(
    path: File,
    recipe: Recipe | None = None,
    data: Data | None = None,
    *,
    eval_data: Data | None = None,
    reference: File | None = None,
    ort: File = "all",
    on: str = "cpu",
    reported: str | None = None,
    match: str | None = None,
    spans_only: bool = False,
    sandbox: bool = True,
) -> Triaged:
    """Answer for a model, a script, a notebook, an archive or a log, as the command does."""
    known, column = load_known(None)[0], parse_release(reported) if reported else None
    options = Options(
        ort=str(ort), on=on, match=match, spans_only=spans_only, no_sandbox=not sandbox
    )
    is_model = any(each is not None for each in (recipe, data, eval_data, reference))
    with TemporaryDirectory() as scratch:
        sent = open_attachment(Path(path), Path(scratch), is_model=is_model)
        content, column = sent.content, column or sent.release
        if is_model and not isinstance(content, Path):
            raise BadInput(f"{path} is a script, which takes no recipe, data or reference.")
        if isinstance(content, Issue):
            report = read_report(content, known, column, "")
            names = [each.known.name for each in report.good]
            return Triaged({}, {}, names, [], for_thread(log_answer(report)))
        given = (
            content
            if isinstance(content, Script)
            else _read(recipe, content, data, eval_data, reference)
        )
        return _triage(Request(given, options, column, known, taken=sent.taken))


def reduce(
    runtime: Runtime,
    recipe: Recipe | None,
    model: File,
    data: Data | None = None,
    *,
    output: File,
    match: str | None = None,
    anonymize: bool = True,
    timeout: float | None = None,
) -> Reduced:
    """Shrink a model for as long as its failure stays, and save it with its script."""
    _check_runtime(runtime)
    require_wheels([runtime._stack])
    options = reduction.Options(match=match, anonymize=anonymize, timeout=timeout)
    given = _read(recipe, model, data)
    inputs = [*given.model.files, Path(data) if isinstance(data, str | Path) else None]
    files = ReductionFiles(Writer(inputs), Path(output), anonymize=anonymize)
    done = reduction.reduce_model(runtime._engine, given, runtime._stack, options, keep=files.save)
    saved = files.save(done)[0]
    script = next(iter(done.script.files(saved))) if done.script else None
    return Reduced(saved, script, done.target.fingerprint, not done.stopped_by)


def hunt(
    runtime: Runtime,
    *,
    out: File,
    baseline: Runtime | None = None,
    seconds: float | None = None,
    graphs: int | None = None,
    seed: int = 0,
) -> list[Finding]:
    """Search for bugs, and save them in the folder `out`. With a `baseline`, for new ones only.

    Raises `NoAnswer` if no graph could be judged, since finding nothing would then mean nothing.
    """
    options = hunting.Options(seconds=seconds, graphs=graphs, seed=seed)
    options.check()
    _check_runtime(runtime)
    _check_runtime(baseline or runtime)
    stack, against = runtime._stack, baseline._stack if baseline else None
    require_wheels([stack, *filter(None, [against])])
    folder = HuntFolder(Writer([]), Path(out), None)
    folder.claim()
    known = load_known(None)[0]
    with Engine(preload=PRELOADED) as engine:
        found = hunting.hunt(engine, [stack], against, options, known, folder.checkpoint)
        hunted = folder.save(found)
    if any(each.interrupted for each in hunted.searches):
        raise KeyboardInterrupt  # what it had found is in the folder
    if not (hunted.findings or all(each.judged for each in hunted.searches)):
        raise NoAnswer(f"No graph could be judged on {stack.in_words}.")
    return hunted.findings


def _check_runtime(given: object) -> None:
    if not isinstance(given, Runtime):
        raise BadInput(f'{given!r} is not a Runtime. Make one, as in Runtime("1.20.1").')


def _read(
    recipe: Recipe | None,
    model: File,
    data: Data | None,
    eval_data: Data | None = None,
    reference: File | None = None,
) -> ModelInput:
    """Check a model, its options and its data as the command line does."""
    recipe = recipe or Recipe(AlreadyQuantized.name)
    if not isinstance(recipe, Recipe):
        raise BadInput(f'{recipe!r} is not a Recipe. Make one, as in Recipe("static", options).')
    if recipe.mode not in TRANSFORMS:
        raise unknown("method", recipe.mode, TRANSFORMS)
    recipe = replace(recipe, options=parse_options(typed_options(recipe.options)))
    with TemporaryDirectory() as folder:
        files = (
            data_file(data, Path(folder, "data.npz")),
            data_file(eval_data, Path(folder, "eval_data.npz")),
        )
        given = read_input(
            Path(model), recipe, *files, None if reference is None else Path(reference)
        )
    given.check_names()
    return given


def _triage(request: Request) -> Triaged:
    with Engine() as engine:
        found = triaging.triage(engine, request)
    if found.interrupted:
        raise KeyboardInterrupt
    verdicts, cures = found.verdicts, found.remedies.worked if found.remedies else []
    symptoms = (symptom.likeliest(verdicts.example(symptom)) for symptom in verdicts.symptoms)
    return Triaged(
        {column: verdicts.on(column) for column in verdicts.trials},
        {str(column): trial for column, trial in verdicts.trials.items()},
        list(dict.fromkeys(one.name for known in symptoms for one in known)),
        [cure.recipe for cure in cures if cure.recipe != request.recipe],
        for_thread(trial_answer(found)),
    )
