"""What the decoder of an encoder-decoder takes from the parts before it, which lie beside it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from quantrepro.core.errors import BadInput
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.engine.memory import capacity_gib
from quantrepro.guest.decoders import STEPS, present_of
from quantrepro.guest.files import DATA_FILE, read_batches, save_batches
from quantrepro.guest.model_parts import run_part
from quantrepro.inputs.declared import Batch, Input, inputs_of
from quantrepro.inputs.first_pass import FirstPass
from quantrepro.inputs.model import UserModel, read_model
from quantrepro.stacks.declared import releases, stack_named

_ENCODER, _FIRST_PASS = "encoder_model.onnx", "decoder_model.onnx"
_STATES, _MASK = "encoder_hidden_states", "encoder_attention_mask"


class EarlierParts:
    """The encoder reads a text, and the decoder is given that same text to continue."""

    def __init__(self, engine: Engine, model: UserModel, config: Mapping[str, Any]) -> None:
        self._engine, self._folder, self._config = engine, model.path.parent, config
        self._inputs = {each.name: each for each in inputs_of(model.proto)}
        self._first_pass = FirstPass(model.proto)

    @property
    def are_needed(self) -> bool:
        return _STATES in self._inputs or self._first_pass.takes_one_token

    def batches(self, encoded: Sequence[Batch], tokens: str, notes: list[str]) -> list[Batch]:
        decoder, has_first_pass = self._first_pass.decoder, (self._folder / _FIRST_PASS).exists()
        if not (decoder and self._first_pass.takes_one_token):
            return self._first_passes(encoded, tokens, self._inputs, notes)
        if not has_first_pass:
            raise BadInput(
                f"The model takes only the steps after a first pass, and {_FIRST_PASS}, which "
                f"makes that, is not in {self._folder}. Put it there, or leave --data out."
            )
        declared = {each.name: each for each in self._inputs_of(_FIRST_PASS)}
        whole = self._first_passes(encoded, tokens, declared, notes)
        but_last = [{**batch, tokens: batch[tokens][:, :-1]} for batch in whole]
        for batch in but_last:
            batch["attention_mask"] = np.ones_like(batch[tokens])
            batch["position_ids"] = batch["attention_mask"].cumsum(1) - 1
        caches = self._run(_FIRST_PASS, but_last, {n: present_of(n) for n in decoder.caches})
        return [{**b, tokens: b[tokens][:, -1:], **c} for b, c in zip(whole, caches, strict=True)]

    def _first_passes(
        self, encoded: Sequence[Batch], tokens: str, declared: Mapping[str, Input], notes: list[str]
    ) -> list[Batch]:
        start, batches = self._config.get("decoder_start_token_id"), []
        for each in encoded:
            ids = each["input_ids"]
            if _STATES in declared and start is not None and (ids[:, 0] != start).any():
                ids = np.concatenate([np.full_like(ids[:, :1], start), ids[:, :-1]], 1)
            if _STATES in declared:  # so that its steps go on with the text, and not beyond the end
                ids = ids[:, : max(2, ids.shape[1] - STEPS)]
            batches.append({tokens: ids, _MASK: each["attention_mask"]})
        if states := declared.get(_STATES):
            made = self._encoded(encoded, states, notes)
            batches = [batch | more for batch, more in zip(batches, made, strict=True)]
        return batches

    def _encoded(self, encoded: Sequence[Batch], states: Input, notes: list[str]) -> list[Batch]:
        takes = [each.name for each in self._inputs_of(_ENCODER)]
        if takes and set(takes) <= encoded[0].keys():
            return self._run(_ENCODER, encoded, {_STATES: ""})
        why = "its encoder takes no text" if takes else f"there is no {_ENCODER} beside the model"
        notes.append(f"The encoder's output is made up, since {why}.")
        random, width = np.random.default_rng(0), int((states.axes or [0])[-1])
        shapes = (each["input_ids"].shape for each in encoded)
        return [{_STATES: random.standard_normal((*shape, width), np.float32)} for shape in shapes]

    def _inputs_of(self, name: str) -> list[Input]:
        path = self._folder / name
        return inputs_of(read_model(path).proto) if path.exists() else []

    def _run(self, name: str, batches: Sequence[Batch], wanted: dict[str, str]) -> list[Batch]:
        path: Path = (self._folder / name).absolute()
        with self._engine.cache.folder() as folder, self._engine.progress(f"Running {name}"):
            (files := folder / "files").mkdir()
            save_batches(files / DATA_FILE, batches)
            arguments, made = {"model": str(path), "wanted": wanted}, folder / "made"
            job = Job(run_part, arguments, files, made, seconds=3600, memory_gib=capacity_gib())
            seen = self._engine.observe(stack_named(releases()[-1]), job)
            if seen.trouble:
                raise BadInput(f"{path}, whose outputs the model takes, fails: {seen.trouble}")
            return read_batches(made / DATA_FILE)
