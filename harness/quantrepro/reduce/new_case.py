"""Turning a reduced model into a case module that is known to reproduce its symptom."""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from onnx.helper import tensor_dtype_to_np_dtype

from quantrepro.cases.module import history_path, load_case
from quantrepro.core.authorship import never_ours
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.generate.case_module import Draft, Graph
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.data import load_batches
from quantrepro.inputs.model import UserModel, read_model
from quantrepro.judge.verdict import Verdict
from quantrepro.reduce.outputs import Description, read_description
from quantrepro.reduce.padding import with_ballast, with_inner_results
from quantrepro.reduce.pinning import pinned, portable
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.storage import reproducer_of
from quantrepro.reduce.text import graph_text, weights_of
from quantrepro.stacks.spec import Spec, parse_one_on
from quantrepro.stacks.stack import Stack
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner

Files = Mapping[str, bytes]
"""The module first, and then the files beside it."""


def write_case(
    engine: Engine,
    name: str,
    source: Path,
    folder: Path,
    *,
    url: str | None,
    stacks: Sequence[Stack],
    jobs: int | None = None,
) -> list[Path]:
    """Write a case for the result of `reduce` at `source`, and return its files, module first.

    `stacks` are the releases that it will run on, oldest first, or a wheel that has the bug.
    """
    _claim(name, folder)
    model, saved = read_model(source), read_description(source)
    if saved.symptom.kind == "exit":
        raise BadInput(f"{source} makes the process exit, and a case has no such symptom.")
    stack = _failing_stack(saved, stacks)
    samples = load_batches(source.with_suffix(".npz"), model.proto)
    reproducer = reproducer_of(model.proto, source.parent, samples, saved.recipe)
    operators = list(dict.fromkeys(node.op_type for node in reproducer.model.graph.all_nodes()))
    draft = Draft(name, url, stack.release, saved.recipe, saved.symptom, samples, operators)
    draft.runtime = stack.runtime

    def reproduces(recipe: Recipe) -> bool:
        forms = _forms(replace(draft, recipe=recipe), reproducer, model)
        return any(_run(engine, form, stack).verdict == Verdict.REPRODUCED for form in forms)

    # A description may leave options to the release, as those of earlier versions do.
    if (recipe := pinned(engine, stack.on_cpu, saved.recipe)) != saved.recipe:
        draft.recipe = portable(recipe, saved.options, reproduces)
    files = _reproducing(engine, _forms(draft, reproducer, model), stack, source)
    # Wrong numbers and crashes are too vague to be known for the same bug in another graph.
    if _fits_text(model) and saved.symptom.kind in ("exception", "warning"):
        remark = " Each Identity keeps a result from being an output, which hides the bug."
        inner, other = with_inner_results(reproducer), replace(draft, remark=remark)
        forms = files, other.files(_graph(inner))
        if _shows_on_more(engine, forms, [stack, *stacks], jobs):
            reproducer, draft, files = inner, other, forms[1]
    if _fits_text(model) and _quantizes_nothing(engine, files, stacks[-1]):
        heavier = with_ballast(reproducer)
        remark = " A MatMul on the side gives a release without the bug something to quantize."
        draft = replace(draft, samples=heavier.samples, remark=draft.remark + remark)
        ballasted = draft.files(_graph(heavier))
        if _run(engine, ballasted, stack).verdict == Verdict.REPRODUCED:
            files = ballasted
    return _write(files, folder)


def _failing_stack(saved: Description, stacks: Sequence[Stack]) -> Stack:
    """Return the candidate that is asked for, or else what the model was reduced on."""
    if stacks[-1].is_candidate:
        return stacks[-1]
    try:
        return parse_one_on(saved.wheel or saved.ort, saved.runtime)
    except BadInput as error:
        where = saved.wheel or saved.ort
        raise BadInput(f"It was reduced on {where}, which is gone. Give it with --ort.") from error


def _claim(name: str, folder: Path) -> None:
    if not re.fullmatch("(?!test_)[a-z][a-z0-9_]*", name) or keyword.iskeyword(name):
        raise BadInput(
            f"{name!r} cannot name a case's module. Use small letters, digits and _, as in "
            "concat_relu, and do not start with test_."
        )
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Choose another with --cases.")
    path = folder / f"{name}.py"
    Writer().claim([path, history_path(path)], never_ours, "name")


def _reproducing(engine: Engine, forms: Iterator[Files], stack: Stack, source: Path) -> Files:
    """Return the first form that shows the symptom on the release that it was reduced on."""
    for files in forms:
        result = _run(engine, files, stack)
        if result.verdict == Verdict.REPRODUCED:
            return files
    failure = NoAnswer if result.verdict == Verdict.ERROR else BadInput
    raise failure(
        f"As a case, {source} is `{result.verdict}` on {stack.column}, so nothing was "
        f"written. If it has changed since it was reduced, reduce it again. {result.detail}".strip()
    )


def _forms(draft: Draft, reproducer: Reproducer, model: UserModel) -> Iterator[Files]:
    if _fits_text(model):
        yield draft.files(_graph(reproducer))
    names = [model.path.name, *model.external]
    yield draft.files({name: (model.path.parent / name).read_bytes() for name in names})


def _shows_on_more(
    engine: Engine, forms: tuple[Files, Files], stacks: Sequence[Stack], jobs: int | None
) -> bool:
    """Whether the second form reproduces where the first is clean, and loses no answer."""
    if len(set(stacks)) == 1:
        return False
    with engine.cache.folder() as folder, engine.progress("Trying two forms of the graph"):
        first, second = (load_case(_write(f, folder / str(n))[0]) for n, f in enumerate(forms))
        chosen = {module: [module.scenario("minimal")] for module in (first, second)}
        trials = plan(chosen, Spec(tuple(dict.fromkeys(stacks))))
        found = {(t.module, t.base): r.verdict for t, r in Runner(engine).run_all(trials, jobs)}
    pairs = [(found[first, stack], found[second, stack]) for stack in stacks]
    answered = (Verdict.CLEAN, Verdict.REPRODUCED)
    loses = any(old in answered and new not in (old, Verdict.REPRODUCED) for old, new in pairs)
    return (Verdict.CLEAN, Verdict.REPRODUCED) in pairs and not loses


def _quantizes_nothing(engine: Engine, files: Files, stack: Stack) -> bool:
    with _planned(engine, files, stack) as trial:
        return Runner(engine).observe(trial).quantized_nothing


def _graph(reproducer: Reproducer) -> Graph:
    opset = reproducer.model.opset_imports.get("", OLDEST_OPSET)
    return Graph(graph_text(reproducer), weights_of(reproducer), opset)


def _fits_text(model: UserModel) -> bool:
    """Whether a case can hold it as text: no external data or functions, only numpy's types."""
    dtypes = (tensor_dtype_to_np_dtype(w.data_type) for w in model.proto.graph.initializer)
    plain = all(dtype.kind in "biuf" and dtype.type.__module__ == "numpy" for dtype in dtypes)
    return plain and not (model.external or model.proto.functions)


def _run(engine: Engine, files: Files, stack: Stack) -> Result:
    with _planned(engine, files, stack) as trial:
        return Runner(engine).run(trial)


@contextmanager
def _planned(engine: Engine, files: Files, stack: Stack) -> Iterator[Planned]:
    """Give the trial of a draft's `minimal` scenario, for as long as its files last."""
    with engine.cache.folder() as folder:
        module = load_case(_write(files, folder)[0])
        (trial,) = plan({module: [module.scenario("minimal")]}, Spec((stack,)))
        yield trial


def _write(files: Files, folder: Path) -> list[Path]:
    """A file beside a module is named for its digest, so one that is there already is the same."""
    paths = {folder / name: content for name, content in files.items()}
    new = {
        p: content
        for p, content in paths.items()
        if not (p.is_file() and p.read_bytes() == content)
    }
    Writer().write(new, never_ours)
    return list(paths)
