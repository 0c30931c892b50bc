"""What the answer says of known cases: their cause, their recorded spans and their workarounds."""

from collections.abc import Collection, Iterator, Sequence

from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column, spans
from quantrepro.reports.answers import first_fixed, held, shows_on
from quantrepro.reports.contents import Row, recorded_section
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Table, code
from quantrepro.stacks.declared import releases
from quantrepro.triage.known import Known
from quantrepro.triage.logs import Likeness, Match

_CONFIRM = "One symptom can have several causes: to be sure, triage the reporter's script or model."


def log_answer(matches: Sequence[Match], reported: Column | None) -> Iterator[Part]:
    """`matches` are in order, the surest first."""
    if not matches or matches[0].likeness == Likeness.ELSEWHERE:
        yield Heading("Not known")
        near = "".join(
            f" The message is that of {code(m.known.name)}, but the class or the function is not: "
            f"that one is {code(str(m.known.symptom))}."
            for m in matches
        )
        yield Paragraph(f"No case names a symptom in this log.{near}")
        yield Paragraph("Triage the reporter's script or model to see which releases it affects.")
        return
    surest = matches[0].likeness
    names = ", ".join(dict.fromkeys(code(match.known.module.name) for match in matches))
    yield Heading(f"{'Known' if surest == Likeness.SYMPTOM else 'Possibly known'}: {names}")
    yield Bullets([_likeness(match) for match in matches])
    yield Paragraph(f"Nothing was run: the spans below are the cases' own. {_CONFIRM}")
    yield from known_cases([match.known for match in matches], reported)


def known_cases(known: Sequence[Known], reported: Column | None) -> Iterator[Part]:
    for module in dict.fromkeys(one.module for one in known):
        own = [one for one in dict.fromkeys(known) if one.module is module]
        yield Heading(f"Case {code(module.name)}")
        if any(one.scenarios for one in own):
            yield Paragraph(module.title, module.case.url)
            yield from map(Paragraph, filter(None, module.cause.split("\n\n")))
            yield from _scenarios(module, own, reported)
        for one in own:
            if not one.scenarios:
                yield _met_on_the_way(one)


def recorded_on(known: Known) -> set[Column]:
    """Where any of its case's scenarios showed it, as its symptom or as what blocked it."""
    histories = known.module.history.scenarios.values()
    return {
        c for entries in histories for c, entry in entries.items() if entry.symptom == known.name
    }


def agrees(known: Known, columns: Collection[Column]) -> bool:
    """Whether it was recorded on any of these, or has no record to contradict them."""
    recorded = recorded_on(known)
    return not recorded or not recorded.isdisjoint(columns)


def _likeness(match: Match) -> str:
    symptom = f"{code(match.known.name)}, {code(str(match.known.symptom), 300)}"
    if match.likeness == Likeness.SYMPTOM:
        return f"It shows {symptom}."
    if match.likeness == Likeness.MESSAGE:
        return f"It has the message of {symptom}, but not the traceback that would confirm it."
    return f"It has only a part of the message of {symptom}."


def _scenarios(
    module: CaseModule, known: Sequence[Known], reported: Column | None
) -> Iterator[Part]:
    section = recorded_section(module)
    names = {scenario.name for one in known for scenario in one.scenarios}
    rows = [row for row in section.bugs if row.name in names and row.reproduced_on()]
    if rows:
        heading = ["Scenario", "Recorded on", "Fixed in", *([f"On {reported}"] if reported else [])]
        yield Table(heading, [_cells(row, reported) for row in rows])
    workarounds = [
        f"{row.description} ({code(row.name)}: {held(section, row, releases())})"
        for row in section.workarounds
        if row.cures in names
    ]
    if workarounds:
        yield Paragraph("Workarounds, as measured on the case's own models:")
        yield Bullets(workarounds)


def _cells(row: Row, reported: Column | None) -> list[str]:
    cells = [code(row.name), shows_on(row, releases()), first_fixed(row, releases())]
    return [*cells, row.outcome(reported)] if reported else cells


def _met_on_the_way(known: Known) -> Paragraph:
    """Return a note in place of the case's story, which is about another bug."""
    where = spans(dict.fromkeys(recorded_on(known), ""), releases())
    recorded = f", on {', '.join(span for _, span in where)}" if where else ""
    return Paragraph(
        f"This case meets {code(known.name)} on the way to another bug{recorded}. It has no "
        "scenario or workaround for it.",
        known.module.case.url,
    )
