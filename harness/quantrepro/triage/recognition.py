"""What the answer says of known cases: their cause, their recorded spans and their workarounds."""

from collections.abc import Iterator, Sequence

from quantrepro.cases.code import shown_code
from quantrepro.cases.module import CaseModule
from quantrepro.core.columns import Column
from quantrepro.known.advice import (
    cause_of,
    distinct_causes,
    on_in_words,
    what_to_do,
    where_it_shows,
)
from quantrepro.known.symptoms import Known
from quantrepro.reports.answers import first_fixed, held, shows_on
from quantrepro.reports.contents import Row, recorded_section
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, Table, Verbatim, code
from quantrepro.stacks.runtimes import releases_of


def telling_apart(known: Sequence[Known], reported: Column | None) -> Iterator[Part]:
    """Where several cases fit, say for each when it is the one, and what to do then."""
    if (causes := distinct_causes(known))[1:]:
        yield Heading("The causes, and how to tell them apart")
        yield Bullets([_cause(one, reported) for one in causes])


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


def _cause(known: Known, reported: Column | None) -> str:
    step, when = what_to_do(known, reported), known.symptom.when
    said = [f"If {when}:" if when else "", cause_of(known), f"{where_it_shows(known)}."]
    return " ".join(filter(None, [*said, step and step.sentence, f"({code(known.module.name)})"]))


def _scenarios(
    module: CaseModule, known: Sequence[Known], reported: Column | None
) -> Iterator[Part]:
    section, releases = recorded_section(module), releases_of(module.runtime)
    names = {scenario.name for one in known for scenario in one.scenarios}
    rows = [row for row in section.bugs if row.name in names and row.reproduced_on()]
    if rows:
        heading = ["Scenario", "Recorded on", "Fixed in", *([f"On {reported}"] if reported else [])]
        yield Table(heading, [_cells(row, reported, releases) for row in rows])
    workarounds = [
        f"{row.description} ({code(row.name)}: {held(section, row, releases)})"
        for row in section.workarounds
        if row.cures in names
    ]
    if workarounds:
        yield Paragraph("Workarounds, as measured on the case's own models:")
        yield Bullets(workarounds)
    for row in section.workarounds:
        if row.cures in names and row.scenario and row.scenario.code:
            yield Verbatim(shown_code(row.scenario), f"The code of {row.name}", "python")


def _cells(row: Row, reported: Column | None, releases: Sequence[Column]) -> list[str]:
    cells = [code(row.name), shows_on(row, releases), first_fixed(row, releases)]
    return [*cells, row.outcome(reported)] if reported else cells


def _met_on_the_way(known: Known) -> Paragraph:
    """Return a note in place of the case's story, which is about another bug."""
    recorded = f", on {on_in_words(known.shown_on, known.module.runtime)}" if known.shown_on else ""
    return Paragraph(
        f"This case meets {code(known.name)} on the way to another bug{recorded}. It has no "
        "scenario or workaround for it.",
        known.module.case.url,
    )
