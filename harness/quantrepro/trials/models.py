"""Building each model once, under a key that covers its code and its stack."""

import ast
import hashlib
import os
from functools import cache
from pathlib import Path

from quantrepro.cache import digest
from quantrepro.cases.code import closure, data_files, siblings
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import NoAnswer, NotInstallable
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.guest import graphs
from quantrepro.guest.case import Model
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.jobs import build_model
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import HOST, Stack

_SEALED = 1_000_000_000
"""The modification time of every cached file, so that any later write shows."""


def builder_of(model: Model) -> Stack:
    return stack_named(model.stack) if model.stack else HOST


class Models:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._names: dict[Model, str] = {}
        self._failures: dict[Model, Exception] = {}
        self._checked: set[Path] = set()

    def is_built(self, module: CaseModule, model: Model) -> bool:
        return self._path(module, model).exists()

    def get(self, module: CaseModule, model: Model) -> Path:
        """The cached folder of a model and its files. Raises `NoAnswer` or `NotInstallable`."""
        path = self._path(module, model)
        if not (path in self._checked and _is_sealed(path)):
            self._engine.cache.entry(
                "models", path.name, lambda to: self._build_once(module, model, to), _is_sealed
            )
            self._checked.add(path)
        return path

    def _path(self, module: CaseModule, model: Model) -> Path:
        if model not in self._names:
            content = code_of(module, model) + self._engine.stacks.fingerprint(builder_of(model))
            key = hashlib.sha256(content.encode()).hexdigest()[:10]
            self._names[model] = f"{module.name}.{model.name}-{key}"
        return self._engine.cache.root / "models" / self._names[model]

    def _build_once(self, module: CaseModule, model: Model, folder: Path) -> None:
        if failure := self._failures.get(model):
            raise type(failure)(*failure.args)
        try:
            self._build(module, model, folder)
        except NoAnswer as error:
            self._failures[model] = NoAnswer(f"the model {model.name} was not built: {error}")
            raise self._failures[model] from error
        except NotInstallable as error:
            self._failures[model] = error
            raise

    def _build(self, module: CaseModule, model: Model, folder: Path) -> None:
        job = Job(
            build_model,
            {"module": str(module.path), "model": model.name},
            outbox=folder,
            seconds=model.seconds,
            memory_gib=model.memory_gib,
            fresh=model.stack is not None,  # torch and TensorFlow start threads on import
            downloads=model.downloads,
        )
        self._engine.stacks.get(builder_of(model))
        with self._engine.progress(f"Building {module.name}.{model.name}"):
            seen = self._engine.observe(builder_of(model), job)
        if seen.trouble:
            more = seen.failure.traceback if seen.failure else seen.stderr[-2000:]
            raise NoAnswer(f"{seen.trouble}\n{more}".strip())
        if not (folder / MODEL_FILE).is_file():
            raise NoAnswer("its function wrote nothing to the path that it was given")
        for path in [*folder.rglob("*"), folder]:
            os.utime(path, (_SEALED, _SEALED))


def code_of(module: CaseModule, model: Model) -> str:
    """All the code and files that decide what a model is, and no comment or other scenario."""
    statements = closure(_tree(module), [model.name])
    if not any(getattr(statement, "name", None) == model.name for statement in statements):
        statements = _tree(module).body  # it is made by other code, which could be anywhere
    files = [Path(graphs.__file__), *siblings(statements, module.path.parent)]
    data = map(digest, data_files(statements, module.path.parent))
    return repr([*map(ast.dump, statements), *(path.read_bytes() for path in files), *data])


@cache
def _tree(module: CaseModule) -> ast.Module:
    return ast.parse(module.source)


def _is_sealed(folder: Path) -> bool:
    return folder.exists() and all(
        p.stat().st_mtime == _SEALED for p in [folder, *folder.rglob("*")]
    )
