"""A user's model, checked on the host before any stack sees it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath

import onnx
from google.protobuf.message import DecodeError, Message

from quantrepro.core.errors import BadInput
from quantrepro.guest.files import DATA_FILE, MODEL_FILE
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import Summary, summarize
from quantrepro.inputs.declared import inputs_of
from quantrepro.inputs.files import link_or_copy, read_bytes
from quantrepro.inputs.formats import refuse_as_model

_LARGEST_PROTOBUF = 2**31
_FEW_NUMBERS = 256


@dataclass(frozen=True, eq=False)
class UserModel:
    path: Path
    proto: onnx.ModelProto
    """Without its external data."""
    external: tuple[str, ...]
    """The files that hold that data, from the model's folder."""

    @property
    def quantized(self) -> bool:
        return self._summary.quantized_nodes > 0

    @property
    def has_float16(self) -> bool:
        return self._summary.float16_tensors > 0

    @cached_property
    def _summary(self) -> Summary:
        return summarize(self.path)

    @cached_property
    def operators(self) -> frozenset[str]:
        return frozenset(node.op_type for node in nodes_of(self.proto.graph))

    @property
    def files(self) -> list[Path]:
        """The model, and its external data."""
        return [self.path, *(self.path.parent / name for name in self.external)]

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def without_weights(self) -> "UserModel":
        """Return it with no large tensor's numbers in `proto`, which frees their memory."""
        for tensor in tensors_in(self.proto):
            if math.prod(tensor.dims) > _FEW_NUMBERS:
                tensor.ClearField("raw_data")
        # protobuf frees a message only as a whole.
        return replace(self, proto=onnx.ModelProto.FromString(self.proto.SerializeToString()))

    def link_into(self, folder: Path) -> None:
        """Put it in a job's folder as `model.onnx`, with its own data and nothing else."""
        link_or_copy(self.path, folder / MODEL_FILE)
        for name in self.external:
            link_or_copy(self.path.parent / name, folder / name)


def read_model(path: Path) -> UserModel:
    content = read_bytes(path, "model", _LARGEST_PROTOBUF)
    try:
        proto = onnx.ModelProto.FromString(content)
    except DecodeError:
        proto = onnx.ModelProto()
    if not (proto.graph.output and (proto.opset_import or 0 < proto.ir_version < 3)):
        refuse_as_model(path, content)
        raise BadInput(
            f"{path} is truncated, or is not an ONNX model. Download or export it again."
        )
    ends: dict[str, int] = {}
    for tensor in tensors_in(proto):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            name, end = _extent(path, tensor)
            ends[name] = max(end, ends.get(name, 0))
    for name, end in ends.items():
        _check_external(path, name, end)
    return UserModel(path, proto, tuple(ends))


def read_reference(path: Path, quantized: UserModel) -> UserModel:
    """Return the float model that a quantized one was made from."""
    reference = read_model(path)
    if path.samefile(quantized.path):
        raise BadInput(f"--reference {path} is the model itself. Give its float model.")
    if reference.quantized and not quantized.quantized:
        raise BadInput(f"--reference {path} is the quantized one of the two. Swap them.")
    if reference.has_float16 and not (quantized.has_float16 or quantized.quantized):
        raise BadInput(f"--reference {path} is the float16 one of the two. Swap them.")
    ours, theirs = (inputs_of(model.proto) for model in (quantized, reference))
    by_name = {each.name: each for each in theirs}
    if len(ours) != len(theirs) or not all(each.is_like(by_name.get(each.name)) for each in ours):
        raise BadInput(
            f"--reference {path} has other inputs than {quantized.path}: it takes "
            f"{', '.join(map(str, theirs))}, and the model takes {', '.join(map(str, ours))}."
        )
    ours_out, theirs_out = ([v.name for v in m.proto.graph.output] for m in (quantized, reference))
    reordered = ours_out != theirs_out and set(ours_out) == set(theirs_out)
    if len(ours_out) != len(theirs_out) or reordered:
        raise BadInput(
            f"--reference {path} has other outputs than {quantized.path}: it gives "
            f"{', '.join(theirs_out)}, and the model gives {', '.join(ours_out)}."
        )
    return reference


def tensors_in(message: Message) -> Iterator[onnx.TensorProto]:
    """Yield every tensor: onnx's own walk leaves out sparse ones and some of functions'."""
    if isinstance(message, onnx.TensorProto):
        yield message
    elif not isinstance(message, onnx.ValueInfoProto):
        for field, value in message.ListFields():
            if field.message_type:
                for child in [value] if isinstance(value, Message) else value:
                    yield from tensors_in(child)


def _extent(path: Path, tensor: onnx.TensorProto) -> tuple[str, int]:
    """Return the file that a tensor is in, and where it ends."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    numbers = [entries.get(key) or "0" for key in ("offset", "length")]
    # Old onnx releases take every key as an attribute, and `basepath` then moves the file.
    unusual = entries.get("basepath") or len(entries) < len(tensor.external_data)
    if unusual or not (entries.get("location") and all(map(str.isdecimal, numbers))):
        raise BadInput(f"{path}: the external data of {tensor.name!r} is malformed: {entries}.")
    location = entries["location"]
    spelt = PureWindowsPath(location)  # which knows both separators
    if spelt.anchor or ".." in spelt.parts or "\0" in location:
        raise _outside(path, location)
    return str(Path(location)), sum(map(int, numbers))


def _check_external(path: Path, name: str, end: int) -> None:
    file = path.parent / name
    if not file.is_file():
        raise BadInput(f"{path} keeps its weights in {name}, which is not beside it. Get that too.")
    # A model hub's cache holds both as links into one folder of blobs.
    folders = (path.parent.resolve(), path.resolve().parent)
    if not any(map(file.resolve().is_relative_to, folders)):
        raise _outside(path, f"{name}, a link to {file.resolve()}")
    if name in (MODEL_FILE, DATA_FILE):
        raise BadInput(f"{path} keeps its weights in a file named {name}. Save it under another.")
    size = file.stat().st_size
    if size < 1024:
        read_bytes(file, "external data", 1024)  # says so if it is empty, or a Git LFS pointer
    if size < end:
        raise BadInput(f"{file} is truncated: it has {size:,} bytes, and the model needs {end:,}.")


def _outside(path: Path, location: str) -> BadInput:
    return BadInput(
        f"{path} takes data from outside its folder ({location}), so it is refused: old onnx "
        "releases would read any file that a model names."
    )
