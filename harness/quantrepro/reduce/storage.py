"""Reading and writing a model so that nothing about it changes, since a bug may depend on it."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import onnx_ir as ir

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.recipe import Recipe
from quantrepro.reduce import surgery
from quantrepro.reduce.reproducer import Reproducer, Sample


def reproducer_of(
    proto: onnx.ModelProto, folder: Path, samples: Sequence[Sample], recipe: Recipe
) -> Reproducer:
    """`folder` holds the model's external data, whose locations `read_model` has checked."""
    model = ir.from_proto(proto)
    model.graph.sort()
    # onnx-ir would give every initializer a value_info, and some releases fail on just that.
    inner = [a.g for node in nodes_of(proto.graph) for a in node.attribute if a.HasField("g")]
    declared = {info.name for graph in (proto.graph, *inner) for info in graph.value_info}
    for value in surgery.annotated(model):
        if value.name not in declared:
            value.type = value.shape = None
    external = set()
    for value in surgery.values(model):
        if isinstance(tensor := surgery.constant_of(value), ir.ExternalTensor):
            surgery.set_constant(value, _mapped(tensor, folder))
            external.add(surgery.name_of(value))
    return Reproducer(model, samples, recipe, frozenset(external))


def _mapped(tensor: ir.ExternalTensor, folder: Path) -> ir.TensorProtocol:
    """Read only when needed. A file that stayed open for each tensor would use up descriptors."""

    def read() -> ir.TensorProtocol:
        proto = onnx.TensorProto(data_type=tensor.dtype, dims=tensor.shape.numpy())
        with (folder / tensor.location).open("rb") as file:
            file.seek(tensor.offset or 0)
            proto.raw_data = file.read(tensor.nbytes)
        return ir.serde.TensorProtoTensor(proto)

    return ir.LazyTensor(read, tensor.dtype, tensor.shape)


def data_file(model: Path) -> Path:
    return model.with_name(f"{model.name}.data")


def save_model(reproducer: Reproducer, path: Path) -> None:
    """Write the model and, if it has external data, its `data_file`."""
    model = reproducer.model.clone()
    outside = {
        value: tensor
        for value in surgery.values(model)
        if value.name in reproducer.external and (tensor := surgery.constant_of(value))
    }
    if outside:
        written = ir.external_data.convert_tensors_to_external(
            list(outside.values()), path.parent, data_file(path).name
        )
        for value, external in zip(outside, written, strict=True):
            surgery.set_constant(value, external)
    ir.save(model, path, format="protobuf")
