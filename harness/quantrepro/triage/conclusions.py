"""What may be concluded from a survey, and with which reservations."""

import shlex
from collections.abc import Collection, Iterator

from quantrepro.cases.history import is_release
from quantrepro.reports.answers import spans
from quantrepro.stacks.declared import releases
from quantrepro.triage.document import code
from quantrepro.triage.inquiry import Inquiry
from quantrepro.triage.outcome import Kind
from quantrepro.triage.survey import Failure, Survey
from quantrepro.trials.cpu import native_cpu
from quantrepro.trials.job import emulator
from quantrepro.trials.verdict import Verdict


def where(survey: Survey, columns: Collection[str]) -> str:
    marks = {column: "x" if column in columns else "" for column in survey.outcomes}
    return ", ".join(span for mark, span in spans(marks, releases()) if mark)


def on_release(survey: Survey, column: str) -> str:
    outcome, failure = survey.outcomes[column], survey.failure_on(column)
    if failure:
        return f"{survey.verdict(column)}, {failure.label}: {code(outcome.gist, 120)}"
    if outcome.kind == Kind.PASSED:
        error = outcome.error
        return "clean" if error is None else f"clean, with a relative error of {error:.2g}"
    return f"{survey.verdict(column)}: {code(outcome.gist, 300)}"


def answered(survey: Survey) -> bool:
    """Whether every trial ended, and any of them says something about a release."""
    errors = any(outcome.kind == Kind.ERROR for outcome in survey.outcomes.values())
    telling = survey.passes or any(not survey.own_fault(failure) for failure in survey.failures)
    return telling and not errors


def status(inquiry: Inquiry, survey: Survey) -> Iterator[str]:
    """Whether it reproduces, where, and whether it is fixed."""
    for symptom in survey.symptoms:
        shows = f"{symptom.label} shows on {where(survey, symptom.columns)}."
        yield f"{shows} {_fate(inquiry, survey, symptom)}"
    if not survey.symptoms:
        yield _nothing_seen(inquiry, survey)
    elif not (survey.passes or survey.symptoms[0].known) and survey.symptoms[0].outcomes[1:]:
        yield _never_passes(inquiry, survey.symptoms[0])
    if errors := [c for c, outcome in survey.outcomes.items() if outcome.kind == Kind.ERROR]:
        limited = any(survey.outcomes[column].seen.limit for column in errors)
        hint = " `--timeout` and `--memory` raise the limits." if limited else ""
        yield f"There is no answer on {where(survey, errors)}.{hint}"


def caveats(inquiry: Inquiry, survey: Survey) -> Iterator[str]:
    day = "today's dependencies" if inquiry.dated else "the dependencies of its day"
    count = len(survey.outcomes)
    cpu = code(shlex.join(emulator())) if emulator() else native_cpu()
    ran = "One release," if count == 1 else f"{count} releases, each"
    yield f"{ran} with {day}, on the CPU: {cpu}."
    passed = [outcome for outcome in survey.outcomes.values() if outcome.kind == Kind.PASSED]
    if check := inquiry.subject.check:
        control = (
            "itself with the optimizer off" if check.mode == "optimizer" else "the float model"
        )
        shapes = max((o.seen.notes.get("shapes", 0) for o in survey.outcomes.values()), default=0)
        yield (
            f"The quantized model is compared with {control}, at {shapes or 1} input "
            f"shape{'s' * (shapes > 1)}. Numbers are wrong above a relative error of "
            f"{check.tolerance:g} (`--tolerance`); a smaller error may still matter to you."
        )
    elif passed:
        yield "`clean` means that the script exited with 0, and so rests on its own checks."


def _never_passes(inquiry: Inquiry, symptom: Failure) -> str:
    if symptom.outcomes[0].wrong_numbers:
        return "No release passes, so it may be no bug, but a model that these options do not suit."
    whose = "the model, its data or the options" if inquiry.subject.check else "the script"
    return f"No release passes, so the fault may lie with {whose} and not with ORT."


def _nothing_seen(inquiry: Inquiry, survey: Survey) -> str:
    if any(survey.own_fault(failure) for failure in survey.failures):
        if inquiry.subject.check:
            return "Nothing is learnt: it passes nowhere, so check the model, its data and options."
        return "Nothing is learnt: it fails outside ORT and passes nowhere, so check the script."
    if not (survey.passes or survey.failures):
        return "Nothing is learnt: it ran to its end on no release."
    if all(outcome.seen.notes.get("imported") is False for outcome in survey.outcomes.values()):
        return "The script never imported onnxruntime, so it may not have tested anything."
    if inquiry.subject.match:
        pattern = code(inquiry.subject.match.pattern)
        return f"{pattern} matched on no release that was run, so nothing is said of a fix."
    if survey.reported and survey.failures:
        return (
            f"No symptom was seen on {survey.reported}, so the failures elsewhere are not taken "
            "for it, and nothing is said of a fix."
        )
    return "It failed on no release that was run, so nothing is said of a fix."


def _fate(inquiry: Inquiry, survey: Survey, symptom: Failure) -> str:
    columns = list(filter(is_release, survey.outcomes))
    shown = list(filter(is_release, symptom.columns))
    if any(not blame.stable for blame in inquiry.blames):
        return "The outcome varies between runs, so nothing is said of a fix."
    if not shown:
        return ""
    if shown[-1] == releases()[-1]:
        return "It is not fixed." if survey.passes or symptom.known else ""
    later = columns[columns.index(shown[-1]) + 1 :]
    clean = [column for column in later if survey.verdict(column) == Verdict.CLEAN]
    if not clean:
        why = "no later release passes" if later else "no later release was run"
        return f"Whether it is fixed is unknown: {why}."
    if (survey.outcomes[clean[-1]].error or 0) > symptom.outcomes[-1].cured_below:
        return f"On {clean[-1]} the error is only just within the limit, which is no sign of a fix."
    next_one = releases()[releases().index(shown[-1]) + 1]
    fixed = f"in {next_one}" if clean[0] == next_one else f"after {shown[-1]}, by {clean[0]}"
    if clean[-1] == releases()[-1]:
        return f"It is fixed {fixed}."
    newer = "cannot confirm it" if later[-1] == releases()[-1] else "was not run"
    return f"It goes away {fixed}, but the latest release {newer}."
