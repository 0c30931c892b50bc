"""The plain script that remakes a tuned model, with only ORT and what its quantizer needs."""

from collections.abc import Mapping

from quantrepro.generate.calls import recipe_source, saving_source
from quantrepro.generate.source import tidied, with_imports_first
from quantrepro.guest.call_source import QUANTIZED_FILE, value_source
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.recipe import Recipe

_START = '''"""Remake a quantized model from its float model, with ONNX Runtime alone.

    pip install {pins}
    python THIS_SCRIPT [OUTPUT.onnx]
"""

import os
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

IMPORTS

HERE = Path(__file__).resolve().parent
FLOAT_MODEL = HERE / {model}
OUTPUT = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE / {output}
'''
_READER = '''
import numpy as np
from onnxruntime.quantization import CalibrationDataReader


class Reader(CalibrationDataReader):
    """The file has the keys 0/NAME, 1/NAME and so on, for each batch and input."""

    def __init__(self, path):
        self.arrays, self.number = np.load(path), -1

    def get_next(self):
        self.number += 1
        start = f"{{self.number}}/"
        keys = [key for key in self.arrays if key.startswith(start)]
        return {{key[len(start) :]: self.arrays[key] for key in keys}} or None


reader = Reader(HERE / {data})
'''
_IN_A_FOLDER = """
import onnx

work = tempfile.TemporaryDirectory()  # for the files on the way
os.chdir(work.name)
{copy}

{steps}

model = onnx.load({quantized})
os.chdir(OUTPUT.parent)
{save}
work.cleanup()
"""
_APART = """Path(f"{OUTPUT.name}.data").unlink(missing_ok=True)  # or onnx would add to it
onnx.save(model, OUTPUT.name, save_as_external_data=True, location=f"{OUTPUT.name}.data")"""
_PINNED = ("onnxruntime", "onnx", "onnx-ir", "sympy")


def remaking_script(
    recipe: Recipe, model: str, data: str, output: str, packages: Mapping[str, str]
) -> str:
    """The three files are named from the script's own folder. `packages` are the stack's."""
    pins = " ".join(f"{name}=={packages[name]}" for name in _PINNED if name in packages)
    start = _START.format(pins=pins, model=value_source(model), output=value_source(output))
    body = _READER.format(data=value_source(data)) if recipe.transform.calibrates else ""
    body += _IN_A_FOLDER.format(
        copy=saving_source("onnx.load(str(FLOAT_MODEL))", MODEL_FILE, recipe),
        steps=recipe_source(recipe),
        quantized=value_source(QUANTIZED_FILE),
        save=_APART if recipe.keeps_weights_apart else "onnx.save(model, OUTPUT.name)",
    )
    imports, rest = with_imports_first(body)
    return tidied(start.replace("\nIMPORTS\n", f"\n{imports}\n") + rest)
