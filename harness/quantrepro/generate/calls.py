"""A recipe as plain calls to ORT: for `small.py`, an upstream report and a remedy alike."""

from collections.abc import Collection

from quantrepro.guest.call_source import call_source, keywords, value_source
from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.recipe import Recipe


def recipe_source(recipe: Recipe, optional: Collection[str] | None = None) -> str:
    """Return code that reads model.onnx and writes quantized.onnx. It may expect a `reader`.

    With `optional`, the code is for any release: it passes those arguments only where they exist.
    """
    source, steps = MODEL_FILE, []
    if recipe.opset:
        arguments = [f"onnx.load({value_source(source)})", str(recipe.opset)]
        convert = call_source("model = onnx.version_converter.convert_version", arguments, {})
        source = "converted.onnx"
        steps += ["import onnx.version_converter", f'{convert}\nonnx.save(model, "{source}")']
    if recipe.pre_process is not None:
        arguments, source = [value_source(source), '"prepared.onnx"'], "prepared.onnx"
        steps.append(f"from {QUANTIZATION}.shape_inference import quant_pre_process")
        steps.append(call_source("quant_pre_process", arguments, recipe.pre_process))
    if optional is None:
        steps.append(recipe.transform.python(recipe.options, source))
    else:
        steps.append(recipe.transform.python_for_any_release(recipe.options, source, optional))
    return "\n\n".join(steps)


def call_text(recipe: Recipe) -> str:
    """Return the same on one line, with the options as `--option` takes them."""
    call = ", ".join([recipe.transform.function or "graph optimization", *keywords(recipe.options)])
    if recipe.pre_process is None:
        return call
    return f"{', '.join(['quant_pre_process', *keywords(recipe.pre_process)])}, then {call}"
