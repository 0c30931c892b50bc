"""What `tune` says: its progress, its result, and the table of what it tried."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from quantrepro.core.text import counted, listed
from quantrepro.judge.figures import FROM_THE_CHECK, KL_WITH_CACHE
from quantrepro.reports.document import Bullets, Paragraph, Part, Table, code
from quantrepro.reports.quality_words import (
    SHORT_NAMES,
    figure_text,
    leading_figures,
    memory_in_words,
    quality_in_full,
    time_in_words,
)
from quantrepro.reports.runtime_words import left_to_the_cpu, stand_in
from quantrepro.search import words
from quantrepro.search.attempts import Attempt
from quantrepro.tune.frontier import frontier, quality_figure
from quantrepro.tune.tuning import Tuning


def news(found: Tuning) -> str:
    """Return a line on the last try, or on the targets if there has been none."""
    assert found.search
    if found.search.attempts:
        return words.news(found.search)
    return f"Seeking the smallest file that meets {_targets(found)}."


def answer(found: Tuning, written: Sequence[Path]) -> Iterator[Part]:
    """`written` are the files, the model first if there is one."""
    yield Paragraph(
        " ".join(filter(None, _won(found, written[0]) if found.winner else _lost(found)))
    )
    if found.search and found.search.nearest:
        yield _table(found, found.search.attempts)
    if notes := list(filter(None, _notes(found))):
        yield Bullets(notes)
    if written:
        yield Paragraph(f"Wrote {listed([code(str(path), None) for path in written])}.")


def _won(found: Tuning, file: Path) -> Iterator[str]:
    winner = found.winner
    assert winner
    assert winner.quality
    yield f"{code(str(file), None)} meets {_targets(found)}, and no fault was found in it."
    megabytes = winner.size * found.request.model.size / 1e6
    timing, cost = winner.outcome.seen.timing, f"It has {winner.size:.3f} of the float model's size"
    cost += f" ({megabytes:,.{0 if megabytes > 100 else 1}f} MB)" if megabytes > 1 else ""
    if timing and timing.is_slower:
        yield f"{cost}, but is slower: it takes {timing.ratio:.2g} times as long."
        yield time_in_words(timing)
    elif timing and timing.high < 1:
        yield f"{cost}, and takes {timing.ratio:.2g} of its time."
    else:
        yield f"{cost}."
    yield quality_in_full(winner.quality, _data(found))
    if any(stack.runs_on for stack in found.request.stacks):
        yield f"It works on {listed([stack.in_words for stack in found.request.stacks], most=9)}."


def _lost(found: Tuning) -> Iterator[str]:
    assert found.search
    attempts, nearest = found.search.attempts, found.search.nearest
    yield f"Nothing that was tried meets {_targets(found)}, so no model was written."
    if not nearest:
        yield (
            f"No recipe gave a model that runs: {words.why_it_failed(attempts[-1])}."
            if attempts
            else ""
        )
        return
    yield f"The nearest is {words.in_brief(nearest)}."
    accurate = min((a for a in attempts if a.is_accurate), key=lambda a: a.size, default=nearest)
    small = [a for a in attempts if a.quality and all(t.is_of_quality for t in a.missed)]
    if accurate is not nearest:
        yield f"The smallest that is accurate enough is {words.in_brief(accurate)}."
    if (best := min(small, key=lambda each: each.strain, default=nearest)) not in (
        nearest,
        accurate,
    ):
        yield f"The most accurate within the other targets is {words.in_brief(best)}."


def _targets(found: Tuning) -> str:
    defaults = listed([f"`{t}`" for t in found.targets if t.is_default] or [""])
    said = [f"{defaults} (the default for such outputs)"] * bool(defaults)
    said += [f"`{target}`" for target in found.targets if not target.is_default]
    check = found.request.check
    return listed([*said, *([f"your check {code(str(check))}"] if check else [])])


def _data(found: Tuning) -> str:
    data = found.request.data
    if data.generated:
        return " of generated data"
    return " that the search did not see" if data.unseen else ""


def _table(found: Tuning, attempts: Sequence[Attempt]) -> Table:
    measured = sorted((each for each in attempts if each.quality), key=lambda each: each.size)
    qualities = [each.quality for each in measured if each.quality]
    leading = [name for quality in qualities for name in leading_figures(quality)[:2]]
    names = list(dict.fromkeys([quality_figure(found), *leading]))[:2]
    names += [KL_WITH_CACHE] * any(KL_WITH_CACHE in quality.figures for quality in qualities)
    best, rows = frontier(measured), []
    for each in measured:
        figures = [figure_text(n, each.figures[n]) if n in each.figures else "" for n in names]
        number = f"{attempts.index(each) + 1}{'*' * (each in best)}"
        time = f"{each.time:.2f}" if each.time < 1e6 else ""
        rows.append(
            [number, *figures, f"{each.size:.3f}", time, _standing(found, each), words.title(each)]
        )
    heading = ["Try", *(SHORT_NAMES[name] for name in names), "size", "time", "Targets", "Recipe"]
    return Table(heading, rows)


def _standing(found: Tuning, attempt: Attempt) -> str:
    if attempt is found.winner:
        return "saved"
    return "rejected" if attempt.rejection else "met" if attempt.passes else "missed"


def _runtime_notes(found: Tuning) -> Iterator[str]:
    assert found.winner
    if any(stack.runs_on for stack in found.request.stacks):
        yield f"The figures are from {found.winner.outcome.stack.runtime}."
    for outcome in found.judged:
        yield left_to_the_cpu(outcome)
        if unreal := stand_in(outcome):
            yield f"{outcome.stack.runtime} ran {unreal}, and was judged on a few batches."


def _notes(found: Tuning) -> Iterator[str]:
    assert found.search
    data, attempts = found.request.data, found.search.attempts
    if found.interrupted or found.out_of_time:
        why = "It was interrupted" if found.interrupted else "The time ran out"
        yield f"{why} after {len(attempts)} {'try' if len(attempts) == 1 else 'tries'}."
    if any(each.quality for each in attempts):
        yield (
            "A * marks the frontier: no other try is as good in quality, size and time at once. "
            "A try that was not saved or rejected has figures from a few batches, and a rough time."
        )
    for number, each in enumerate(attempts, 1):
        if each.rejection:
            yield f"Try {number} was rejected: {each.rejection.rstrip('.')}."
        elif not (each.quality or each.outcome.seen.unsupported):
            yield f"Try {number} gave no model that runs: {words.why_it_failed(each)}."
    if data.generated:
        yield "The data was generated, so the figures say little of your task. Give --data."
    elif not data.unseen:
        yield (
            f"With {counted(data.confirming.count, 'sample')}, none were kept from the search, so "
            "the figures may flatter. Give more, or give --eval-data."
        )
    elif found.winner and found.confirmed[1:]:
        yield f"The unseen data was used {len(found.confirmed)} times, which flatters a little."
    yield from data.notes
    if found.winner:
        yield memory_in_words(found.peaks[found.winner])
        checked = {k: v for k, v in found.winner.figures.items() if k.startswith(FROM_THE_CHECK)}
        yield ", ".join(f"{code(name, 60)} {value:.4g}" for name, value in checked.items())
        yield from _runtime_notes(found)
        if unjudged := found.judged[0].not_judged:
            yield f"{counted(len(unjudged), 'node')} not judged, since {unjudged[0].reason}."
