"""What may be concluded from the verdicts, and with which reservations."""

import shlex
from collections.abc import Iterator

from quantrepro.core.columns import Column, find_fix
from quantrepro.core.cpu import native_cpu
from quantrepro.core.text import listed
from quantrepro.engine.job import emulator
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.transforms import Dynamic
from quantrepro.inputs.neighbours import Staged
from quantrepro.inputs.script import Script
from quantrepro.judge.figures import SIZE_RATIO
from quantrepro.judge.flaws import FlawKind
from quantrepro.judge.verdict import Verdict
from quantrepro.known.advice import FOR_THE_CASE
from quantrepro.reports.document import code
from quantrepro.reports.runtime_words import runtime_in_words
from quantrepro.stacks.stack import package_of
from quantrepro.stacks.wheels import this_platform
from quantrepro.triage.dependencies import is_ort
from quantrepro.triage.failures import DistinctFailure, Verdicts
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial
from quantrepro.trials.model_input import ModelInput


def against_itself(found: Triage) -> str:
    """Return what to add to the figures of a file alone, so that none is taken for its quality."""
    alone = found.request.lacks_float_model and not found.request.shipping.baseline
    return f" against {_itself(found)}" if alone else ""


def _itself(found: Triage) -> str:
    if found.request.runtime == CPU.name:
        return "itself with the optimizer off"
    return "its own nodes, computed as ONNX specifies them"


def quoted(trial: TriageTrial, width: int) -> str:
    """Return how a trial ended. Only what is not in our own words is shown as code."""
    return trial.own_words or code(trial.gist, width)


def on_release(found: Triage, column: Column) -> str:
    verdicts = found.verdicts
    trial = verdicts.trials[column]
    if failure := verdicts.failure_on(column):
        which = f" (failure {failure.label})" if verdicts.failures[1:] else ""
        return f"{verdicts.on(column)}{which}: {quoted(trial, 120)}"
    if trial.passed:
        error, size = trial.error, trial.seen.measured.get(SIZE_RATIO)
        against = against_itself(found)
        said = "clean" if error is None else f"clean, with a relative error of {error:.2g}{against}"
        return said if size is None else f"{said}, at {size:.2g} times the float model's size"
    return f"{verdicts.on(column)}: {trial.seen.inconclusive or code(trial.gist, 300)}"


def answered(verdicts: Verdicts) -> bool:
    """Whether every trial ended, and any of them says something about a release."""
    telling = verdicts.passes or not all(map(verdicts.own_fault, verdicts.failures))
    telling = telling or any(trial.fell_back for trial in verdicts.trials.values())
    return telling and not verdicts.columns_with(Verdict.ERROR)


def exit_status(found: Triage) -> int:
    verdicts, request = found.verdicts, found.request
    if found.interrupted:
        return 130
    unsaved = request.shipping.options.save and not found.model_to_save
    if verdicts.symptoms and (request.options.fail or unsaved):
        return 1
    # A gate must not pass a release on which nothing was seen of the model's numbers.
    blind = request.options.fail and any(
        t.seen.inconclusive or t.unfit or t.fell_back for t in found.trials
    )
    too_old = found.api_change and found.api_change.first_with
    explained = (too_old or found.due_to_pins) and not request.options.fail
    # Only a sweep of every release, which is no gate, may pass over those that have no wheel here.
    sweeps = request.options.ort.strip().lower() == "all" and not request.options.fail
    unrun = any(t.no_wheel and (t.column == request.reported or not sweeps) for t in found.trials)
    return 0 if (answered(verdicts) or explained) and not (unsaved or blind or unrun) else 3


def status(found: Triage) -> Iterator[str]:
    """Whether it reproduces, where, and whether it is fixed."""
    verdicts = found.verdicts
    if found.unprepared:
        return
    for symptom in verdicts.symptoms:
        subject = f"Failure {symptom.label}" if verdicts.failures[1:] else "It"
        shows = f"{subject} shows on {verdicts.where(symptom.columns)}."
        yield f"{shows} {fate(found, symptom)}"
    if freed := found.without_pins:
        usual = listed([f"{pin.package} {pin.usual}" for pin in freed.pins])
        outcome = "passes" if freed.trial.passed else "fails too"
        yield f"With {usual} in place of what was asked for, {freed.trial.column} {outcome}."
    if not (verdicts.symptoms or found.due_to_pins):
        yield nothing_seen(found)
    elif not (verdicts.passes or found.api_change or found.due_to_pins or verdicts.failures[1:]):
        [only] = verdicts.symptoms
        yield from [_never_passes(found, only)] if only.trials[1:] and not only.known else []


def gaps(found: Triage) -> Iterator[str]:
    """The releases that were asked for, and of which nothing is known."""
    verdicts = found.verdicts
    if found.unprepared:
        [column], quantizer = verdicts.trials, found.request.shipping.quantize_on
        lacks = "outputs to compare with"
        if quantizer and SIZE_RATIO not in verdicts.trials[column].figures:
            lacks = "quantized model"
        yield f"{column} gave no {lacks}, so no other release was tried."
        return
    if found.interrupted:
        count = sum(not trial.no_wheel for trial in found.trials)
        when = f"after {count} of {len(found.request.stacks)} releases"
        yield f"It was interrupted, {'while remedies were tried' if found.remedies else when}."
    unrun = [trial.column for trial in found.trials if trial.no_wheel]
    if unrun and found.request.runtime != CPU.name:
        yield verdicts.trials[unrun[-1]].detail
    elif unrun:
        yield f"Nothing ran on {verdicts.where(unrun)}, for want of wheels for {this_platform()}."
    if errors := verdicts.columns_with(Verdict.ERROR):
        limited = any(verdicts.trials[column].seen.over_budget for column in errors)
        hint = " `--timeout` and `--memory` raise the limits." if limited else ""
        yield f"There is no answer on {verdicts.where(errors)}.{hint}"


def caveats(found: Triage) -> Iterator[str]:
    verdicts = found.verdicts
    day = (
        "today's dependencies"
        if found.request.options.deps == "today"
        else "the dependencies of its day"
    )
    count = sum(not trial.no_wheel for trial in verdicts.trials.values())
    cpu = code(shlex.join(emulator())) if emulator() else native_cpu()
    ran = "One release," if count == 1 else f"{count} releases, each"
    yield f"{ran} with {day}, on {this_platform()}, on the CPU: {cpu}."
    for trial in found.trials[-1:] if found.request.runtime != CPU.name else ():
        yield f"The quantized model ran on {runtime_in_words(trial)}."
    if isinstance(found.request.given, ModelInput):
        yield from _method(found, found.request.given)
    elif verdicts.passes:
        yield "`clean` means that it used ORT and exited with 0: it rests on its own checks."
    yield from _input_notes(found)
    for package in map(package_of, found.request.options.without):
        if kept := [trial.column for trial in found.trials if package in trial.packages]:
            yield f"{package} stayed on {verdicts.where(kept)}: a package needs it."


def _method(found: Triage, given: ModelInput) -> Iterator[str]:
    shipping, tolerance = found.request.shipping, given.recipe.tolerance
    if shipping.quantize_on and not found.unprepared:
        yield f"Each release ran the one file that {shipping.quantize_on.column} quantized."
    control = "the float model" if given.has_float_model else _itself(found)
    shapes = max((trial.seen.reference_shapes for trial in found.trials), default=0)
    control += f", at {shapes or 1} input shape{'s' * (shapes > 1)}"
    rules = [f"your check {code(str(shipping.check))} fails"] if shipping.check else []
    rules += (
        []
        if tolerance is None
        else [f"their relative error is above {tolerance:g} (`--tolerance`)"]
    )
    if shipping.baseline:
        control = f"its outputs on {shipping.baseline.column}"
        rules = rules or ["they differ by more than rounding explains"]
    wrong = " or ".join(rules) or (
        "a node has far more than its expected quantization error, or a part of the model loses "
        "its signal. Ordinary loss is `clean`, and may still matter to you (`--check`)"
    )
    yield f"The quantized model is compared with {control}. Numbers are wrong if {wrong}."
    if not given.has_float_model:
        yield "What quantization cost it is unknown without its float model (`--reference`)."
    if any(trial.seen.timing for trial in found.trials):
        clock = "by CPU time" if found.request.runtime == CPU.name else "both on that runtime"
        yield f"The two models were timed in turns, on one thread, {clock}."
    elif given.recipe.mode == Dynamic.name and "Conv" in given.model.operators:
        yield "It was not timed (`--speed`). A dynamically quantized Conv can be slower than float."


def _input_notes(found: Triage) -> Iterator[str]:
    given = found.request.given
    yield from found.request.taken
    if isinstance(given, Script):
        assert found.staged
        yield from script_notes(given, found.staged)
        if found.request.confined:
            files = "its archive's files" if given.archive else "the files that it names"
            yield f"It ran in a sandbox, without the network, and saw only {files}."
    else:
        count, first = len(given.batches), given.batches[0].items()
        shapes = ", ".join(f"{n} {'×'.join(map(str, v.shape)) or 'scalar'}" for n, v in first)
        data = f"{count} batch{'es' * (count > 1)} ({code(shapes or 'no inputs')})"
        made_up = f"The data is generated: {data}. Real data (`--data`) may do otherwise."
        apart = " The outputs are compared on `--eval-data`." if given.evaluation else ""
        yield (made_up if given.generated else f"The data is the given {data}.") + apart
        yield from given.notes


def script_notes(script: Script, staged: Staged) -> Iterator[str]:
    if staged.left_out:
        yield (
            f"The script's folder is large, and trials went without {len(staged.left_out)} of its "
            "entries. If the script needs them, move it to a folder with just its own files."
        )
    for path, name in staged.replaced.items():
        yield f"{code(path)} is not on this machine, so {code(name)} beside the script was used."
    if script.cells:
        yield "Its cells ran in order, as one script. `pip install` lines count as `--with`."
    if script.is_tests:
        yield "It is a file of tests, which pytest ran."
    if added := [line for line in script.requires if not is_ort(package_of(line))]:
        yield f"It asks for {code(', '.join(added), 400)}."
    if script.not_installed:
        yield f"It also installs {code(', '.join(script.not_installed), 400)}, which was left out."
    if others := [p for p in map(package_of, script.requires) if is_ort(p) and p != "onnxruntime"]:
        yield f"The script asks for {code(others[0])}. Each release's CPU build ran instead."


def _never_passes(found: Triage, symptom: DistinctFailure) -> str:
    if symptom.trials[0].wrong_numbers:
        if any(
            flaw.kind != FlawKind.COLLAPSE for flaw in symptom.trials[0].seen.diagnosis.flaws[:1]
        ):
            return "No release passes."
        return "No release passes, so it may be no bug, but a model that these options do not suit."
    given = found.request.given
    if isinstance(given, ModelInput) and given.recipe.quantizes:
        return "No release passes. The float model runs, so ORT fails on it with these options."
    whose = "the script" if isinstance(given, Script) else "the file or its data"
    return f"No release passes, so the fault may lie with {whose} and not with ORT."


def nothing_seen(found: Triage) -> str:
    verdicts = found.verdicts
    if any(map(verdicts.own_fault, verdicts.failures)):
        if all(trial.seen.quantized_nothing for trial in found.trials if trial.failed):
            return "Nothing was quantized, so nothing is learnt."
        if found.request.recipe:
            return "Nothing is learnt: it passes nowhere, so check the model, its data and options."
        return (
            "Nothing is learnt of ONNX Runtime: the script fails outside it, so check the script."
        )
    if not (verdicts.passes or verdicts.failures):
        if any(trial.fell_back for trial in found.trials):
            return f"It runs, but that says nothing of {found.request.runtime}."
        if any(trial.seen.inconclusive for trial in found.trials):
            return "Nothing is learnt, and it is not known to be sound."
        if all(not trial.seen.trouble for trial in found.trials):
            return f"Nothing is learnt: {found.trials[-1].detail}, so it tested nothing."
        return "Nothing is learnt: it ran to its end on no release."
    if found.request.match:
        pattern = code(found.request.match.regex.pattern)
        return f"{pattern} matched on no release that was run, so nothing is said of a fix."
    if verdicts.reported and verdicts.failures:
        return (
            f"No symptom was seen on {verdicts.reported}, so the failures elsewhere are not taken "
            "for it, and nothing is said of a fix."
        )
    if found.request.recipe and not verdicts.reported:
        return "It failed on no release that was run."
    return "It failed on no release that was run, so nothing is said of a fix."


def fate(found: Triage, symptom: DistinctFailure) -> str:
    verdicts = found.verdicts
    if lack := symptom.trials[-1].seen.too_new:
        return f"The file is too new for {symptom.columns[-1]}: {lack}."
    if any(not blame.stable for blame in found.blames):
        return "The outcome varies between runs, so nothing is said of a fix."
    outcomes = dict.fromkeys(verdicts.columns_with(Verdict.CLEAN), Verdict.CLEAN)
    outcomes |= dict.fromkeys(symptom.columns, Verdict.REPRODUCED)
    if not (fix := find_fix(outcomes, verdicts.releases)):
        return ""
    if not fix.later:
        is_bug = not (found.api_change or any(not one.module.case.bug for one in symptom.known))
        return "No release has a fix yet." if is_bug and (verdicts.passes or symptom.known) else ""
    known = symptom.likeliest(verdicts.example(symptom))[:1]
    fixes = (one.fix for one in known if not one.outlived_on(symptom.columns))
    recorded = next(filter(None, fixes), None)
    on_record = recorded and f"fixed {recorded.when} {FOR_THE_CASE}"
    if not fix.clean:
        ran = any(release in verdicts.trials for release in fix.later)
        if on_record and not ran:
            return f"It is on record as {on_record}, but no later release was run here."
        return f"Whether it is fixed is unknown: no later release {'passes' if ran else 'was run'}."
    last = fix.clean[-1]
    recipe = found.request.recipe
    limited = recipe and recipe.tolerance is not None
    if limited and (verdicts.trials[last].error or 0) > symptom.trials[-1].cured_below:
        return f"On {last} the error is only just within the limit, which is no sign of a fix."
    when = fix.when if fix.release else f"after {fix.last_shown}, {fix.when}"
    if recorded and recorded.clean[0] in fix.later[: fix.later.index(fix.clean[0])]:
        when += f" (and on record as {on_record})"
    if fix.is_fixed:
        return f"It is fixed {when}."
    newer = "cannot confirm it" if fix.later[-1] in verdicts.trials else "was not run"
    return f"It goes away {when}, but the latest release {newer}."
