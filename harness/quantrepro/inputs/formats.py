"""What a file is, by its first bytes, where it was taken for an ONNX model or a log."""

import re
from pathlib import Path

from quantrepro.core.errors import BadInput

_EXPORT = "Export it to ONNX first."
_BINARY = {
    rb".\0\0\0ORTM": (
        "a model in ORT format (.ort)",
        "The quantizer cannot read that. Give the .onnx file that it was converted from.",
    ),
    rb".\0\0\0TFL3": ("a TensorFlow Lite model", "Convert it to ONNX first, as with tf2onnx."),
    rb".\0\0\0ET\d\d": ("an ExecuTorch program", "Export its PyTorch model to ONNX."),
    rb"GGUF.\0\0\0": ("a GGUF model", "Export the model that it was made from to ONNX."),
    rb'....\0\0\0\0\{\s*"': ("a safetensors file of weights", "Export their model to ONNX."),
    rb"PK\x03\x04.{26}[^\0]*(?:data\.pkl|/archive_format|/\.data/)": ("a PyTorch file", _EXPORT),
    rb"\x80\x02\x8a\x0a\x6c\xfc\x9c": ("a PyTorch file", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle, which is never loaded", _EXPORT),
    rb"\x89HDF": ("an HDF5 file, such as a Keras model", _EXPORT),
    rb"[fp]trt.?\0": ("a TensorRT engine", "Give the .onnx file that it was built from."),
    rb"\x93NUMPY|PK\x03\x04.{26}[^\0]*\.npy": ("numpy data", "Give it as --data, after the model."),
    rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]": (
        "an archive",
        "Unpack it, and give the file in it.",
    ),
}
_TEXT = {
    rb"\s*<?\s*ir_version\s*:": ("a model in ONNX's text format", "Save it with onnx.save first."),
    rb"\s*(?:<\?xml[^>]*>)?\s*<net\b": ("an OpenVINO model", "Give the .onnx file behind it."),
    rb"(?:\xef\xbb\xbf)?\s*<": (
        "a web page",
        "Download the file itself, not the page that shows it.",
    ),
    rb"[\t\n\r -~]+\Z": ("text", "If it is a server's message, download the model again."),
}
# The field of the IR version, and the start of one of the fields that can follow it
_ONNX = re.compile(rb"\x08[\x01-\x14][\x12\x1a\x22\x28\x32\x3a\x42]")


def refuse_as_model(path: Path, content: bytes) -> None:
    """Raises `BadInput` if the file is in some other format that has a name."""
    _refuse(path, content, _BINARY | _TEXT)


def refuse_as_text(path: Path, content: bytes) -> None:
    """Raises `BadInput` if the file is a model, an archive or data."""
    if _ONNX.match(content):
        raise BadInput(f"{path} is an ONNX model. Rename it to end in .onnx.")
    _refuse(path, content, _BINARY)


def _refuse(path: Path, content: bytes, formats: dict[bytes, tuple[str, str]]) -> None:
    for pattern, (name, advice) in formats.items():
        if re.match(pattern, content[:512], re.DOTALL):
            raise BadInput(f"{path} is {name}, not an ONNX model. {advice}")
