"""`quantrepro new`."""

import keyword
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter
from onnx.helper import tensor_dtype_to_np_dtype

from quantrepro.cases.module import history_path, load_case
from quantrepro.commands import options, record
from quantrepro.commands.display import progress_bars, say
from quantrepro.errors import BadInput, NoAnswer
from quantrepro.guest.outcomes import NothingQuantized
from quantrepro.inputs.data import load_batches
from quantrepro.inputs.model import UserModel, read_model
from quantrepro.reduce.casefile import Draft
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.outputs import read_record
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.storage import reproducer_of
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.spec import Spec, parse_release, parse_spec
from quantrepro.trials.engine import Engine
from quantrepro.trials.plan import plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner
from quantrepro.trials.verdict import Verdict


def command(
    name: Annotated[str, Parameter(help="The case's name, such as concat_relu.")],
    /,
    *,
    source: Annotated[
        Path, Parameter(name="--from", help="A model that `quantrepro reduce` wrote.")
    ],
    url: Annotated[str | None, Parameter(help="The report's address.")] = None,
    cases: Annotated[
        Path, Parameter(help="The folder to put it in.", env_var="QUANTREPRO_CASES")
    ] = Path("cases"),
    ort: options.Ort = "all",
    jobs: options.Jobs = None,
) -> int:
    path = _claim(name, cases)
    stacks = parse_spec(ort).stacks
    if not stacks or stacks[0].wheel:
        raise BadInput("This case's history holds releases, so --ort takes no wheel or tool here.")
    model, saved = read_model(source), read_record(source)
    if saved.signature.kind == "exit":
        raise BadInput(f"{source} makes the process exit, and a case has no such symptom.")
    saved.ort = parse_release(saved.ort)
    samples = load_batches(source.with_suffix(".npz"), model.proto)
    reproducer = reproducer_of(model.proto, source.parent, samples, saved.check)
    with progress_bars() as progress, Engine(progress=progress) as engine:
        within = _allowance(Observer(engine, stack_named(saved.ort)), reproducer)
        draft = Draft(name, url, saved, reproducer, within)
        files = _reproducing(engine, draft, model)
        if _run(engine, files, stacks[-1].column).detail.startswith(NothingQuantized.__name__):
            files = _ballasted(engine, draft, model) or files
    _write(files, cases)
    say(f"Wrote {', '.join(str(cases / file) for file in files)}. Describe the cause in it.\n")
    return record.command(str(path), ort=ort, jobs=jobs)


def _claim(name: str, folder: Path) -> Path:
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
    return path


def _allowance(observer: Observer, reproducer: Reproducer) -> float:
    """A largest difference that any error over the tolerance passes, for `within`."""
    if reproducer.check.mode != "optimizer":
        return 0
    trace = observer.trace(reproducer)
    outputs = [trace(value.name or "") for value in reproducer.model.graph.outputs]
    flat = [np.concatenate([a.ravel() for a in arrays]) for arrays in outputs if arrays]
    typical = [np.sqrt(np.mean(np.square(a[np.isfinite(a)], dtype=float))) for a in flat if a.size]
    return float(reproducer.check.tolerance * min(typical, default=0))


def _reproducing(engine: Engine, draft: Draft, model: UserModel) -> Mapping[str, bytes]:
    """The first form of the case that shows the symptom on the release that it was reduced on."""
    for files in _forms(draft, model):
        result = _run(engine, files, draft.record.ort)
        if result.verdict == Verdict.REPRODUCED:
            return files
    failure = NoAnswer if result.verdict == Verdict.ERROR else BadInput
    raise failure(
        f"As a case, {model.path} is `{result.verdict}` on {draft.record.ort}, so nothing was "
        f"written. If it has changed since it was reduced, reduce it again. {result.detail}".strip()
    )


def _ballasted(engine: Engine, draft: Draft, model: UserModel) -> Mapping[str, bytes] | None:
    files = draft.with_ballast().files() if _fits_text(model) else None
    shows = files and _run(engine, files, draft.record.ort).verdict == Verdict.REPRODUCED
    return files if shows else None


def _forms(draft: Draft, model: UserModel) -> Iterator[dict[str, bytes]]:
    if _fits_text(model):
        yield draft.files()
    names = [model.path.name, *model.external]
    yield draft.files({name: (model.path.parent / name).read_bytes() for name in names})


def _fits_text(model: UserModel) -> bool:
    """A case's graph has no external data or functions, and its weights are numpy's numbers."""
    dtypes = (tensor_dtype_to_np_dtype(w.data_type) for w in model.proto.graph.initializer)
    plain = all(dtype.kind in "biuf" and dtype.type.__module__ == "numpy" for dtype in dtypes)
    return plain and not (model.external or model.proto.functions)


def _run(engine: Engine, files: Mapping[str, bytes], release: str) -> Result:
    with engine.cache.folder() as folder:
        _write(files, folder)
        module = load_case(folder / next(iter(files)))
        (trial,) = plan({module: [module.scenario("minimal")]}, Spec((stack_named(release),)))
        return Runner(engine).run(trial)


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
