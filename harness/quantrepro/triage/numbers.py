"""The parts of a model's answer that are about its numbers: figures, causes and remedies."""

import math
from collections.abc import Iterator, Mapping, Sequence

from quantrepro.core.columns import Column
from quantrepro.core.text import counted, listed, lowered
from quantrepro.judge.figures import (
    DIFFERENCE,
    HIGH_TIME_RATIO,
    LOW_TIME_RATIO,
    QUANTIZED_SHARE,
    RELATIVE_ERROR,
    SIZE_RATIO,
    TIME_RATIO,
)
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import Unjudged
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Table, Verbatim, code
from quantrepro.reports.quality_words import (
    SHORT_NAMES,
    bulk_in_words,
    figure_text,
    leading_figures,
    memory_in_words,
    quality_in_full,
)
from quantrepro.triage.conclusions import against_itself
from quantrepro.triage.failures import Verdicts
from quantrepro.triage.flaw_words import explain
from quantrepro.triage.remedies import Cure, Remedies
from quantrepro.triage.result import Triage
from quantrepro.triage.trial import TriageTrial

_IN_THE_SPANS = (RELATIVE_ERROR, SIZE_RATIO)
_MOST_PASTED = 3
_LONGEST_PASTED = 1200
"""In characters. Longer code stands only in the evidence."""
CALIBRATE_ON_MORE = "Calibrate on more data, and on data like that which the model will meet."


def figure_range(trials: Sequence[TriageTrial], figure: str, digits: int = 2) -> str:
    values = sorted(t.seen.measured[figure] for t in trials if figure in t.seen.measured)
    return " to ".join(dict.fromkeys(f"{value:.{digits}g}" for value in values[:1] + values[-1:]))


def main_figures(trials: Sequence[TriageTrial]) -> str:
    return ", ".join(
        f"{name} {text}" for name in _IN_THE_SPANS if (text := figure_range(trials, name))
    )


def headlines(found: Triage) -> Iterator[str]:
    """What belongs in the summary, whatever the verdicts are."""
    verdicts = found.verdicts
    trials = list(verdicts.trials.values())
    others = [t for t in trials if DIFFERENCE in t.seen.measured and t.column != found.baseline]
    differing = [trial for trial in others if trial.seen.measured[DIFFERENCE] > 1e-6]
    span = verdicts.where([trial.column for trial in differing or others])
    if differing:
        yield (
            f"The outputs differ between releases: on {span} they are "
            f"{figure_range(differing, DIFFERENCE)} away from those of {found.baseline}."
        )
    elif others:
        yield f"On {span} the outputs are those of {found.baseline}."
    slow = [trial for trial in trials if trial.is_slower]
    if slow and verdicts.main_symptom:  # else the answer opens with it
        yield (
            f"On {verdicts.where([trial.column for trial in slow])} it is slower than the float "
            f"model: it takes {figure_range(slow, TIME_RATIO)} times as long."
        )
    if save := found.request.shipping.options.save:
        yield _saving(found, code(save.name))


def what_was_looked_at(verdicts: Verdicts) -> Iterator[str]:
    """Yield what was quantized, judged and measured, on the reported or the newest release."""
    measured = [t for t in verdicts.trials.values() if QUANTIZED_SHARE in t.seen.measured]
    judged = [t for t in verdicts.trials.values() if t.seen.diagnosis.judged]
    for trial in sorted(measured or judged, key=lambda t: t.column == verdicts.reported)[-1:]:
        said, diagnosis = [], trial.seen.diagnosis
        if measured:
            left = list(dict.fromkeys(each.operator for each in trial.seen.left_float))
            kept = f", and those of {listed(left)} stayed float" if left else ""
            said.append(f"{quantized_share(trial)} of the weights are quantized{kept}")
        if diagnosis.judged:
            count = counted(diagnosis.judged + len(diagnosis.not_judged), "quantized node")
            said.append(f"the judge compared {diagnosis.judged:,} of {count} with the float model")
        yield f"On {trial.column}, {'; '.join(said)}."
        yield from quality_of(trial)
        yield from about_the_size(trial)
        yield from filter(None, [memory_in_words(trial.seen.quantizer_bytes)])


def quantized_share(trial: TriageTrial) -> str:
    """Only all of the weights are 100%."""
    share = trial.seen.measured[QUANTIZED_SHARE]
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _not_judged(trial: TriageTrial) -> Iterator[str]:
    nodes: dict[str, list[str]] = {}
    for each in trial.seen.diagnosis.not_judged:
        if each.reason != Unjudged.ALONE:
            nodes.setdefault(each.reason, []).append(
                f"{code(each.node, width=None)} ({each.operator})"
            )
    return (f"Not judged, since {reason}: {listed(names)}." for reason, names in nodes.items())


def remarks_of(verdicts: Verdicts) -> dict[str, list[Column]]:
    """Return what a reader should know though it decides no verdict, each with its releases."""
    remarks: dict[str, list[Column]] = {}
    for trial in verdicts.trials.values():
        overruled = trial.flaws[:1] if trial.passed else []
        said = [f"It passes as you asked, though {explain(flaw)}" for flaw in overruled]
        for remark in dict.fromkeys([*said, *_not_judged(trial), *trial.seen.remarks]):
            remarks.setdefault(remark, []).append(trial.column)
    return remarks


def about_the_size(trial: TriageTrial) -> list[str]:
    bulk = trial.seen.bulk
    return [bulk_in_words(bulk, trial.figures[SIZE_RATIO])] if bulk else []


def quality_of(trial: TriageTrial) -> Iterator[str]:
    """Yield the figures of its task, unless the relative error is all that there is."""
    quality = trial.seen.quality
    if quality and set(leading_figures(quality)) - {RELATIVE_ERROR}:
        said = quality_in_full(quality)
        yield said if trial.passed else f"As it is, {lowered(said)}."


def figures_in_brief(trial: TriageTrial) -> Iterator[str]:
    """Yield a sentence with a trial's figures, but for those that other sentences give."""
    told = {RELATIVE_ERROR, DIFFERENCE, QUANTIZED_SHARE, LOW_TIME_RATIO, HIGH_TIME_RATIO}
    seen = trial.seen
    told |= set(seen.quality.figures if seen.quality else ())
    if seen.timing and not seen.timing.is_slower and seen.timing.high >= 1:
        told.add(TIME_RATIO)  # noise decides it
    figures = [f"{code(n, 60)} {value:.3g}" for n, value in trial.figures.items() if n not in told]
    if figures:
        memory = memory_in_words(seen.quantizer_bytes)
        yield f"Measured on {trial.column}: {', '.join(figures)}. {memory}".strip()


def fits_the_screen(cure: Cure) -> bool:
    return len(cure.python) <= _LONGEST_PASTED


def flaws_of(trial: TriageTrial) -> Iterator[Part]:
    """What the judge found besides what the symptom's own message says."""
    flaws = trial.flaws
    for number, flaw in enumerate(flaws[:4]):
        if number or not trial.judged_wrong:
            yield Paragraph(
                f"{'There is also' if number else 'The likely cause is'} this: {explain(flaw)}"
            )
    if flaws and flaws[0].cause == Cause.OUT_OF_RANGE:
        yield Paragraph(CALIBRATE_ON_MORE)


def figures_and_remarks(found: Triage) -> Iterator[Part]:
    verdicts = found.verdicts
    trials = list(verdicts.trials.values())
    alone = sum(DIFFERENCE in trial.seen.measured for trial in trials) == 1  # the baseline itself
    hidden = (
        *[DIFFERENCE] * alone,
        *_IN_THE_SPANS,
        QUANTIZED_SHARE,
        LOW_TIME_RATIO,
        HIGH_TIME_RATIO,
    )
    names = [
        n for n in dict.fromkeys(n for t in trials for n in t.seen.measured) if n not in hidden
    ]
    rows: dict[tuple[str, ...], list[Column]] = {}
    for trial in trials:
        if any(cells := tuple(_figure(trial.seen.measured, name) for name in names)):
            rows.setdefault(cells, []).append(trial.column)
    if rows:
        yield Heading(f"Figures{against_itself(found)}")
        heading = ["Releases", *(code(name, 60) for name in names)]
        yield Table(heading, [[verdicts.where(columns), *row] for row, columns in rows.items()])
    if remarks := remarks_of(verdicts):
        yield Heading("Remarks")
        yield Bullets([f"{verdicts.where(columns)}: {said}" for said, columns in remarks.items()])


def remedies_of(remedies: Remedies) -> Iterator[Part]:
    within = "that passes"
    if remedies.limit is not None:
        within = f"with a relative error within {remedies.limit:.2g}"
    yield Heading(f"Remedies on {remedies.column}")
    yield Paragraph(
        f"{len(remedies.worked) or 'None'} of the {remedies.tried} tried gave a "
        f"{remedies.aim or 'quantized'} model {within}."
    )
    if remedies.worked:
        leading = leading_figures(remedies.worked[0].quality)[:2] or [RELATIVE_ERROR]
        costs = {SIZE_RATIO: "size", TIME_RATIO: "time"}
        names = [*leading, *(name for name in costs if name in remedies.worked[0].figures)]
        rows = [
            [
                *(figure_text(name, cure.figures.get(name, math.nan)) for name in names),
                code(cure.in_brief, width=None),
            ]
            for cure in remedies.worked
        ]
        yield Table([*({**SHORT_NAMES, **costs}[name] for name in names), "Change"], rows)
        if saturating := [cure for cure in remedies.worked if cure.saturates]:
            yield Paragraph(
                f"In {len(saturating)} of them, sums of int8 products saturate on this CPU, which "
                "is another matter and adds to the error. `reduce_range=True` avoids that."
            )
    others = [cure for cure in remedies.worked if cure is not remedies.recommended]
    unshown = [cure for cure in remedies.worked if not (cure in others or fits_the_screen(cure))]
    for cure in [*unshown, *others[: _MOST_PASTED - 1]]:
        yield Paragraph(f"For {code(cure.in_brief, width=None)}:")
        yield Verbatim(cure.python.strip(), language="python")


def _figure(measured: Mapping[str, float], name: str) -> str:
    if name == TIME_RATIO and name in measured:
        low, high = measured[LOW_TIME_RATIO], measured[HIGH_TIME_RATIO]
        return f"{measured[name]:.3g} (half of the turns within {low:.3g} to {high:.3g})"
    return f"{measured[name]:.4g}" if name in measured else ""


def _saving(found: Triage, file: str) -> str:
    if not found.made:
        return f"No quantized model was made, so {file} was not written."
    model = f"The model that {found.made.column} quantized"
    if found.model_to_save:
        return f"{model} is in {file}."
    return f"{model} did not pass, so {file} was not written."
