"""A model's doc strings and metadata, where exporters leave the paths of their stack traces."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from quantrepro.reports.local_paths import shareable


def without_local_notes(file: Path) -> bytes | Path:
    """Return a model whose notes hold no home folder, or the file itself if they hold none."""
    if file.suffix != ".onnx":
        return file
    try:
        model = onnx.ModelProto.FromString(file.read_bytes())
    except DecodeError:  # which may be what the case is about
        return file
    changed = False
    for part, field in _notes(model):
        if (text := shareable(getattr(part, field))) != getattr(part, field):
            setattr(part, field, text)
            changed = True
    return model.SerializeToString() if changed else file


def _notes(part: Any) -> Iterator[tuple[Message, str]]:
    """Yield each message that has a note, with the name of the field that holds it."""
    for field in part.DESCRIPTOR.fields:
        if field.name == "doc_string":
            yield part, field.name
        elif field.name == "metadata_props":
            yield from ((entry, "value") for entry in part.metadata_props)
        elif field.message_type:
            value = getattr(part, field.name)
            children = [value] * part.HasField(field.name) if isinstance(value, Message) else value
            yield from (note for child in children for note in _notes(child))
