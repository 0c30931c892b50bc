"""The files that `reduce` leaves, and the record among them that `new` reads."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import msgspec

from quantrepro.cache import digest
from quantrepro.errors import BadInput
from quantrepro.inputs.data import save_batches
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.script import script_text
from quantrepro.reduce.storage import data_file, save_model
from quantrepro.reduce.text import description
from quantrepro.stacks.stack import Environment
from quantrepro.triage.check import Check
from quantrepro.triage.signature import Signature


class Symptom(msgspec.Struct):
    kind: Literal["exception", "warning", "crash", "wrong numbers", "exit"]
    type: str
    text: str
    inside: str


class Record(msgspec.Struct):
    """`docs/reduce.md` explains the fields."""

    format: Literal[1]
    ort: str
    mode: Literal["static", "dynamic", "optimizer"]
    options: dict[str, Any]
    pre_process: bool
    tolerance: float
    symptom: Symptom
    files: dict[str, str]

    @property
    def check(self) -> Check:
        pre_process: dict[str, Any] | None = {} if self.pre_process else None
        return Check(self.mode, self.options, pre_process, self.tolerance, other_shape=False)

    @property
    def signature(self) -> Signature:
        return Signature(**msgspec.structs.asdict(self.symptom))


def read_record(model: Path) -> Record:
    path = model.with_suffix(".json")
    if not path.exists():
        raise BadInput(
            f"There is no {path}, which says how {model.name} fails. `quantrepro reduce` writes it."
        )
    try:
        return msgspec.json.decode(read_bytes(path, "record", MIB).decode("utf-8-sig"), type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"{path} is not a record of `quantrepro reduce`: {error}.") from error


def claim(model: Path, inputs: Iterable[Path]) -> None:
    """Raises `BadInput` unless each file is new, or is an earlier result that nobody changed."""
    if model.suffix != ".onnx":
        raise BadInput(f"-o takes a path that ends in .onnx, not {model}.")
    given = [path for path in inputs if path.exists()]
    for path in filter(os.path.lexists, _files(model)):
        if path.exists() and any(map(path.samefile, given)):
            raise BadInput(f"{path} is an input, and is never changed. Choose another -o.")
        if not _is_ours(path, model):
            raise BadInput(f"{path} exists, and would be lost. Remove it, or choose another -o.")
    try:
        model.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=model.parent).close()
    except OSError as error:
        raise BadInput(f"Nothing can be written in {model.parent}: {error.strerror}.") from error


def write_outputs(
    best: Reproducer, model: Path, environment: Environment, signature: Signature
) -> list[Path]:
    """Each file appears whole."""
    symptom = f"exit status {signature.type}" if signature.kind == "exit" else signature.symptom()
    with tempfile.TemporaryDirectory(dir=model.parent, prefix=".reduce-") as folder:
        draft = Path(folder, model.name)
        save_model(best, draft)
        save_batches(draft.with_suffix(".npz"), best.samples)
        model_files = list(filter(Path.exists, [draft, data_file(draft)]))
        script = script_text(best, model_files, environment, str(symptom))
        for suffix, text in {".py": script, ".txt": f"{description(best)}\n"}.items():
            draft.with_suffix(suffix).write_text(text, encoding="utf-8")
        record = Record(
            format=1,
            ort=environment.stack.column,
            mode=best.check.mode,
            options=dict(best.check.options),
            pre_process=best.check.pre_process is not None,
            tolerance=best.check.tolerance,
            symptom=Symptom(*signature),
            files={file.name: digest(file) for file in _files(draft) if file.exists()},
        )
        encoded = msgspec.json.format(msgspec.json.encode(record))
        draft.with_suffix(".json").write_bytes(encoded + b"\n")
        for source, target in zip(_files(draft), _files(model), strict=True):
            if source.exists():
                source.replace(target)
            else:
                target.unlink(missing_ok=True)  # an earlier result's
    return list(filter(Path.exists, _files(model)))


def _files(model: Path) -> list[Path]:
    return [model, data_file(model), *map(model.with_suffix, (".npz", ".txt", ".py", ".json"))]


def _is_ours(path: Path, model: Path) -> bool:
    try:
        written = read_record(model).files
    except BadInput:
        return False
    return path.suffix == ".json" or (path.is_file() and written.get(path.name) == digest(path))
