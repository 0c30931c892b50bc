"""The files that `reduce` leaves, and the description among them that `new` reads."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from quantrepro.cache import digest
from quantrepro.core.authorship import Author, FileKind, JsonRecord
from quantrepro.core.decoding import decode
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Writer
from quantrepro.guest.files import save_batches
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.transforms import TRANSFORMS
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.script import AnyScript
from quantrepro.reduce.storage import data_file, save_model
from quantrepro.reduce.text import as_text
from quantrepro.reports.local_paths import from_home
from quantrepro.stacks.stack import Environment


class Description(msgspec.Struct):
    """SMALL.json. `docs/formats.md` explains the fields."""

    format: Literal[1]
    ort: str
    mode: str
    options: dict[str, Any]
    pre_process: bool
    tolerance: float
    symptom: Fingerprint
    files: dict[str, str]
    judged: bool = False
    pre_process_options: dict[str, Any] = {}
    honours: str | None = None
    matters: str | None = None
    seconds: float | None = None
    wheel: str | None = None
    runtime: str = CPU.name

    def __post_init__(self) -> None:
        if self.mode not in TRANSFORMS:
            raise ValueError(f"its mode {self.mode!r} is not one of {', '.join(TRANSFORMS)}")

    @property
    def recipe(self) -> Recipe:
        tolerance = None if self.judged else self.tolerance
        first = self.pre_process_options if self.pre_process else None
        checks = self.honours, self.matters, self.seconds
        return Recipe(self.mode, self.options, first, tolerance, *checks)


_DESCRIPTION = JsonRecord(Description)


def read_description(model: Path) -> Description:
    path = model.with_suffix(".json")
    if not path.exists():
        raise BadInput(
            f"There is no {path}, which says how {model.name} fails. `quantrepro reduce` writes it."
        )
    try:
        text = decode(read_bytes(path, "description", MIB), path)
        return msgspec.json.decode(text, type=Description)
    except msgspec.DecodeError as error:
        raise BadInput(f"{path} is not a record of `quantrepro reduce`: {error}.") from error


def described(model: Path) -> Description | None:
    """Return the description beside a model, if it is of that very file."""
    with suppress(BadInput, OSError):
        if (found := read_description(model)).files.get(model.name) == digest(model):
            return found
    return None


def claim(writer: Writer, model: Path, option: str) -> None:
    """Raises `BadInput` unless each file is new, or is an earlier result that nobody changed."""
    if model.suffix != ".onnx":
        raise BadInput(f"{option} takes a path that ends in .onnx, not {model}.")
    writer.claim(files_of(model), kind_of(model), option)


def write_reproducer(
    writer: Writer,
    best: Reproducer,
    fingerprint: Fingerprint,
    environment: Environment,
    script: AnyScript | None,
    model: Path,
) -> list[Path]:
    """Write the model and the files beside it, and return them."""
    with tempfile.TemporaryDirectory(prefix="quantrepro-") as folder:
        draft = Path(folder, model.name)
        draft_reproducer(best, fingerprint, environment, script, draft)
        # A file of an earlier result that this one lacks is removed.
        pairs = zip(files_of(model), files_of(draft), strict=True)
        files = {target: file if file.exists() else None for target, file in pairs}
        return writer.write(files, kind_of(model))


def remove_reproducer(writer: Writer, model: Path) -> None:
    writer.write(dict.fromkeys(files_of(model)), kind_of(model))


def draft_reproducer(
    best: Reproducer,
    fingerprint: Fingerprint,
    environment: Environment,
    script: AnyScript | None,
    model: Path,
) -> None:
    """Make the files in a scratch folder of ours."""
    recipe, stack = best.recipe, environment.stack
    save_model(best, model)
    save_batches(model.with_suffix(".npz"), best.samples)
    model.with_suffix(".txt").write_text(f"{as_text(best)}\n", encoding="utf-8")
    for path, text in script.files(model).items() if script else ():
        path.write_text(text, encoding="utf-8")
    description = Description(
        format=1,
        ort=stack.column,
        wheel=from_home(Path(stack.as_typed)) if stack.is_candidate else None,
        runtime=stack.runtime,
        mode=recipe.mode,
        options=dict(recipe.options),
        pre_process=recipe.pre_process is not None,
        tolerance=recipe.transform.tolerance if recipe.tolerance is None else recipe.tolerance,
        judged=recipe.tolerance is None,
        pre_process_options=dict(recipe.pre_process or {}),
        honours=recipe.option_to_verify,
        matters=recipe.option_that_must_change_output,
        seconds=recipe.seconds,
        symptom=fingerprint,
        files={file.name: digest(file) for file in files_of(model) if file.exists()},
    )
    model.with_suffix(".json").write_bytes(_DESCRIPTION.signed(description))


def files_of(model: Path) -> list[Path]:
    scripts = (".py", ".mjs", ".html")
    beside = (".npz", ".txt", *scripts, ".json")
    return [model, data_file(model), *map(model.with_suffix, beside)]


def kind_of(model: Path) -> FileKind:
    """The description has a digest of each file beside it."""

    def author(path: Path) -> Author:
        if path.suffix == ".json":
            return _DESCRIPTION(path)
        with suppress(BadInput):
            if read_description(model).files.get(path.name) == digest(path):
                return Author.QUANTREPRO
        return Author.USER

    return author
