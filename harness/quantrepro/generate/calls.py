"""A recipe as plain calls to ORT: for `small.py`, an upstream report and a remedy alike."""

import inspect
from collections.abc import Callable, Collection, Sequence

from quantrepro.generate.source import tidied, with_imports_first
from quantrepro.guest.call_source import QUANTIZED_FILE, call_source, keywords, value_source
from quantrepro.guest.drift import QUANTIZATION
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewrites import REWRITES, graphs_in, store_weights_once
from quantrepro.guest.transforms import TRANSFORMS


def recipe_source(recipe: Recipe, optional: Collection[str] | None = None) -> str:
    """Return code that reads model.onnx and writes quantized.onnx. It may expect a `reader`.

    With `optional`, the code is for any release: it passes those arguments only where they exist.
    """
    source, steps = MODEL_FILE, _definitions(recipe)
    if recipe.rewrites:
        steps.append(_rewriting(recipe.rewrites, source, source := "rewritten.onnx", recipe))
    if recipe.opset:
        loading = call_source("onnx.load", [value_source(source)], _leaving_weights(recipe))
        convert = call_source(
            "model = onnx.version_converter.convert_version", [loading, str(recipe.opset)], {}
        )
        source = "converted.onnx"
        steps += ["import onnx.version_converter", f'{convert}\nonnx.save(model, "{source}")']
    if recipe.pre_process is not None:
        arguments, source = [value_source(source), '"prepared.onnx"'], "prepared.onnx"
        steps.append(f"from {QUANTIZATION}.shape_inference import quant_pre_process")
        steps.append(call_source("quant_pre_process", arguments, recipe.pre_process))
    if optional is not None:
        last = recipe.transform.python_for_any_release(recipe.options, source, optional)
        return "\n\n".join([*steps, last])
    for number, (mode, options) in enumerate(recipe.passes, 1):
        step = TRANSFORMS[mode].python(options, source)
        if number < len(recipe.passes) or recipe.drops_copies:
            source = f"pass-{number}.onnx"
            step = step.replace(value_source(QUANTIZED_FILE), value_source(source))
        steps.append(step)
    if recipe.drops_copies:
        steps.append(_rewriting([store_weights_once.__name__], source, QUANTIZED_FILE, recipe))
    text = "\n\n".join(steps)
    is_long = recipe.later or recipe.rewrites or recipe.drops_copies
    return tidied("\n".join(with_imports_first(text))) if is_long else text


def saving_source(model: str, file: str, recipe: Recipe) -> str:
    apart = {"save_as_external_data": True, "location": f"{file}.data"}
    return call_source(
        "onnx.save", [model, value_source(file)], apart if recipe.keeps_weights_apart else {}
    )


def _leaving_weights(recipe: Recipe) -> dict[str, bool]:
    return {"load_external_data": False} if recipe.keeps_weights_apart else {}


def _definitions(recipe: Recipe) -> list[str]:
    names = [*recipe.rewrites, *[store_weights_once.__name__] * recipe.drops_copies]
    functions: list[Callable[..., object]] = [graphs_in, *(REWRITES[name] for name in names)]
    return ["import onnx", *map(inspect.getsource, functions)] if names else []


def _rewriting(names: Sequence[str], source: str, target: str, recipe: Recipe) -> str:
    lines = [f"model = onnx.load({value_source(source)})", *(f"{name}(model)" for name in names)]
    return "\n".join([*lines, saving_source("model", target, recipe)])


def call_text(recipe: Recipe) -> str:
    """Return the same on one line, with the options as `--option` takes them."""
    call = ", ".join([recipe.transform.function or "graph optimization", *keywords(recipe.options)])
    if recipe.pre_process is None:
        return call
    return f"{', '.join(['quant_pre_process', *keywords(recipe.pre_process)])}, then {call}"
