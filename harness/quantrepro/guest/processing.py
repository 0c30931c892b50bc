"""The jobs that turn texts and images into batches, with transformers' own processors."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Sequence

from quantrepro.guest.files import DATA_FILE, outbox, save_batches

_NO_LIMIT = 10**8
"""A tokenizer that knows no limit gives a larger number than this."""


class NoProcessor(Exception):
    pass


class UnreadableSample(Exception):
    pass


def tokenize(
    processor: str,
    files: Sequence[Sequence[Sequence[str]]],
    rows: int,
    limit: int | None,
    guess: int | None,
    spare: int,
    fixed: bool,
) -> dict[str, Any]:
    """For each file's texts or pairs, hand back padded batches of so many `rows`.

    The most tokens are the `limit`, or the tokenizer's own if that is less, or else the `guess`.
    `spare` of them are left unused, and a `fixed` length is always filled. Return that length, and
    how many of each file's texts were cut to it.
    """
    import numpy as np

    tokenizer = _load("AutoTokenizer", processor)
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise NoProcessor("it has no vocabulary")
    own = tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else None
    most = limit if fixed else min(filter(None, [limit, own]), default=guess)
    most = most and most - spare
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token or tokenizer.convert_ids_to_tokens(0)
    cut = [0] * len(files)
    for number, texts in enumerate(files):
        batches = []
        for start in range(0, len(texts), rows):
            columns = [list(column) for column in zip(*texts[start : start + rows])]
            whole = tokenizer(*columns, verbose=False)["input_ids"]
            cut[number] += sum(len(ids) > (most or _NO_LIMIT) for ids in whole)
            encoded = tokenizer(
                *columns,
                padding="max_length" if fixed else True,
                truncation=bool(most),
                max_length=most,
                return_attention_mask=True,
                return_token_type_ids=True,
            )
            batches.append({name: np.array(value, np.int64) for name, value in encoded.items()})
        save_batches(outbox() / f"{number}-{DATA_FILE}", batches)
    return {"cut": cut, "most": most}


def process_images(processor: str, folders: Sequence[Sequence[str]]) -> None:
    """For each folder's files, hand back a batch for each image."""
    prepare = _load("AutoImageProcessor", processor)
    for number, files in enumerate(folders):
        made = (prepare(images=_upright_in_rgb(file), return_tensors="np") for file in files)
        batches = [{k: v for k, v in b.items() if getattr(v, "dtype", "O") != "O"} for b in made]
        save_batches(outbox() / f"{number}-{DATA_FILE}", batches)


def _upright_in_rgb(file: str) -> Any:
    import numpy as np
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # 16 bits, which Pillow would clip to white
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB")
    except Exception as error:
        empty = Path(file).exists() and not Path(file).stat().st_size
        why = "it is empty" if empty else "it is damaged, or no image"
        raise UnreadableSample(f"{file} cannot be read: {why}.") from error


def _load(kind: str, processor: str) -> Any:
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import transformers

    try:
        return getattr(transformers, kind).from_pretrained(processor, trust_remote_code=False)
    except Exception as error:
        raise NoProcessor(str(error).strip().partition("\n")[0]) from error
