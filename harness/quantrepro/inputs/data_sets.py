"""Whatever `--data` and `--eval-data` take: arrays, texts or images."""

from collections.abc import Sequence
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.core.progress import Progress
from quantrepro.engine.engine import Engine
from quantrepro.inputs.batching import with_few_scores
from quantrepro.inputs.data import holds_arrays, load_samples
from quantrepro.inputs.model import UserModel
from quantrepro.inputs.processing import Processor, images_in
from quantrepro.inputs.samples import Samples
from quantrepro.inputs.texts import TEXT_SUFFIXES


def read_data_sets(
    data: Path | None,
    evaluation: Path | None,
    models: Sequence[UserModel],
    processor: str | None,
    progress: Progress,
    *,
    outputs_are_kept: bool = False,
) -> tuple[Samples | None, Samples | None]:
    """The data is for the first of the `models`. `processor` is a folder or a name on the hub, if
    there is none beside any of them.

    Where `outputs_are_kept`, a language model gets only so many texts as leave room for them.
    """
    model = models[0]
    paths = list(dict.fromkeys(filter(None, [data, evaluation])))
    texts = [path for path in paths if path.suffix.lower() in TEXT_SUFFIXES and not path.is_dir()]
    images = [p for p in paths if p.exists() and not holds_arrays(p) and images_in(p)]
    if processor and not (texts or images):
        raise BadInput("--processor is for texts and images. Give some with --data.")
    found: dict[Path | None, Samples] = {}
    for path in (path for path in paths if path not in [*texts, *images]):
        try:
            found[path] = load_samples(path, model.proto)
        except BadInput as error:
            raise BadInput(f"--eval-data: {error}" if path != data else str(error)) from error
    if texts or images:
        with Engine(progress=progress) as engine:
            own = Processor(engine, models, processor)
            found |= _by_path(texts, own.texts(texts) if texts else [])
            found |= _by_path(images, own.images(images) if images else [])
    found |= {path: with_few_scores(found[path], model.proto) for path in texts if outputs_are_kept}
    return found.get(data), found.get(evaluation)


def _by_path(paths: Sequence[Path], sets: Sequence[Samples]) -> dict[Path | None, Samples]:
    return dict(zip(paths, sets, strict=True))
