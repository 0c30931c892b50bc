"""Turning a reduced model into a case module that is known to reproduce its symptom."""

import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx_ir as ir
from onnx.helper import tensor_dtype_to_np_dtype

from quantrepro.cases.module import history_path, load_case
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.engine.engine import Engine
from quantrepro.generate.case_module import Draft, Graph
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.observing import NothingQuantized
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.data import load_batches
from quantrepro.inputs.model import UserModel, read_model
from quantrepro.judge.verdict import Verdict
from quantrepro.reduce.outputs import read_description
from quantrepro.reduce.pinning import pinned, portable
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.storage import reproducer_of
from quantrepro.reduce.text import graph_text, weights_of
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import Spec, parse_release
from quantrepro.trials.plan import plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner

Files = Mapping[str, bytes]
"""The module first, and then the files beside it."""


def write_case(
    engine: Engine, name: str, source: Path, folder: Path, *, url: str | None, newest: Column
) -> list[Path]:
    """Write a case for the result of `reduce` at `source`, and return its files, module first.

    `newest` is the last release that it will run on, where it must have something to quantize.
    """
    _claim(name, folder)
    model, saved = read_model(source), read_description(source)
    if saved.symptom.kind == "exit":
        raise BadInput(f"{source} makes the process exit, and a case has no such symptom.")
    release = parse_release(saved.ort)
    samples = load_batches(source.with_suffix(".npz"), model.proto)
    reproducer = reproducer_of(model.proto, source.parent, samples, saved.recipe)
    operators = list(dict.fromkeys(node.op_type for node in reproducer.model.graph.all_nodes()))
    draft = Draft(name, url, release, saved.recipe, saved.symptom, samples, operators)

    def reproduces(recipe: Recipe) -> bool:
        forms = _forms(replace(draft, recipe=recipe), reproducer, model)
        return any(_run(engine, form, release).verdict == Verdict.REPRODUCED for form in forms)

    # A description may leave options to the release, as those of earlier versions do.
    if (recipe := pinned(engine, stack_named(release), saved.recipe)) != saved.recipe:
        draft.recipe = portable(recipe, saved.options, reproduces)
    files = _reproducing(engine, _forms(draft, reproducer, model), release, source)
    idle = _run(engine, files, newest).detail.startswith(NothingQuantized.__name__)
    if idle and _fits_text(model):
        ballasted = _with_ballast(draft, reproducer)
        if _run(engine, ballasted, release).verdict == Verdict.REPRODUCED:
            files = ballasted
    return _write(files, folder)


def _claim(name: str, folder: Path) -> None:
    if not re.fullmatch("(?!test_)[a-z][a-z0-9_]*", name) or keyword.iskeyword(name):
        raise BadInput(
            f"{name!r} cannot name a case's module. Use small letters, digits and _, as in "
            "concat_relu, and do not start with test_."
        )
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Choose another with --cases.")
    path = folder / f"{name}.py"
    for taken in filter(Path.exists, (path, history_path(path))):
        raise BadInput(f"{taken} exists, and would be lost. Remove it, or choose another name.")


def _reproducing(engine: Engine, forms: Iterator[Files], release: Column, source: Path) -> Files:
    """Return the first form that shows the symptom on the release that it was reduced on."""
    for files in forms:
        result = _run(engine, files, release)
        if result.verdict == Verdict.REPRODUCED:
            return files
    failure = NoAnswer if result.verdict == Verdict.ERROR else BadInput
    raise failure(
        f"As a case, {source} is `{result.verdict}` on {release}, so nothing was "
        f"written. If it has changed since it was reduced, reduce it again. {result.detail}".strip()
    )


def _forms(draft: Draft, reproducer: Reproducer, model: UserModel) -> Iterator[Files]:
    if _fits_text(model):
        yield draft.files(_graph(reproducer))
    names = [model.path.name, *model.external]
    yield draft.files({name: (model.path.parent / name).read_bytes() for name in names})


def _with_ballast(draft: Draft, reproducer: Reproducer) -> Files:
    """Add a MatMul on the side, since a trial that quantizes nothing cannot be `clean`."""
    model, square = reproducer.model.clone(), ir.Shape([2, 2])
    x = ir.val("ballast_x", ir.DataType.FLOAT, square)
    w = ir.Value(name="ballast_w", const_value=ir.tensor(np.eye(2, dtype=np.float32)))
    y = ir.val("ballast_y", ir.DataType.FLOAT, square)
    model.graph.inputs.append(x)
    model.graph.register_initializer(w)
    model.graph.append(ir.node("MatMul", [x, w], outputs=[y]))
    model.graph.outputs.append(y)
    data = [np.array([[1, 2], [3, 4]], np.float32)] * len(reproducer.samples)
    heavier = reproducer.with_model(model, {"ballast_x": data})
    remark = " A MatMul on the side gives a release without the bug something to quantize."
    return replace(draft, samples=heavier.samples, remark=remark).files(_graph(heavier))


def _graph(reproducer: Reproducer) -> Graph:
    opset = reproducer.model.opset_imports.get("", OLDEST_OPSET)
    return Graph(graph_text(reproducer), weights_of(reproducer), opset)


def _fits_text(model: UserModel) -> bool:
    """A case's graph has no external data or functions, and its weights are numpy's numbers."""
    dtypes = (tensor_dtype_to_np_dtype(w.data_type) for w in model.proto.graph.initializer)
    plain = all(dtype.kind in "biuf" and dtype.type.__module__ == "numpy" for dtype in dtypes)
    return plain and not (model.external or model.proto.functions)


def _run(engine: Engine, files: Files, release: Column) -> Result:
    with engine.cache.folder() as folder:
        module = load_case(_write(files, folder)[0])
        (trial,) = plan({module: [module.scenario("minimal")]}, Spec((stack_named(release),)))
        return Runner(engine).run(trial)


def _write(files: Files, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
