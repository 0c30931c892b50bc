"""Writing an export's folder: the script, the model, the pins and a README."""

import ast
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from quantrepro.cases.code import data_files
from quantrepro.cases.module import CaseModule
from quantrepro.core.errors import BadInput
from quantrepro.engine.engine import Engine
from quantrepro.generate.export_readme import readme
from quantrepro.generate.scenario_source import MODELS, SCRIPT, script_files
from quantrepro.guest.case import Scenario
from quantrepro.guest.system import copy_files
from quantrepro.reports.document import markdown
from quantrepro.stacks.derived import overridden
from quantrepro.stacks.stack import Stack
from quantrepro.trials.models import Models


def write_export(
    folder: Path, module: CaseModule, scenario: Scenario, stack: Stack, engine: Engine
) -> None:
    """Export any case's scenario, pinned to `stack`. The folder must be absent or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Remove it, or choose another --out.")
    lock = engine.stacks.lock_of(overridden(stack, scenario.dependencies))
    files = {
        **script_files(module, scenario),
        "requirements.txt": "".join(_pins(lock.read_text(encoding="utf-8"), stack.python)),
        "README.md": markdown(readme(module, scenario, stack)),
    }
    model = Models(engine).get(module, scenario.model)
    home = module.path.parent
    data = {p.relative_to(home): p for p in data_files([ast.parse(files[SCRIPT])], home)}
    try:
        _write(folder, files, model, data)
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise BadInput(f"{folder} cannot be written: {error.strerror}.") from error


def _write(folder: Path, files: dict[str, str], model: Path, data: dict[Path, Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        staged = Path(scratch)
        (staged / MODELS).mkdir()
        copy_files(model, staged / MODELS)
        for place, source in data.items():
            (staged / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, staged / place)
        for name, text in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(text.encode(errors="replace"))
        for path in list(staged.iterdir()):
            path.rename(folder / path.name)


def _pins(lock: str, python: str) -> Iterator[str]:
    """A lock's pins for this platform. Its markers would make another Python install nothing."""
    environment = {"python_version": python, "python_full_version": f"{python}.0"}
    for line in re.findall(r"(?m)^[\w.-]+==[^\\\n]+", lock):
        pin = Requirement(line)
        if not pin.marker or pin.marker.evaluate(environment):
            yield f"{pin.name}{pin.specifier}\n"
