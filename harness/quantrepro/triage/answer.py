"""The answer for a script or a model, in words. Nothing is said that was not measured."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from quantrepro.cases.history import is_release
from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.stacks.declared import releases
from quantrepro.triage.asides import Aside, asides
from quantrepro.triage.blame import ORT, Blame, Effect, Swap
from quantrepro.triage.check import control_passed
from quantrepro.triage.conclusions import caveats, on_release, status, where
from quantrepro.triage.document import Bullets, Heading, Paragraph, Part, Table, Verbatim, code
from quantrepro.triage.inquiry import Inquiry
from quantrepro.triage.known import Known
from quantrepro.triage.outcome import Kind, Outcome
from quantrepro.triage.recognition import agrees, known_cases
from quantrepro.triage.signature import stable_text
from quantrepro.triage.survey import Failure, Survey

_EFFECTS = {
    Effect.STAYS: "is unchanged",
    Effect.MOVES: "does what the other does",
    Effect.DIFFERS: "does a third thing",
    Effect.UNTESTED: "cannot be tried",
}


def answer(inquiry: Inquiry, notes: Sequence[str], command: str) -> Iterator[Part]:
    """`notes` are remarks on how the input was taken."""
    survey = inquiry.survey
    yield Heading(f"Triage of {code(inquiry.subject.name)}")
    yield Bullets(list(_summary(inquiry, survey)))
    yield Table(["Releases", "Verdict", "Detail"], list(_spans(survey)))
    for failure in survey.failures:
        yield from _failure(inquiry, survey, failure)
    printed = asides(survey, inquiry.subject.known, inquiry.subject.match)
    if printed:
        yield Heading("Also printed")
        yield Bullets([_aside(survey, aside) for aside in printed])
        yield Paragraph("Such a line counts as the symptom only where `--match` names it.")
    if inquiry.blames:
        yield Heading("Blame")
        yield Bullets([_blame(blame) for blame in inquiry.blames])
    yield from _remedies(inquiry, survey)
    known = [one for failure in survey.symptoms for one in _likeliest(failure)]
    if not survey.symptoms:
        known += [aside.known for aside in printed if aside.known]
    yield from known_cases(known, survey.reported)
    yield Heading("How this was measured")
    yield Bullets([*caveats(inquiry, survey), *notes])
    yield Verbatim(command)


def _summary(inquiry: Inquiry, survey: Survey) -> Iterator[str]:
    roles = {survey.reported: "reported"} if survey.reported else {}
    latest = [c for c in survey.outcomes if c == releases()[-1] or not is_release(c)]
    for column in dict.fromkeys([*roles, *latest]):
        assert column
        role = [roles.get(column), "latest" if column == releases()[-1] else None]
        named = f" ({', '.join(filter(None, role))})" if any(role) else ""
        yield f"{column}{named}: {on_release(survey, column)}"
    yield from status(inquiry, survey)


def _spans(survey: Survey) -> Iterator[list[str]]:
    for _, alike in groupby(survey.outcomes.values(), partial(_row_key, survey)):
        group = list(alike)
        span = where(survey, [outcome.column for outcome in group])
        yield [span, survey.verdict(group[0].column), _detail(survey, group)]


def _row_key(survey: Survey, outcome: Outcome) -> object:
    reason = outcome.reading.signature or stable_text(outcome.detail)
    failure = survey.failure_on(outcome.column)
    return (failure, tuple(outcome.known)) if failure else (outcome.kind, reason)


def _detail(survey: Survey, group: Sequence[Outcome]) -> str:
    errors = sorted(outcome.error for outcome in group if outcome.error is not None)
    figures = " to ".join(dict.fromkeys(f"{error:.2g}" for error in errors[:1] + errors[-1:]))
    if failure := survey.failure_on(group[0].column):
        numbers = f"wrong numbers, relative error {figures or 'infinite'}"
        return f"{failure.label}: {numbers if group[0].wrong_numbers else code(group[-1].gist, 70)}"
    if group[0].kind != Kind.PASSED:
        return code(group[-1].gist, 160)
    return f"relative error {figures}" if errors else ""


def _failure(inquiry: Inquiry, survey: Survey, failure: Failure) -> Iterator[Part]:
    example = survey.example(failure)
    role = "Symptom" if failure.is_symptom else "Other failure" if survey.symptoms else "Failure"
    yield Heading(f"{role} {failure.label}, on {where(survey, failure.columns)}")
    yield Verbatim("\n".join(example.detail[:1500].splitlines()[:12]))
    raised = example.seen.failure
    said = list(_known(failure))
    if example.wrong_numbers:
        tensor = inquiry.diverges.get(example.column)
        said += [f"The first tensor to diverge is {code(tensor)}."] if tensor else []
    else:
        said = said or ["No case names it."]
        evidence = raised.traceback if raised and example.matched is None else example.seen.stderr
        if evidence := evidence.replace(CONTROL_PASSED, "").strip():
            yield Verbatim(evidence[-4000:], f"Output on {example.column}")
    if said:
        # A symptom's cases get sections of their own.
        cases = [] if failure.is_symptom else [one.module.case for one in failure.known]
        yield Paragraph(" ".join(said), cases[0].url if cases else None)


def _likeliest(failure: Failure) -> list[Known]:
    """Of the known symptoms that it shows, those recorded on the same releases, if any are."""
    return [one for one in failure.known if agrees(one, failure.columns)] or failure.known


def _known(failure: Failure) -> Iterator[str]:
    known = _likeliest(failure)
    names = " and ".join(code(one.name) for one in known)
    if known and agrees(known[0], failure.columns):
        yield f"It is known as {names}."
    elif known:
        yield f"It looks like {names}, but is on other releases, so the cause may be another."


def _aside(survey: Survey, aside: Aside) -> str:
    known = f", known as {code(aside.known.name)}" if aside.known else ""
    return f"On {where(survey, aside.columns)}: {code(aside.line)}{known}"


def _blame(blame: Blame) -> str:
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


def _remedies(inquiry: Inquiry, survey: Survey) -> Iterator[Part]:
    check, remedies = inquiry.subject.check, inquiry.remedies
    if check and check.mode == "optimizer":
        shown = [outcome for symptom in survey.symptoms for outcome in symptom.outcomes]
        if columns := [o.column for o in shown if control_passed(o.seen) and o.matched is None]:
            yield Heading("Remedies")
            yield Paragraph(
                f"On {where(survey, columns)} it loads and runs with "
                "`graph_optimization_level = ORT_DISABLE_ALL`."
            )
    if remedies:
        yield Heading(f"Remedies on {remedies.column}")
        yield Paragraph(
            f"{len(remedies.worked) or 'None'} of the {remedies.tried} tried gave a quantized "
            f"model with a relative error within {remedies.limit:.2g}."
        )
        if remedies.worked:
            rows = [[f"{remedy.error:.2g}", code(remedy.change)] for remedy in remedies.worked]
            yield Table(["Error", "Change"], rows)
