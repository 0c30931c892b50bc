"""Building each model once, under a key that covers its code and its stack.

An entry holds the model's folder, and the digests of the user's files that went into it.
"""

import ast
import hashlib
import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from quantrepro.cache import digest
from quantrepro.cases.code import closure, data_files, siblings
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import NoAnswer, NotInstallable
from quantrepro.core.syntax import parse
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.guest import graphs
from quantrepro.guest.case import Model
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.jobs import build_model
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import HOST, Stack

_FILES, _READ = "files", "read.json"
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
        with suppress(NoAnswer):  # its stack has no lock, which building it will say
            return _is_current(self._path(module, model))
        return False

    def get(self, module: CaseModule, model: Model) -> Path:
        """Return the cached folder of a model's files. Raises `NoAnswer` or `NotInstallable`."""
        path = self._path(module, model)
        if not (path in self._checked and _is_sealed(path)):
            self._engine.cache.entry(
                "models", path.name, lambda to: self._build_once(module, model, to), _is_current
            )
            self._checked.add(path)
        return path / _FILES

    def _path(self, module: CaseModule, model: Model) -> Path:
        if model not in self._names:
            content = code_of(module, model) + self._engine.stacks.fingerprint(builder_of(model))
            # The same code reads other files in another folder.
            content += "" if module.shipped else str(module.path.parent)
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

    def _build(self, module: CaseModule, model: Model, entry: Path) -> None:
        built = entry.with_name("built")
        job = Job(
            build_model,
            {"module": str(module.path), "model": model.name},
            outbox=built,
            seconds=model.seconds,
            memory_gib=model.memory_gib,
            fresh=model.stack is not None,  # torch and TensorFlow start threads on import
            downloads=model.downloads,
        )
        self._engine.stacks.get(builder_of(model))
        with self._engine.progress(f"Building {module.name}.{model.name}"):
            seen = self._engine.observe(builder_of(model), job)
        if seen.trouble or seen.returned is None:
            more = seen.failure.traceback if seen.failure else seen.stderr[-2000:]
            raise NoAnswer(f"{seen.trouble}\n{more}".strip())
        if not (built / MODEL_FILE).is_file():
            raise NoAnswer("its function wrote nothing to the path that it was given")
        entry.mkdir()
        if any(p.is_symlink() or (p.is_file() and p.stat().st_nlink > 1) for p in built.rglob("*")):
            shutil.copytree(built, entry / _FILES)  # a link would let the user's file change
        else:
            built.rename(entry / _FILES)
        # The key has what the function reaches of these.
        code = {module.path, *siblings(_tree(module).body, module.path.parent)}
        read = [path for path in map(Path, seen.returned) if path not in code]
        (entry / _READ).write_text(json.dumps({str(path): _content(path) for path in read}))
        for path in [*entry.rglob("*"), entry]:
            os.utime(path, (_SEALED, _SEALED))


def code_of(module: CaseModule, model: Model) -> str:
    """Return the code and files that decide what a model is, and no comment or other scenario."""
    statements = closure(_tree(module), [model.name])
    if not any(getattr(statement, "name", None) == model.name for statement in statements):
        statements = _tree(module).body  # it is made by other code, which could be anywhere
    files = [Path(graphs.__file__), *siblings(statements, module.path.parent)]
    data = map(digest, data_files(statements, module.path.parent, outside=True))
    return repr([*map(ast.dump, statements), *(path.read_bytes() for path in files), *data])


@cache
def _tree(module: CaseModule) -> ast.Module:
    return parse(module.source)


def _content(path: Path) -> str | list[str] | None:
    """Return a file's digest or a folder's names, less those that running a case adds."""
    with suppress(OSError):
        if path.is_dir():
            return sorted(
                n for n in os.listdir(path) if not n.endswith(("__pycache__", ".history.toml"))
            )
        return digest(path) if path.is_file() else None
    return None


def _is_current(entry: Path) -> bool:
    """Whether neither it, nor any file that went into it, has changed."""
    if not (_is_sealed(entry) and (entry / _READ).exists()):
        return False
    read = json.loads((entry / _READ).read_bytes())
    return all(_content(Path(path)) == content for path, content in read.items())


def _is_sealed(folder: Path) -> bool:
    return folder.exists() and all(
        p.stat().st_mtime == _SEALED for p in [folder, *folder.rglob("*")]
    )
