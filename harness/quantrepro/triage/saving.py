"""Moving a quantized model that a trial handed back to where the user wants it."""

import shutil
import tempfile
from pathlib import Path

from quantrepro.core.errors import writing
from quantrepro.guest.files import MODEL_FILE
from quantrepro.inputs.model import read_model, tensors_in


def save_quantized(folder: Path, target: Path) -> None:
    """External data goes beside the model under its name, and each file appears whole."""
    model = read_model(folder / MODEL_FILE)
    names = {
        old: f"{target.name}{f'.{number}' if number else ''}.data"
        for number, old in enumerate(model.external)
    }
    with writing(target), tempfile.TemporaryDirectory(dir=target.parent, prefix=".save-") as drafts:
        for old, new in {**names, MODEL_FILE: target.name}.items():
            shutil.copyfile(folder / old, Path(drafts, new))
        if names:
            for entry in (e for tensor in tensors_in(model.proto) for e in tensor.external_data):
                if entry.key == "location":
                    entry.value = names[str(Path(entry.value))]
            Path(drafts, target.name).write_bytes(model.proto.SerializeToString())
        for name in [*names.values(), target.name]:
            Path(drafts, name).replace(target.with_name(name))
