"""What `tune` is asked to do, and which of the data is for what."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from quantrepro.core.errors import BadInput
from quantrepro.core.progress import Progress
from quantrepro.guest.check_options import CheckName
from quantrepro.guest.transforms import Dynamic, NBits, Static
from quantrepro.inputs.batching import in_halves
from quantrepro.inputs.data_sets import read_data_sets
from quantrepro.inputs.generated import generate_batches
from quantrepro.inputs.model import UserModel, read_model
from quantrepro.inputs.samples import Samples
from quantrepro.search.targets import Target
from quantrepro.stacks.stack import Stack

MODES = (Static.name, Dynamic.name, NBits.name)
_FEWEST_TO_DIVIDE = 16
_MOST_CALIBRATED = 128
"""Batches. Ranges hardly move after that many, and each is saved for the script."""


@dataclass(frozen=True)
class DataRoles:
    searched: Samples
    """Candidates are calibrated and screened on it."""
    confirming: Samples
    unseen: bool
    """Whether the search never sees the data that confirms."""
    chosen: bool = False
    """Whether the user set that data apart."""
    generated: bool = False
    notes: Sequence[str] = ()

    @property
    def calibration(self) -> Samples:
        count = len(self.searched.batches)
        return self.searched.only(range(0, count, -(-count // _MOST_CALIBRATED)))


@dataclass(frozen=True)
class Request:
    model: UserModel
    data: DataRoles
    stacks: Sequence[Stack]
    """One for each runtime on which the file must work."""
    modes: Sequence[str]
    targets: Sequence[Target]
    check: CheckName | None
    seconds: float | None
    output: Path


def read_float_model(path: Path) -> UserModel:
    model = read_model(path)
    if model.quantized:
        raise BadInput(f"{path} is quantized already. Give tune its float model.")
    return model.without_weights()


def read_data(
    model: UserModel,
    data: Path | None,
    evaluation: Path | None,
    processor: str | None,
    progress: Progress,
) -> DataRoles:
    given, apart = read_data_sets(data, evaluation, [model], processor, progress)
    notes = list(dict.fromkeys(note for each in (given, apart) if each for note in each.notes))
    if given and apart and given is not apart:
        return DataRoles(given, apart, unseen=True, chosen=True, notes=notes)
    if not (only := given or apart):
        made_up = Samples(generate_batches(model.proto, 0, ()))
        return DataRoles(made_up, made_up, unseen=False, generated=True)
    if len(only.batches) == 1:
        labels = only.labels[0] if only.labels else None
        only = Samples.labelled(in_halves(only.batches[0], model.proto), labels)
    if only.count < _FEWEST_TO_DIVIDE or (count := len(only.batches)) < 2:
        return DataRoles(only, only, unseen=False, notes=notes)
    halves = only.only(range(0, count, 2)), only.only(range(1, count, 2))
    return DataRoles(*halves, unseen=True, notes=notes)


def modes_for(asked: Sequence[str], data: DataRoles) -> Sequence[str]:
    """Ranges from made-up data would clip real data, so static quantization must be asked for."""
    return asked or [mode for mode in MODES if not (data.generated and mode == Static.name)]
