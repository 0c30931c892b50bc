"""A recipe and a fingerprint as source, the same in a case module and in a standalone script."""

import json
import re
from collections.abc import Mapping
from typing import Any

from quantrepro.generate.source import WIDTH
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.trial import Trial
from quantrepro.judge.fingerprint import Fingerprint


def steps_source(recipe: Recipe, fingerprint: Fingerprint) -> str:
    """Return the body of a scenario that does what `check_model` does, given `SAMPLES`."""
    transform, model = recipe.transform, "quantized" if recipe.quantizes else "trial.model"
    unoptimized = "" if recipe.quantizes else ", optimize=False"
    lines = [f"reference = trial.run_reference(SAMPLES{unoptimized})"]
    if recipe.quantizes:
        method = transform.method or transform.function
        arguments = ["SAMPLES"] if transform.calibrates else []
        if not hasattr(Trial, method):
            method, arguments = "transform", [literal(transform.name), "SAMPLES"]
        if recipe.pre_process is not None:
            arguments.append(f"trial.pre_process({', '.join(keywords(recipe.pre_process))})")
        lines += [f"quantized = trial.{method}({', '.join(arguments + keywords(recipe.options))})"]
        checks = {
            "assert_honours": recipe.option_to_verify,
            "assert_matters": recipe.option_that_must_change_output,
        }
        lines += [f"trial.{name}(quantized, {literal(o)})" for name, o in checks.items() if o]
    if recipe.tolerance is None:
        allow = "" if fingerprint.kind == "wrong numbers" else ", allow_saturation=True"
        lines.append(f"trial.assert_sound({model}, reference{allow})")
    else:
        limit = f"tolerance={literal(recipe.tolerance)}"
        symptom = ", symptom=SYMPTOM" if fingerprint.kind == "wrong numbers" else ""
        lines.append(f"trial.assert_matches({model}, reference, {limit}{symptom})")
    if recipe.seconds:
        lines = [f"with trial.within({recipe.seconds:g}):", *(f"    {line}" for line in lines)]
    return "\n".join(f"    {line}" for line in lines)


def symptom_source(fingerprint: Fingerprint) -> str:
    pieces = re.findall(rf"(?s).{{1,{WIDTH - 16}}}(?: |\Z)|.{{1,{WIDTH - 16}}}", fingerprint.text)
    text, type_ = " ".join(map(literal, pieces or [""])), literal(fingerprint.type)
    inside = f", inside={literal(fingerprint.inside)}" if fingerprint.inside else ""
    return {
        "exception": f"Raises({type_}, {text}{inside})",
        "warning": f"Warns({text})",
        "crash": f"Crashes({type_})",
        "hang": "Hangs()",
        "option ignored": f"IgnoresOption({type_}, {text})",
        "wrong numbers": f"WrongNumbers({text})",
        "exit": "Symptom()",  # the process ends before anything could be judged
    }[fingerprint.kind]


def literal(value: Any) -> str:
    """Return Python source for a JSON value."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f'float("{value}")' if repr(value) in ("inf", "-inf", "nan") else repr(value)


def keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{key}={literal(value)}" for key, value in options.items()]
