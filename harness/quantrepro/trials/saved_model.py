"""Writing the model that `--save` or `tune` keeps, with a checksum by which it is known again."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from quantrepro.core.authorship import Author, checksum
from quantrepro.core.errors import BadInput
from quantrepro.core.writer import Content, Writer
from quantrepro.guest.files import MODEL_FILE
from quantrepro.inputs.files import MIB
from quantrepro.inputs.model import read_model, tensors_in

_KEY = "quantrepro.checksum"


class SavedModel:
    """The model at `target`, and its external data, which lies beside it under its name."""

    def __init__(self, writer: Writer, target: Path, option: str = "--save") -> None:
        """Raises `BadInput` if saving there would lose anything."""
        self._writer, self._target = writer, target
        numbered = target.parent.glob(f"{glob.escape(target.name)}.[0-9]*.data")
        writer.claim([target, self._data_file(0), *numbered], self._author, option)

    def write(self, folder: Path) -> list[Path]:
        """`folder` holds the model as a trial handed it back. Its bytes depend on nothing else
        but the target's name.
        """
        model = read_model(folder / MODEL_FILE)
        places = {old: self._data_file(number) for number, old in enumerate(model.external)}
        for entry in (e for tensor in tensors_in(model.proto) for e in tensor.external_data):
            if entry.key == "location":
                entry.value = places[str(Path(entry.value))].name
        for entry in [entry for entry in model.proto.metadata_props if entry.key == _KEY]:
            model.proto.metadata_props.remove(entry)
        content = model.proto.SerializeToString()
        files: dict[Path, Content] = dict.fromkeys(self._earlier_files()[1:])
        files |= {place: folder / old for old, place in places.items()}
        files[self._target] = content + _signature(content, model.files[1:])
        return self._writer.write(files, self._author)[::-1]

    def _data_file(self, number: int) -> Path:
        return self._target.with_name(f"{self._target.name}{f'.{number}' if number else ''}.data")

    def _author(self, path: Path) -> Author:
        return Author.QUANTREPRO if path in self._earlier_files() else Author.USER

    def _earlier_files(self) -> list[Path]:
        """Return the files of the model that is there, if we wrote it and it is unchanged."""
        try:
            files = read_model(self._target).files if self._target.is_file() else []
        except BadInput:
            return []
        content, length = files[0].read_bytes() if files else b"", len(_signature(b"", []))
        return files if content[-length:] == _signature(content[:-length], files[1:]) else []


def _signature(model: bytes, data: Sequence[Path]) -> bytes:
    """Return the bytes that, at the end of a model's file, add an entry to its metadata."""

    def pieces() -> Iterator[bytes]:
        yield model
        for path in data:
            with path.open("rb") as file:
                while piece := file.read(16 * MIB):
                    yield piece

    entry = onnx.StringStringEntryProto(key=_KEY, value=checksum("saved model", pieces()))
    return onnx.ModelProto(metadata_props=[entry]).SerializeToString()
