"""The standalone script of a reduced model."""

from collections.abc import Sequence
from pathlib import Path

from quantrepro.core.text import one_line
from quantrepro.generate.standalone_script import StandaloneScript
from quantrepro.generate.steps import literal, steps_source, symptom_source
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.standalone import Statuses
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.stacks.stack import Environment

_STATUSES = Statuses(shows=1, warns=0, fails_otherwise=1, unsupported=1)
_OUTCOME = (
    "Its last line says whether the bug shows. It exits with 1 on any exception or wrong numbers."
)


def reduced_script(
    recipe: Recipe, fingerprint: Fingerprint, model_files: Sequence[Path], environment: Environment
) -> str:
    """`model_files` are the model and any external data. The samples lie beside the first."""
    model, *external = (f"FOLDER / {literal(file.name)}" for file in model_files)
    samples = f"SAMPLES = read_batches(FOLDER / {literal(model_files[0].with_suffix('.npz').name)})"
    symptom = fingerprint.symptom() or f"exit status {fingerprint.type}"
    script = StandaloneScript(
        [f"On onnxruntime {environment.stack.column}: {one_line(str(symptom), 400)}", _OUTCOME],
        f"\ndef scenario(trial: Trial) -> None:\n{steps_source(recipe, fingerprint)}\n",
        scenario="scenario",
        symptom="SYMPTOM",
        model=model,
        beside=f"[{', '.join(external)}]",
        statuses=_STATUSES,
        setup=f"{samples}\n{symptom_source(fingerprint)[1]}",
    )
    metadata = [
        "/// script",
        f'requires-python = "=={environment.stack.python}.*"',
        "dependencies = [",
        *(f'  "{name}=={version}",' for name, version in sorted(environment.packages.items())),
        "]",
        "///",
    ]
    return "".join(f"# {line}\n" for line in metadata) + script.with_helpers()
