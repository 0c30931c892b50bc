"""A user's model as `list` and `diff` see it: its operators and features, without its weights."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

from quantrepro.core.errors import BadInput
from quantrepro.guest.features import model_features, node_features, operators_of
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.files import read_bytes
from quantrepro.inputs.model import read_model
from quantrepro.inputs.names import check_names_in_options, check_option_names


class Outline(NamedTuple):
    operators: set[str]
    features: set[str]
    trouble: str
    """What is wrong with its external data, if anything. Only `triage` needs that data."""


def read_outline(path: Path, typed: Recipe | None) -> Outline:
    """Raises `BadInput` if the file is no model, or if a name in the `typed` recipe is misspelt."""
    try:
        proto, trouble = read_model(path).proto, ""
    except BadInput as error:
        proto, trouble = onnx.ModelProto(), str(error)
        with suppress(DecodeError):
            proto = onnx.ModelProto.FromString(read_bytes(path, "model", 2**31))
        if not (proto.graph.output and proto.opset_import):
            raise error from None
    if typed and typed.quantizes:
        check_option_names(typed)
        check_names_in_options(typed, proto)
    return Outline(operators_of(proto), model_features(proto) | node_features(proto), trouble)
