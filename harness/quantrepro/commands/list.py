"""`quantrepro list`."""

from functools import partial
from itertools import groupby
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands import browsing, options
from quantrepro.commands.case_filter import NO_FACTS, Operators, case_filter, lacks_facts
from quantrepro.commands.model_likeness import ModelFile, Shown, is_close, place, users_model
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column, is_release
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.reports import answers, backlog, releases
from quantrepro.reports.contents import Report, Row, Section
from quantrepro.reports.releases import Gravity

_GROUPS: dict[backlog.Group, str] = {
    "met by default": "Bugs that real models meet with ORT's defaults",
    "met with options": "Bugs that real models meet with common options",
    "silent": "Silent bugs, which give a wrong result and no error",
    "loud": "Bugs with an error, a warning, a crash or a hang",
    "limit": "Limits of the design or of the hardware, which do harm but are no bugs",
    "no bug": "No bug, but a misuse, a documented limit or a change",
}


def command(
    *,
    ort: Annotated[str | None, Parameter(help="List only what is alive on this release.")] = None,
    on: options.On = CPU.name,
    operator: Operators = (),
    model: ModelFile = None,
    flags: ModelOptions = ModelOptions(),  # noqa: B008 (it is frozen)
    cases: options.Cases = None,
) -> int:
    tell = partial(_listing, operator, model, flags, cases)
    return browsing.on_each_runtime(on, cases, [] if ort is None else [ort], tell)


def _listing(
    operator: Operators,
    model: ModelFile,
    flags: ModelOptions,
    cases: options.Cases,
    report: Report,
    asked: list[Column],
) -> Text:
    release, wanted = next(iter(asked), None), case_filter(flags, operator, report)
    alive = [s for s in report.sections if not release or releases.showing(s, release)]
    in_order = sorted(report.sections, key=backlog.by_reach)
    reachable = [section for section in in_order if wanted.keeps(section, *asked)]
    listed = [s for s in reachable if not release or releases.showing(s, release)]
    shown = {section.name: _shown(section, release) for section in listed}
    yours = users_model(model, flags, report, [each for some in shown.values() for each in some])
    likeness = {name: yours.likeness(some) if yours else None for name, some in shown.items()}
    gravity = {s.name: releases.gravity(s, s.bugs, release) for s in listed if release}
    last = {s.name for s in listed if (wanted or yours) and lacks_facts(s, *asked)}
    last -= {name for name in last if likeness[name]}
    groups = {s.name: backlog.group_of(s, release) for s in listed if release}
    listed.sort(key=lambda s: (backlog.by_reach(s), gravity.get(s.name, 0)))
    listed.sort(key=lambda s: (s.name in last, place(likeness[s.name])))

    def group_of(section: Section) -> str:
        if found := likeness[section.name]:
            return "Like your model" if is_close(found) else "Partly like your model"
        if section.name in last:
            return NO_FACTS
        return _GROUPS[groups[section.name]] if release else "The rest" if yours else ""

    text = _count_alive(report, release, listed) if release else _count_all(listed, report.latest)
    text += wanted.preface(len(alive) - len(listed))
    if yours:
        text += yours.preface(likeness.values(), asked, cases)
    for title, group in groupby(listed, group_of):
        sections = list(group)
        text += browsing.group_heading(title, len(sections)) if title else Text()
        for section in sections:
            headlines = releases.headlines(section, section.bugs, release) if release else []
            alike = yours.lines(likeness[section.name]) if yours else None
            text.append(browsing.heading(section, gravity.get(section.name), headlines, alike))
            text.append(
                _showing(section, report, release) if release else _summary(section, report)
            )
    if release and (hidden := [s for s in reachable if _in_doubt(s, release)]):
        text += Text("\nBlocked, unexplained or not run there, so not known to be absent:\n")
        text += Text().join(browsing.line(section.name) for section in hidden)
    text.rstrip()
    return text


def _shown(section: Section, release: Column | None) -> list[Shown]:
    """Without a release, each scenario counts on the last release on which it shows."""
    if release:
        return [(section, row, release) for row in releases.showing(section, release)]
    spans = [(row, [*filter(is_release, row.reproduced_on())]) for row in section.bugs]
    return [(section, row, end) for row, span in spans for end in span[-1:]]


def _count_all(listed: list[Section], latest: Column) -> Text:
    alive = sum(bool(section.alive_on(latest)) for section in listed)
    text = Text(f"{len(listed)} cases, as recorded. {alive} alive on {latest}.\n")
    if others := sum(not section.lead.is_bug for section in listed):
        text += Text(f"{others} of the cases are no bug, but a misuse, a limit or a change.\n")
    return text.append(f"On {latest}: {_count_causes(listed, latest)}\n" if alive else "")


def _summary(section: Section, report: Report) -> Text:
    assert section.module
    latest = f"on {report.latest}: {answers.on_latest(section, report.latest)}"
    shows = f"{section.lead.name} shows on: {answers.shows_on(section.lead, report.releases)}"
    return (
        browsing.line(latest, "red" if section.alive_on(report.latest) else "")
        + browsing.line(shows)
        + browsing.line(f"scenarios: {', '.join(section.module.case.scenarios)}", "dim")
    )


def _count_alive(report: Report, release: Column, alive: list[Section]) -> Text:
    cases = f"{len(alive)} of {len(report.sections)} cases alive on {release}, as recorded."
    return Text(f"{cases} {_count_causes(alive, release)}\n")


def _count_causes(sections: list[Section], release: Column) -> str:
    """Bugs are counted by root cause, since several cases can show one."""
    causes = list(backlog.root_causes(sections, release).values())
    silent, loud, limits, others = map(causes.count, Gravity)
    apart = f" Limits: {limits}." if limits else ""
    return f"Bugs: {silent + loud}, of which {silent} silent.{apart} No bug: {others}."


def _showing(section: Section, report: Report, release: Column) -> Text:
    def describe(row: Row) -> str:
        verdict = browsing.with_conditions(releases.worded(section, row, release), row)
        verdict = "; ".join(filter(None, [verdict, answers.respite(row, release)]))
        if row.outcome(report.latest) == Verdict.REPRODUCED:
            return f"{verdict}; {'not fixed' if row.is_bug else 'no bug'}"
        return f"{verdict}; first fixed: {answers.first_fixed(row, report.releases)}"

    rows = releases.showing(section, release)
    cures = browsing.workaround_lines(section, rows, release)
    same = [f"It shows the bug of {name}." for name in backlog.causes_elsewhere(section, release)]
    return Text().join(map(browsing.line, same)) + browsing.scenario_lines(rows, describe) + cures


def _in_doubt(section: Section, release: Column) -> bool:
    rows = [row for row in section.bugs if not (row.scenario and row.scenario.stacks)]
    settled = (Verdict.CLEAN, Verdict.UNSUPPORTED)
    unsettled = any(releases.expected(section, row, release) not in settled for row in rows)
    return unsettled and not releases.showing(section, release)
