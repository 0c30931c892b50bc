"""Texts and images as a model's batches, by way of its tokenizer or its image processor."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.text import counted, listed, one_line
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.guest.decoders import STEPS
from quantrepro.guest.files import DATA_FILE, read_batches
from quantrepro.guest.processing import NoProcessor, UnreadableSample, process_images, tokenize
from quantrepro.inputs.batching import vocabulary_of
from quantrepro.inputs.declared import Batch, Input, inputs_of
from quantrepro.inputs.encoder_decoders import EarlierParts
from quantrepro.inputs.first_pass import FirstPass
from quantrepro.inputs.labels import class_numbers
from quantrepro.inputs.model import UserModel
from quantrepro.inputs.roles import masks_among, position_table_size, table_sizes
from quantrepro.inputs.samples import Samples
from quantrepro.inputs.texts import Texts, read_texts
from quantrepro.stacks.declared import stack_named

PROCESSORS = "transformers-5.25.0"
IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".webp",
    ".gif",
    ".tif",
    ".tiff",
    ".ppm",
)
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_IMAGE_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_LENGTHS = ("max_position_embeddings", "n_positions", "max_target_positions")
_ROWS = 8
"""Of texts in a batch. Some faults show only where there is padding."""
_MOST_IMAGES = 1000
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*(/[\w.-]+)?")


def images_in(path: Path) -> list[Path]:
    """Return a folder's images at any depth, but for hidden ones, or the one image that it is."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [
        file
        for file in files
        if file.suffix.lower() in IMAGE_SUFFIXES
        and not file.is_dir()
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]


class Processor:
    """That of a model. `named` is a folder or a name on the hub, if it is not beside the model."""

    def __init__(self, engine: Engine, models: Sequence[UserModel], named: str | None) -> None:
        """The first of the `models` is the float one. It may lie beside any of them."""
        self._engine, self._model, self._named = engine, models[0], named
        self._beside = [model.path.absolute().parent for model in models]
        self._inputs = inputs_of(self._model.proto)

    def texts(self, paths: Sequence[Path]) -> list[Samples]:
        """Read several files at once, since importing transformers takes seconds."""
        graph, first_pass = self._model.proto.graph, FirstPass(self._model.proto)
        files, tables = list(map(read_texts, paths)), table_sizes(graph)
        tokens = self._token_input(tables)
        fixed_rows, length = (a if isinstance(a, int) else None for a in tokens.axes or ("", ""))
        length = None if first_pass.takes_one_token else length
        arguments = {
            "processor": self._place("tokenizer", _TOKENIZER_FILES),
            "files": [each.samples for each in files],
            "rows": fixed_rows
            or (1 if first_pass.decoder or vocabulary_of(self._model.proto) else _ROWS),
            "limit": length or next(filter(None, map(self._config.get, _LENGTHS)), None),
            "guess": position_table_size(graph),
            "spare": STEPS if first_pass.decoder and not length else 0,
            "fixed": bool(length),
        }
        encoded, told = self._run("Tokenizing", "tokenizer", tokenize, arguments, len(files))
        found = []
        for path, texts, batches, cut in zip(paths, files, encoded, told["cut"], strict=True):
            if cut:
                texts.notes.append(
                    f"{counted(cut, 'text')} cut to the model's {told['most']:,} tokens."
                )
            found.append(self._as_samples(path, texts, batches, tokens, tables.get(tokens.name)))
        return found

    def images(self, paths: Sequence[Path]) -> list[Samples]:
        """An image's label is the name of its folder, if all lie in folders of their own."""
        if not (pixels := next((i for i in self._inputs if len(i.axes or ()) == 4), None)):
            raise self._does_not_take("images")
        everything = list(map(images_in, paths))
        files = [each[:: -(-len(each) // _MOST_IMAGES)] for each in everything]
        arguments = {
            "processor": self._place("image processor", _IMAGE_PROCESSOR_FILES),
            "folders": [[str(file.absolute()) for file in each] for each in files],
        }
        made, _ = self._run(
            "Reading images", "image processor", process_images, arguments, len(files)
        )
        found = []
        for path, every, chosen, batches in zip(paths, everything, files, made, strict=True):
            notes = [f"Of its {len(every):,} images, {len(chosen):,} are used."] * (chosen != every)
            names = [f.parent.name if path not in (f, f.parent) else "" for f in chosen]
            feeds = [self._with_pixels(batch, pixels) for batch in batches]
            rows = axis if pixels.axes and isinstance(axis := pixels.axes[0], int) else 1
            groups = [feeds[start : start + rows] for start in range(0, len(feeds), rows)]
            joined = [
                {n: np.concatenate([b[n] for b in group]) for n in group[0]} for group in groups
            ]
            found.append(self._checked(path, joined, names if len(set(names)) > 1 else [], notes))
        return found

    def _as_samples(
        self, path: Path, texts: Texts, encoded: list[Batch], tokens: Input, table: int | None
    ) -> Samples:
        if table and (largest := max(batch["input_ids"].max() for batch in encoded)) >= table:
            raise BadInput(
                f"The tokenizer gives the token {largest}, and {self._model.path} knows only "
                f"{table:,}. Name the model's own tokenizer with --processor."
            )
        parts = EarlierParts(self._engine, self._model, self._config)
        if parts.are_needed:
            batches = parts.batches(encoded, tokens.name, texts.notes)
        else:
            batches = [self._with_tokens(batch, tokens) for batch in encoded]
        batches = list(map(FirstPass(self._model.proto).completed, batches))
        return self._checked(path, batches, texts.labels, texts.notes)

    def _token_input(self, tables: Mapping[str, int]) -> Input:
        grids = [i for i in self._inputs if len(i.axes or "??") == 2 and i.dtype.kind in "iu"]
        if not grids:
            raise self._does_not_take("texts")
        return max(grids, key=lambda each: (each.name == "input_ids", tables.get(each.name, 0)))

    def _with_tokens(self, encoded: Batch, tokens: Input) -> Batch:
        """An input that the tokenizer does not name is known by what the model does with it."""
        graph, ids = self._model.proto.graph, encoded["input_ids"]
        batch = {**encoded, tokens.name: ids}
        batch["position_ids"] = np.broadcast_to(np.arange(ids.shape[1]), ids.shape)
        for name in (i.name for i in self._inputs if i.name not in batch and i.is_like(tokens)):
            if name in masks_among(self._inputs, graph):
                batch[name] = encoded["attention_mask"]
            elif table_sizes(graph).get(name) == 2:
                batch[name] = encoded["token_type_ids"]
        return batch

    def _with_pixels(self, made: Batch, pixels: Input) -> Batch:
        image = made["pixel_values"]
        turned = np.moveaxis(image, 1, -1)
        is_last = pixels.axes and pixels.axes[3] == image.shape[1] != pixels.axes[1]
        return {**made, pixels.name: turned if is_last else image}

    def _checked(
        self, path: Path, batches: list[Batch], labels: Sequence[str], notes: list[str]
    ) -> Samples:
        if lacking := [str(each) for each in self._inputs if each.name not in batches[0]]:
            raise BadInput(
                f"{self._model.path} also takes {listed(lacking, 3)}, which its processor does not "
                "give. Prepare the batches yourself, and give them as an .npz file."
            )
        fitting = [b for b in batches if all(i.fits(b[i.name].shape) for i in self._inputs)]
        if len(fitting) < max(1, len(batches) - 1):
            shapes = ((i, b[i.name].shape) for b in batches for i in self._inputs)
            declared, shape = next((i, shape) for i, shape in shapes if not i.fits(shape))
            raise BadInput(f"{path} gives the shape {list(shape)} for the input {declared}.")
        if len(fitting) < len(batches):
            notes.append("Its last samples fill no batch of the model's size, and were left out.")
        typed = [
            {i.name: b[i.name].astype(i.dtype, copy=False) for i in self._inputs} for b in fitting
        ]
        numbers, note = class_numbers(labels, self._config) if any(labels) else (None, "")
        named = [f"`{one_line(path.name).replace('`', chr(39))}`: {n}" for n in [*notes, note] if n]
        return Samples.labelled(typed, numbers, named)

    @cached_property
    def _folders(self) -> list[Path]:
        """A hub's repository keeps its ONNX files in a folder below the rest."""
        above = [folder.parent for folder in self._beside if folder.name == "onnx"]
        return [*([Path(self._named).expanduser()] if self._named else []), *self._beside, *above]

    @cached_property
    def _config(self) -> dict[str, Any]:
        for folder in self._folders:
            with suppress(OSError, ValueError, TypeError):
                return dict(json.loads((folder / "config.json").read_bytes()))
        return {}

    def _place(self, kind: str, files: Sequence[str]) -> str:
        """Return the folder that holds the processor, or its name on the hub."""
        folders = self._folders[:1] if self._named else self._folders
        if found := next((f for f in folders if any((f / name).exists() for name in files)), None):
            return str(found.absolute())
        if self._named and not folders[0].exists() and _HUB_NAME.fullmatch(self._named):
            return self._named
        where = f"in {self._named}" if self._named else f"beside {self._model.path}"
        raise BadInput(
            f"There is no {kind} {where}: {files[0]} is missing. "
            "Give its folder, or the model's name on the Hugging Face hub, with --processor."
        )

    def _run(
        self, title: str, kind: str, call: Callable[..., Any], arguments: dict[str, Any], count: int
    ) -> tuple[list[list[Batch]], Any]:
        """Return the batches of each of `count` sets, and what the job returned."""
        stack = stack_named(PROCESSORS)
        self._engine.stacks.get(stack)
        with self._engine.cache.folder() as folder, self._engine.progress(title):
            job = Job(call, arguments, outbox=folder / "made", seconds=3600, downloads=True)
            seen = self._engine.observe(stack, job)
            if (failure := seen.failure) and failure.type == UnreadableSample.__name__:
                raise BadInput(f"{failure.message} Remove it, or save it again.")
            if failure and failure.type == NoProcessor.__name__:
                raise BadInput(
                    f"The {kind} of {arguments['processor']} cannot be loaded: "
                    f"{one_line(failure.message, 300).rstrip('.')}. Name another with --processor."
                )
            if seen.trouble:
                raise NoAnswer(f"The {kind} failed: {seen.trouble}")
            sets = [read_batches(folder / "made" / f"{n}-{DATA_FILE}") for n in range(count)]
            return sets, seen.returned

    def _does_not_take(self, what: str) -> BadInput:
        takes = listed([str(each) for each in self._inputs] or ["nothing"], 3)
        return BadInput(f"The data holds {what}, and {self._model.path} takes {takes}.")
