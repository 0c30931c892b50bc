"""The answer for a script or a model: what is wrong, how much it matters, and what to do."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from quantrepro.core.columns import Column, in_order
from quantrepro.core.text import listed, lowered
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.script import Script
from quantrepro.judge.figures import RELATIVE_ERROR, SIZE_RATIO, TIME_RATIO, Quality
from quantrepro.judge.observation import Stage
from quantrepro.known.advice import Step, upgrade_for, what_is_wrong, what_to_do
from quantrepro.reports.document import code
from quantrepro.reports.local_paths import shareable
from quantrepro.reports.quality_words import bulk_in_words, quality_in_brief, time_in_words
from quantrepro.stacks.candidates import what_runs
from quantrepro.stacks.runtimes import after_runtime, install_command
from quantrepro.triage.answer import Answer
from quantrepro.triage.api_answer import api_answer
from quantrepro.triage.conclusions import against_itself, fate, nothing_seen, quoted
from quantrepro.triage.evidence import evidence
from quantrepro.triage.failures import DistinctFailure, Verdicts
from quantrepro.triage.flaw_words import describe
from quantrepro.triage.notes import notes
from quantrepro.triage.numbers import fits_the_screen, quantized_share
from quantrepro.triage.pins_answer import pins_answer
from quantrepro.triage.printed import Swallowed, swallowed_errors
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial

_TUNE = "`quantrepro tune` searches further, and saves the file with its script."
_STAGES = {
    Stage.QUANTIZE: "Quantizing the model",
    Stage.LOAD: "Loading the quantized model",
    Stage.RUN: "Running the quantized model",
}


def trial_answer(found: Triage) -> Answer:
    opening = _opening(found)
    sources = [shareable(what_runs(stack)) for stack in found.request.stacks if stack.overlay]
    return replace(
        opening,
        sentences=[*opening.sentences, *sources],
        notes=list(notes(found)),
        evidence=list(evidence(found)),
    )


def _opening(found: Triage) -> Answer:
    verdicts = found.verdicts
    main, change = verdicts.main_symptom, found.api_change
    if found.without_pins and found.due_to_pins:
        return pins_answer(found.without_pins)
    if change and (not main or change.column in main.columns):
        return api_answer(change, verdicts.trials[change.column])
    if main:
        example = verdicts.example(main)
        said = [
            _what(found, main, example),
            *_how_much(found, example),
            _where(found, main),
        ]
        case = next((known.module for known in main.likeliest(example)), None)
        return Answer(said, _step(found, main), case=case)
    if found.staged and (swallowed := swallowed_errors(found)):
        return _swallowed(verdicts, swallowed)
    if verdicts.passes:
        return Answer(list(_passes(found)), _measured_remedy(found))
    last = verdicts.trials[verdicts.reported or list(verdicts.trials)[-1]]
    why = f"On {last.column} it ends with {code(last.gist, 600)}." * bool(last.seen.trouble)
    if last.own_words or ((last.seen.inconclusive or last.fell_back) and not why):
        why = f"On {last.column}, {last.gist.removesuffix('.')}."
    return Answer([nothing_seen(found), why])


def _swallowed(verdicts: Verdicts, errors: dict[Column, Swallowed]) -> Answer:
    column = verdicts.reported if verdicts.reported in errors else list(errors)[-1]
    assert column
    line, known = errors[column]
    said = (
        f"The script exits with 0, but on {_spans(verdicts, list(errors))} it catches and prints "
        f"{code(line, 240)}."
    )
    step = known and what_to_do(known, column)
    again = Step("Let it raise the error, or name that with `--match`, to have it followed.")
    return Answer([said, what_is_wrong(known) if known else ""], step or again)


def _spans(verdicts: Verdicts, columns: list[Column]) -> str:
    return after_runtime(verdicts.runtime, verdicts.where(columns, " to "))


def _what(found: Triage, symptom: DistinctFailure, example: TriageTrial) -> str:
    flaw = describe(example.flaws[0]) if example.wrong_numbers and example.flaws else None
    if known := symptom.likeliest(example):
        said = what_is_wrong(known[0], sure=all(k.module is known[0].module for k in known))
        return f"{said} Here, {flaw}." if flaw else said
    if flaw:
        return f"The quantized model's numbers are wrong, since {flaw}."
    subject = _STAGES.get(example.seen.stage, "The model") if found.request.recipe else "The script"
    verb = "prints" if example.matched is not None and not example.seen.trouble else "fails with"
    said = f"{subject} {verb} {code(example.gist, 240)}"
    if example.resembles:
        one, doubt = example.resembles[0]
        return f"{said}, which is not known, but resembles {code(one.module.name)}; {doubt}."
    return f"{said}, which is not a known bug."


def _how_much(found: Triage, trial: TriageTrial) -> Iterator[str]:
    """A small error can hide a lost output, so what is lost comes first."""
    if not trial.wrong_numbers:
        return
    if trial.flaws and not trial.judged_wrong:
        yield f"It was found out since {lowered(trial.detail)}."
    elif lost := trial.seen.diagnosis.lost:
        yield f"{lost[0]}."
    elif trial.error is not None:
        yield f"It has {_in_brief(trial.seen.quality, trial.figures)}{against_itself(found)}."


def _in_brief(quality: Quality | None, figures: Mapping[str, float]) -> str:
    if quality and (said := quality_in_brief(quality)):
        return said
    return f"a relative error of {figures[RELATIVE_ERROR]:.2g}"


def _cost(found: Triage) -> Iterator[str]:
    """Yield that the file grew or runs slower, and why."""
    if not (trial := found.costly):
        return
    seen, verdicts = trial.seen, found.verdicts
    if seen.bulk:
        yield f"On {trial.column}, {lowered(bulk_in_words(seen.bulk, trial.figures[SIZE_RATIO]))}."
    if trial.is_slower and seen.timing:
        slow = [each.column for each in verdicts.trials.values() if each.is_slower]
        yield (
            f"On {_spans(verdicts, slow)} the quantized model is slower than the float one: it "
            f"takes {seen.timing.ratio:.2g} times as long. {time_in_words(seen.timing)}"
        )


def _where(found: Triage, symptom: DistinctFailure) -> str:
    verdicts = found.verdicts
    said = [f"It shows on {_spans(verdicts, symptom.columns)}"]
    if found.staged and not (verdicts.passes or symptom.known) and len(verdicts.trials) > 1:
        said.append("no release passes, so the fault may lie with the script or its files")
    elif ending := fate(found, symptom):
        said.append(lowered(ending))
    others = [failure for failure in verdicts.failures if failure is not symptom]
    if others:
        columns = in_order(column for other in others for column in other.columns)
        gist = quoted(verdicts.example(others[0]), 160)
        error = "other errors" if others[1:] else f"another error, {gist}"
        said.append(f"{_spans(verdicts, columns)} stop{'s' * (not columns[1:])} with {error}")
    return f"{'; '.join(said)}."


def _step(found: Triage, symptom: DistinctFailure) -> Step:
    example = found.verdicts.example(symptom)
    if remedy := _measured_remedy(found):
        return remedy
    known = symptom.likeliest(example)
    # A model's remedies were tried on the model itself, which outweighs a case's workaround.
    step = what_to_do(known[0], example.column, symptom.columns) if known else None
    if step and not found.remedies:
        return step
    passing = [column for column, trial in found.verdicts.trials.items() if trial.passed]
    if not passing and known and (step := upgrade_for(known[0], symptom.columns)):
        return step
    if passing:
        return Step(f"It passes after `{install_command(found.request.runtime, passing[-1])}`.")
    if found.request.runtime != CPU.name and not (found.remedies or known):
        return Step(f"`quantrepro reduce --on {found.request.runtime}` shrinks it for a report.")
    if found.request.recipe:
        tried = "No remedy that was tried works" if found.remedies else "No remedy was tried"
        if known and what_to_do(known[0], example.column):
            return Step(f"{tried}; the evidence lists what worked for the case's own models.")
        return Step(f"{tried}; `quantrepro reduce` shrinks the model for a report.")
    return Step("To have remedies tried, give `quantrepro triage` the model itself.")


def _measured_remedy(found: Triage) -> Step | None:
    """Only this says "worked": of a change that was run on the user's own model, and passed."""
    if not (remedies := found.remedies):
        return None
    if not (cure := remedies.recommended):
        none = f"No other recipe that was tried makes it {remedies.aim}. {_TUNE}"
        return Step(none) if remedies.aim and not found.interrupted else None
    aim = f"makes it {remedies.aim}" if remedies.aim else "worked"
    costs = {"size": cure.figures.get(SIZE_RATIO), "time": cure.figures.get(TIME_RATIO)}
    ratios = listed([f"{ratio:.2g} of the {name}" for name, ratio in costs.items() if ratio])
    figures = f"with {_in_brief(cure.quality, cure.figures)}, at {ratios}"
    if cure.release:
        said = f"Quantizing on {cure.release} instead {aim}, {figures}"
    else:
        said = f"On {remedies.column}, {code(cure.in_brief, width=None)} {aim}, {figures}"
    if fits_the_screen(cure):
        return Step(f"{said}:", cure.python)
    return Step(f"{said}. The evidence has its Python. {_TUNE}")


def _passes(found: Triage) -> Iterator[str]:
    verdicts = found.verdicts
    given = found.request.given
    passed = [trial for trial in verdicts.trials.values() if trial.passed]
    on = _spans(verdicts, [trial.column for trial in passed])
    if found.request.lacks_float_model:
        is_cpu = verdicts.runtime == CPU.name
        how = "with graph optimization on or off" if is_cpu else "and gives what ONNX specifies"
        yield (
            f"The model loads and runs on {on}, {how}, but we cannot tell without the float model "
            "(`--reference`) what quantizing cost it."
        )
    elif not isinstance(given, Script):
        yield from _cost(found)
        share = ""
        if passed[-1].seen.left_float:
            share = f", with {quantized_share(passed[-1])} of its weights quantized"
        yield f"No fault was found in the quantized model on {on}{share}."
        worst = max(passed, key=lambda trial: trial.error or 0)
        if worst.error is not None:
            at_worst = "At worst it has" if passed[1:] else "It has"
            yield f"{at_worst} {_in_brief(worst.seen.quality, worst.figures)}."
    elif any(trial.seen.called for trial in passed):
        yield f"The script runs to its end on {on}, so only its own checks vouch for its numbers."
    else:
        yield f"The script only imports ONNX Runtime, which works on {on}."
    reported = verdicts.trials.get(verdicts.reported) if verdicts.reported else None
    if reported and not reported.passed:
        yield f"On your {reported.column} it did not get that far: {code(reported.gist, 200)}."
    elif rest := [column for column, trial in verdicts.trials.items() if not trial.passed]:
        yield f"It fails or cannot run on {_spans(verdicts, rest)}."
