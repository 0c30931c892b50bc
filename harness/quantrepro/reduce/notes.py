"""What a model says in words: its producer, its metadata and its doc strings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import onnx_ir as ir

from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Reproducer

_Part = ir.Graph | ir.Function | ir.Node | ir.Value


class Note(NamedTuple):
    """Notes are removed one by one if need be, as ORT's quantizer does read some."""

    kind: str
    key: str | None = None

    def __str__(self) -> str:
        return f"the {self.kind}" if self.key is None else f"the {self.kind} {self.key!r}"


_PRODUCER, _OPSETS = Note("producer's name"), Note("unused opsets")
_REST = Note("doc strings, and the metadata of nodes and tensors")


def notes_of(model: ir.Model) -> list[Note]:
    return [_REST, _PRODUCER, _OPSETS, *(Note("metadata", key) for key in model.metadata_props)]


def texts_of(model: ir.Model) -> Iterator[str]:
    """Yield each doc string, and each entry of metadata."""
    for part in [model, *_parts(model)]:
        yield from filter(None, [part.doc_string])
        yield from (f"{key} = {value}" for key, value in part.metadata_props.items())


def without_notes(current: Reproducer, chosen: list[Note]) -> Reproducer:
    model = surgery.clone_to_rename(current.model)
    for note in (note for note in chosen if note.key is not None):
        del model.metadata_props[str(note.key)]
    if _PRODUCER in chosen:
        model.producer_name = model.producer_version = model.domain = model.model_version = None
    if _OPSETS in chosen:
        used = {part.domain for part in _parts(model) if isinstance(part, ir.Node)}
        for domain in set(model.opset_imports) - used - {"", "ai.onnx"}:
            del model.opset_imports[domain]
    if _REST in chosen:
        model.doc_string, model.device_configurations = None, ()
        for part in list(_parts(model)):
            _clear(part)
        model.graph.name = "main"
    return replace(current, model=model)


def _parts(model: ir.Model) -> Iterator[_Part]:
    bodies: list[ir.Graph | ir.Function] = [model.graph, *model.functions.values()]
    for body in bodies:
        yield from [body, *body.subgraphs(), *body.all_nodes()]
    for function in model.functions.values():
        yield from [*function.inputs, *(v for node in function.all_nodes() for v in node.outputs)]
    yield from surgery.values(model)


def _clear(part: _Part) -> None:
    part.doc_string = None
    part.metadata_props.clear()
    if isinstance(part, ir.Graph):
        part.name = "inner"
    elif isinstance(part, ir.Value):
        part.meta.clear()  # its quantization annotation, which names other tensors
        if isinstance(part.type, ir.TensorType):  # both are made anew, without denotations
            part.type = ir.TensorType(part.type.dtype)
        part.shape = None if part.shape is None else ir.Shape(part.shape.dims)
    elif isinstance(part, ir.Node):
        part.device_configurations = ()
        for name, held in list(part.attributes.items()):
            if not held.is_ref():
                tensor = held.type == ir.AttributeType.TENSOR
                value = surgery.unshared(held.as_tensor()) if tensor else held.value
                part.attributes[name] = ir.Attr(name, held.type, value)
