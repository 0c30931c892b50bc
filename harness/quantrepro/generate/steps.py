"""A recipe and a fingerprint in the case API, as a case module has them."""

from quantrepro.generate.source import long_literal
from quantrepro.guest.call_source import keywords, literal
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
    text, type_ = long_literal(fingerprint.text), literal(fingerprint.type)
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
