"""The evidence behind the answer for a script or a model. It says only what was measured."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from quantrepro.core.columns import Column, is_release
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.fingerprint import stable_text
from quantrepro.judge.flaws import AGAINST_UNOPTIMIZED
from quantrepro.known.symptoms import Known
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Table, Verbatim, code
from quantrepro.triage.blame import ORT, Blame, Effect, Swap
from quantrepro.triage.conclusions import caveats, gaps, on_release, status
from quantrepro.triage.failures import DistinctFailure, Verdicts
from quantrepro.triage.flaw_words import describe
from quantrepro.triage.numbers import (
    figures_and_remarks,
    flaws_of,
    headlines,
    main_figures,
    remedies_of,
    what_was_looked_at,
)
from quantrepro.triage.printed import printed_lines, script_output
from quantrepro.triage.recognition import known_cases, telling_apart
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial

_EFFECTS = {
    Effect.STAYS: "is unchanged",
    Effect.MOVES: "does what the other does",
    Effect.DIFFERS: "does a third thing",
    Effect.UNTESTED: "cannot be tried",
}


def evidence(found: Triage) -> Iterator[Part]:
    verdicts = found.verdicts
    if main := verdicts.main_symptom:
        example = verdicts.example(main)
        yield from telling_apart(main.likeliest(example), example.column)
    yield Heading(f"Triage of {code(found.request.name)}")
    yield Bullets(list(_summary(found)))
    yield Table(["Releases", "Verdict", "Detail"], list(_spans(verdicts)))
    for failure in verdicts.failures:
        yield from _failure(verdicts, failure)
    yield from figures_and_remarks(found)
    yield from script_output(found)
    if printed := printed_lines(found):
        yield Heading("Also printed")
        yield Bullets([printed_in_words(verdicts, *each) for each in printed])
        yield Paragraph("Such a line counts as the symptom only where `--match` names it.")
    if found.blames:
        yield Heading("Blame")
        yield Bullets([blame_in_words(blame) for blame in found.blames])
    yield from _remedies(found)
    known = [one for failure in verdicts.symptoms for one in failure.known]
    if not verdicts.symptoms:
        known += [one for _, one, _ in printed if one]
    yield from known_cases(known, verdicts.reported)
    yield Heading("How this was measured")
    yield Bullets(list(caveats(found)))


def _summary(found: Triage) -> Iterator[str]:
    verdicts = found.verdicts
    roles = {verdicts.reported: "reported"} if verdicts.reported else {}
    latest = [c for c in verdicts.trials if c == verdicts.releases[-1] or not is_release(c)]
    for column in dict.fromkeys([*roles, *latest]):
        assert column
        role = [roles.get(column), "latest" if column == verdicts.releases[-1] else None]
        named = f" ({', '.join(filter(None, role))})" if any(role) else ""
        yield f"{column}{named}: {on_release(found, column)}"
    yield from status(found)
    yield from gaps(found)
    yield from what_was_looked_at(verdicts)
    yield from headlines(found)


def _spans(verdicts: Verdicts) -> Iterator[list[str]]:
    for _, alike in groupby(verdicts.trials.values(), partial(_row_key, verdicts)):
        group = list(alike)
        span = verdicts.where([trial.column for trial in group])
        yield [span, verdicts.on(group[0].column), _detail(verdicts, group)]


def _row_key(verdicts: Verdicts, trial: TriageTrial) -> object:
    reason = trial.fingerprint or stable_text(trial.detail)
    failure = verdicts.failure_on(trial.column)
    return (failure, tuple(trial.known)) if failure else (trial.judgement.verdict, reason)


def _detail(verdicts: Verdicts, group: Sequence[TriageTrial]) -> str:
    figures = main_figures(group)
    if group[0].seen.inconclusive and not group[0].seen.trouble:
        return group[-1].seen.inconclusive or ""
    if failure := verdicts.failure_on(group[0].column):
        what = "wrong numbers" if group[0].wrong_numbers else code(group[-1].gist, 70)
        return ", ".join(
            filter(None, [f"{failure.label}: {what}" if verdicts.failures[1:] else what, figures])
        )
    return (
        figures
        if group[0].passed
        else ", ".join(filter(None, [code(group[-1].gist, 160), figures]))
    )


def _failure(verdicts: Verdicts, failure: DistinctFailure) -> Iterator[Part]:
    example = verdicts.example(failure)
    role = "Symptom" if failure.is_symptom else "Other failure" if verdicts.symptoms else "Failure"
    label = f" {failure.label}" if verdicts.failures[1:] else ""
    yield Heading(f"{role}{label}, on {verdicts.where(failure.columns)}")
    raised = example.failure
    if example.judged_wrong:
        what, lost = describe(example.flaws[0]), example.seen.diagnosis.lost
        sentences = ". ".join([what[0].upper() + what[1:], *lost])
        yield Paragraph(f"{sentences}. {example.flaws[0].evidence}")
    else:
        yield Verbatim("\n".join(example.detail[:1500].splitlines()[:12]))
    said = list(_known(verdicts, failure))
    if example.wrong_numbers:
        yield from flaws_of(example)
        tensor = example.seen.diagnosis.diverges
        said += [f"The first tensor to diverge is {code(tensor, width=None)}."] if tensor else []
    else:
        said = said or ["No case names it."]
        evidence = raised.traceback if raised and example.matched is None else example.seen.stderr
        if evidence := evidence.strip():
            yield Verbatim(evidence[-4000:], f"Output on {example.column}")
    if said:
        # A symptom's cases get sections of their own.
        cases = [] if failure.is_symptom else [one.module.case for one in failure.known]
        yield Paragraph(" ".join(said), cases[0].url if cases else None)


def _known(verdicts: Verdicts, failure: DistinctFailure) -> Iterator[str]:
    if failure.known:
        yield f"It is known as {' and '.join(code(one.name) for one in failure.known)}."
    for one in failure.known:
        if outlived := one.outlived_on(failure.columns):
            yield (
                f"The fix for {code(one.module.name)} does not cover this form of it, which still "
                f"shows on {verdicts.where(outlived)}."
            )
    for one, doubt in [] if failure.known else failure.trials[-1].resembles:
        yield f"It is not known, but it resembles {code(one.name)}; {doubt}."


def printed_in_words(
    verdicts: Verdicts, line: str, one: Known | None, columns: list[Column]
) -> str:
    known = f", known as {code(one.name)}" if one else ""
    return f"On {verdicts.where(columns)}: {code(line)}{known}"


def blame_in_words(blame: Blame) -> str:
    between = f"From {blame.before.column} to {blame.after.column}"
    if not blame.stable:
        return f"{between}: run again, they did not both do the same, so this may be chance."
    names = " and ".join("ORT" if package == ORT else package for package in blame.follows)
    verdict = f"the change follows {names}" if names else "the swaps do not decide"
    evidence = [_swap(blame, swap) for swap in blame.swaps if _tells(blame, swap)]
    if not blame.swaps:
        evidence = ["Both have the same onnx, numpy and protobuf."]
    elif not evidence:
        evidence = ["Neither works with the other's packages. Closer releases may."]
    pythons = blame.before.stack.python, blame.after.stack.python
    if ORT in blame.follows and pythons[0] != pythons[1]:
        evidence.append(f"Python also changes here, from {pythons[0]} to {pythons[1]}.")
    return " ".join([f"{between}, {verdict}.", *evidence])


def _tells(blame: Blame, swap: Swap) -> bool:
    """Whether a swap is part of the evidence for what was decided."""
    moving = [other for other in blame.swaps if Effect.MOVES in other.effects]
    if moving:
        return swap in (moving[1:] if moving[0] is blame.swaps[0] and moving[1:] else moving)
    return set(swap.effects) != {Effect.UNTESTED}


def _swap(blame: Blame, swap: Swap) -> str:
    sides = blame.before, blame.after
    swapped = (f"{p} {sides[0].packages[p]} ↔ {sides[1].packages[p]}" for p in swap.packages)
    effects = (f"{side.column} {_EFFECTS[e]}" for side, e in zip(sides, swap.effects, strict=True))
    same = {Effect.STAYS: "neither changes", Effect.MOVES: "each does what the other did"}
    both = same.get(swap.effects[0]) if swap.effects[0] == swap.effects[1] else None
    return f"With {', '.join(swapped)} swapped, {both or ' and '.join(effects)}."


def _remedies(found: Triage) -> Iterator[Part]:
    if said := without_the_optimizer(found):
        yield from (Heading("Remedies"), Paragraph(said))
    if found.remedies:
        yield from remedies_of(found.remedies)


def without_the_optimizer(found: Triage) -> str | None:
    """Return the remedy for a quantized file that has its symptom only if it is optimized."""
    verdicts = found.verdicts
    shown = [trial for symptom in verdicts.symptoms for trial in symptom.trials]
    columns = [trial.column for trial in shown if _needs_optimizer(trial)]
    if not (found.request.lacks_float_model and columns) or verdicts.runtime != CPU.name:
        return None
    setting = "`graph_optimization_level = ORT_DISABLE_ALL`"
    return f"On {verdicts.where(columns)} it loads and runs with {setting}."


def _needs_optimizer(trial: TriageTrial) -> bool:
    """Whether a quantized model's symptom is one that it lacks with graph optimization off."""
    named = trial.failure and trial.failure.wrong_numbers
    ran = trial.seen.reference_shapes and trial.matched is None
    return bool(ran) and (trial.judged_wrong or named in (None, AGAINST_UNOPTIMIZED))
