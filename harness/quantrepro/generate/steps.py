"""A recipe and a fingerprint as source, the same in a case module and in a standalone script."""

import json
from collections.abc import Mapping
from textwrap import indent, wrap
from typing import Any

from quantrepro.guest.recipe import Recipe
from quantrepro.judge.fingerprint import Fingerprint

WIDTH = 100


def steps_source(recipe: Recipe, fingerprint: Fingerprint) -> str:
    """Return the body of a scenario that does what `check_model` does, given `SAMPLES`."""
    unoptimized = [] if recipe.quantizes else ["optimize=False"]
    lines = [call_source("reference = trial.run_reference", ["SAMPLES", *unoptimized])]
    if recipe.quantizes:
        method, arguments = recipe.transform.call_source("SAMPLES")
        if recipe.pre_process is not None:
            arguments.append(f"trial.pre_process({', '.join(_keywords(recipe.pre_process))})")
        arguments += _keywords(recipe.options)
        lines.append(call_source(f"quantized = trial.{method}", arguments))
    compared = ["quantized" if recipe.quantizes else "trial.model", "reference"]
    compared.append(f"tolerance={literal(recipe.tolerance)}")
    compared += ["symptom=SYMPTOM"] if fingerprint.kind == "wrong numbers" else []
    return indent("\n".join([*lines, call_source("trial.assert_matches", compared)]), "    ")


def symptom_source(fingerprint: Fingerprint) -> tuple[str, str]:
    """Return the symptom's class, and the statement that assigns it to `SYMPTOM`."""
    pieces = wrap(
        fingerprint.text,
        WIDTH - 12,
        expand_tabs=False,
        replace_whitespace=False,
        drop_whitespace=False,
    )
    text, type_ = "\n    ".join(map(literal, pieces or [""])), literal(fingerprint.type)
    inside = [f"inside={literal(fingerprint.inside)}"] if fingerprint.inside else []
    name, arguments = {
        "exception": ("Raises", [type_, text, *inside]),
        "warning": ("Warns", [text]),
        "crash": ("Crashes", [type_]),
        "wrong numbers": ("WrongNumbers", [text]),
        "exit": ("Symptom", []),  # the process ends before anything could be judged
    }[fingerprint.kind]
    return name, call_source(f"SYMPTOM = {name}", arguments)


def call_source(function: str, arguments: list[str]) -> str:
    """Return a call on one line if it fits in a function's body, or else an argument a line."""
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= WIDTH - 4:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in arguments), ")"])


def literal(value: Any) -> str:
    """Return Python source for a JSON value."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f'float("{value}")' if repr(value) in ("inf", "-inf", "nan") else repr(value)


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{key}={literal(value)}" for key, value in options.items()]
