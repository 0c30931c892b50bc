"""A user's batches: read without unpickling, and checked against the model's inputs."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from quantrepro.core.errors import BadInput
from quantrepro.guest.files import samples_in
from quantrepro.inputs.batching import in_smaller_batches
from quantrepro.inputs.declared import Batch, Input, inputs_of
from quantrepro.inputs.files import MIB, read_bytes
from quantrepro.inputs.first_pass import FirstPass
from quantrepro.inputs.samples import Samples

MOST_DATA = 1024 * MIB
_DAMAGED = (ValueError, EOFError, MemoryError, RuntimeError, zipfile.BadZipFile, zlib.error)
_LABELS = ("label", "labels", "y")
_ARRAYS_IN_A_FOLDER = ("[!.]*.np[yz]", "test_data_set_*", "input_*.pb")
_NUMBERED = re.compile(r"(\d+)/(.*)", re.DOTALL)


def load_batches(path: Path, model: onnx.ModelProto) -> list[Batch]:
    return list(load_samples(path, model).batches)


def load_samples(path: Path, model: onnx.ModelProto) -> Samples:
    """A decoder's cache, mask and positions may be left out."""
    inputs, first_pass = inputs_of(model), FirstPass(model)
    groups = _folder(path, inputs) if path.is_dir() else _numpy_file(path, inputs)
    batches: list[Batch] = []
    for group in groups:
        given = [
            each for each in inputs if each.name in group or each.name not in first_pass.inputs
        ]
        named = _named(path, group, inputs if f"arr_{len(inputs) - 1}" in group else given)
        batches += map(first_pass.completed, _split(path, named))
    batches = [part for batch in batches for part in in_smaller_batches(batch, model)]
    return Samples.labelled(batches, _labels(groups, inputs, sum(map(samples_in, batches))))


def holds_arrays(path: Path) -> bool:
    return path.is_dir() and any(any(path.glob(pattern)) for pattern in _ARRAYS_IN_A_FOLDER)


def _labels(groups: list[Batch], inputs: list[Input], rows: int) -> NDArray[Any] | None:
    """Return the arrays that are called labels, if they have one for each row."""
    names = [name for name in _LABELS if name not in {each.name for each in inputs}]
    found = [next((group[name] for name in names if name in group), None) for group in groups]
    if sum(each.size for each in found if each is not None) != rows or any(
        e is None for e in found
    ):
        return None
    return np.concatenate([np.ravel(each) for each in found if each is not None])


def _folder(path: Path, inputs: list[Input]) -> list[Batch]:
    """It holds test_data_set folders, a file for each input, or a file for each batch."""
    files = _by_number(path, "[!.]*.np[yz]")
    if not files or any(path.glob("test_data_set_*")):
        return _test_data_sets(path)
    if sum(file.stat().st_size for file in files) > MOST_DATA:
        raise BadInput(f"The data {path} is over the limit of {MOST_DATA // MIB:,} MiB.")
    by_input = {each.name: path / f"{each.name}.npy" for each in inputs}
    if set(by_input.values()) <= set(files):
        return [{name: _numpy_file(file, inputs)[0]["arr_0"] for name, file in by_input.items()}]
    if inputs[1:] and any(file.suffix == ".npy" for file in files):
        raise BadInput(
            f"{path} does not say which file is for which input. Name the files "
            f"{', '.join(file.name for file in by_input.values())}, or save an .npz for each batch."
        )
    return [group for file in files for group in _numpy_file(file, inputs)]


def _numpy_file(path: Path, inputs: list[Input]) -> list[Batch]:
    content, names = read_bytes(path, "data", MOST_DATA), {each.name for each in inputs}
    if not content.startswith((b"PK", b"\x93NUMPY")):
        raise BadInput(
            f"{path} is not .npz or .npy data, an image, or texts in a .txt, .csv or .jsonl file."
        )
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [{"arr_0": loaded}]
        if sum(member.file_size for member in loaded.zip.infolist()) > MOST_DATA:
            raise BadInput(
                f"The data {path} unpacks to over the limit of {MOST_DATA // MIB:,} MiB."
            )
        # Labels and notes may be pickled objects. Such an array is never read unless it is needed.
        keys = [key for key in loaded.files if {key, key.partition("/")[2]} & names]
        complete = {key if key in names else key.partition("/")[2] for key in keys} == names
        arrays = {key: loaded[key] for key in (keys if complete else loaded.files)}
        for key in (key for key in loaded.files if key.rpartition("/")[2] in _LABELS):
            with suppress(ValueError):
                arrays[key] = loaded[key]
    except _DAMAGED as error:
        if "allow_pickle" in str(error):
            raise BadInput(
                f"{path} holds pickled objects, which are never loaded. Save plain arrays, as with "
                "numpy.savez(file, **batch)."
            ) from None
        raise BadInput(f"{path} is truncated or damaged: {error}") from error
    if not all(isinstance(value, np.ndarray) for value in arrays.values()):
        raise BadInput(f"{path} is an archive, but not of numpy arrays.")
    if len(inputs) == 1 and arrays and list(arrays) == [f"arr_{n}" for n in range(len(arrays))]:
        return [{"arr_0": value} for value in arrays.values()]  # numpy.savez(file, *batches)
    groups: dict[int, Batch] = {}
    for key, value in arrays.items():
        numbered = None if key in names else _NUMBERED.fullmatch(key)
        number, name = (int(numbered[1]), numbered[2]) if numbered else (0, key)
        groups.setdefault(number, {})[name] = value
    return [groups[number] for number in sorted(groups)] or [{}]


def _test_data_sets(path: Path) -> list[Batch]:
    folders = _by_number(path, "test_data_set_*") or [path]
    groups = [_by_number(folder, "input_*.pb") for folder in folders]
    if not all(groups):
        raise BadInput(
            f"{path} has no image, no .npy or .npz file, and no input_0.pb or test_data_set_0."
        )
    return [dict(_tensor(file, n) for n, file in enumerate(files)) for files in groups]


def _by_number(folder: Path, pattern: str) -> list[Path]:
    return sorted(folder.glob(pattern), key=lambda path: (len(path.name), path.name))


def _tensor(file: Path, number: int) -> tuple[str, NDArray[Any]]:
    try:
        tensor = onnx.TensorProto.FromString(read_bytes(file, "data", MOST_DATA))
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise BadInput(f"{file} takes its numbers from another file, so it is refused.")
        value = onnx.numpy_helper.to_array(tensor)
    except (DecodeError, ValueError, TypeError, KeyError) as error:
        raise BadInput(f"{file} is truncated, or is not an ONNX tensor: {error}") from error
    return tensor.name or f"arr_{number}", value.astype(str) if value.dtype == object else value


def _named(path: Path, arrays: Batch, inputs: list[Input]) -> dict[Input, NDArray[Any]]:
    """Arrays without names go to the inputs in order. Others, such as labels, are left out."""
    names = [declared.name for declared in inputs]
    if list(arrays) == [f"arr_{number}" for number in range(len(inputs))]:
        arrays = dict(zip(names, arrays.values(), strict=True))
    if missing := [name for name in names if name not in arrays]:
        raise BadInput(
            f"{path} has no array named {missing[0]!r}. It holds {', '.join(arrays) or 'nothing'}, "
            f"and the model takes {', '.join(map(str, inputs))}."
        )
    return {declared: _typed(path, declared, arrays[declared.name]) for declared in inputs}


def _typed(path: Path, declared: Input, value: NDArray[Any]) -> NDArray[Any]:
    """Another width is converted, as numpy's defaults vary. Another kind is likely a mistake."""
    kinds = value.dtype.kind + declared.dtype.kind
    if kinds == "UU":
        return value
    # A mask means the same as booleans, as integers or as floats.
    is_mask = "b" in kinds or (kinds[0] == "f" and np.isin(value, (0, 1)).all())
    if kinds in ("ff", "cc") or set(kinds) <= set("iu") or (is_mask and set(kinds) <= set("biuf")):
        with np.errstate(over="ignore"):
            converted = value.astype(declared.dtype)
        lost = np.isfinite(converted) != np.isfinite(value) if kinds == "ff" else converted != value
        if not lost.any():
            return converted
    raise BadInput(f"{path} holds {value.dtype.name} values that do not fit the input {declared}.")


def _split(path: Path, arrays: dict[Input, NDArray[Any]]) -> list[Batch]:
    """Return one batch, a stack of batches, or the rows for a model with a fixed batch size."""
    if all(declared.fits(value.shape) for declared, value in arrays.items()):
        return [{declared.name: value for declared, value in arrays.items()}]
    stacks = {declared.name: _stack(path, declared, value) for declared, value in arrays.items()}
    counts = {name: len(stack) for name, stack in stacks.items()}
    if len(set(counts.values())) > 1:
        raise BadInput(f"{path} has another number of batches for each input: {counts}.")
    rows = zip(*stacks.values(), strict=True)
    return [dict(zip(stacks, map(np.asarray, row), strict=True)) for row in rows]


def _stack(path: Path, declared: Input, value: NDArray[Any]) -> NDArray[Any]:
    if declared.fits(value.shape):
        return value[np.newaxis]
    if value.ndim and len(value):
        if declared.fits(value.shape[1:]):
            return value
        rows = declared.axes[0] if declared.axes else 0
        whole = isinstance(rows, int) and rows and len(value) % rows == 0
        if whole and declared.fits((int(rows), *value.shape[1:])):
            return value.reshape(len(value) // int(rows), int(rows), *value.shape[1:])
    if declared.axes and declared.fits((1, *value.shape)):  # one sample, without its batch axis
        return value[np.newaxis, np.newaxis]
    raise BadInput(f"{path} has the shape {list(value.shape)} for the input {declared}.")
