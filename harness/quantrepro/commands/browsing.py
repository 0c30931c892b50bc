"""What `list` and `diff` share: the histories, and a case's lines in the terminal."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.text import Text

from quantrepro.cases.catalog import select
from quantrepro.cases.code import shown_code
from quantrepro.commands.display import complain, say
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.core.text import one_line, plain
from quantrepro.guest.runtimes import CPU
from quantrepro.reports import answers, backlog, releases
from quantrepro.reports.contents import Report, Row, Section, recorded
from quantrepro.reports.releases import Gravity
from quantrepro.stacks.runtimes import PROVIDER, family_of, parse_runtimes, title_of
from quantrepro.stacks.spec import NoSuchRelease, parse_release


def on_each_runtime(
    on: str, cases: Path | None, typed: Sequence[str], tell: Callable[[Report, list[Column]], Text]
) -> int:
    """Print what `tell` makes of each runtime's histories, for the `typed` releases of that one.

    Return the exit status, which is 2 if a case does not load.
    """
    asked, refusals = {}, []
    for name in (runtimes := parse_runtimes(on)):
        if family_of(name) == PROVIDER:
            raise BadInput(f"{name} has no history. `quantrepro run --on {name}` measures it.")
        try:
            asked[name] = [parse_release(release, name) for release in typed]
        except NoSuchRelease as refusal:
            refusals.append(refusal)
    if not asked:
        raise refusals[0]
    selection = select([], cases)
    complain([*selection.broken, *selection.remarks, *map(str, refusals)])
    for name, own in asked.items():
        report = recorded(selection.cases, name)
        if runtimes != [CPU.name]:
            say(f"\nOn {name}, which is {title_of(name)}", "bold underline")
        is_empty = not report.sections and name != CPU.name
        say(
            f"Nothing is recorded. Run `quantrepro record --on {name}`."
            if is_empty
            else tell(report, own)
        )
    return 2 if selection.broken else 0


def group_heading(title: str, count: int) -> Text:
    return Text.assemble("\n", (f"{title}: {count or 'none'}", "bold underline"), "\n")


def heading(
    section: Section, gravity: Gravity | None, headlines: Sequence[str], likeness: Text | None
) -> Text:
    """`headlines` say what shows on the release in question. Without any, the title does."""
    first, *others = headlines or [section.title]
    title = one_line(first) + " (No bug.)" * (not section.lead.is_bug)
    title += f" (A limit of the {section.limit}.)" if section.limit else ""
    title += " (Silent.)" * (gravity == Gravity.SILENT)
    text = Text.assemble("\n", (one_line(section.name), "bold"), f"  {title}\n")
    text += likeness or Text()
    text += line(reach, "yellow") if (reach := backlog.reach_in_words(section)) else Text()
    text += Text().join(line(f"Also: {each}") for each in others)
    if section.title not in (first, *others):
        text += line(f"Found beside: {section.title}", "dim")
    return text


def line(text: str, style: str = "") -> Text:
    return Text.assemble("  ", (one_line(text, 400), style), "\n")


def scenario_lines(rows: list[Row], describe: Callable[[Row], str]) -> Text:
    """Scenarios of which the same is said share a line."""
    alike: dict[str, list[str]] = {}
    for row in rows:
        alike.setdefault(describe(row), []).append(row.name)
    return Text().join(line(f"{', '.join(names)}: {said}") for said, names in alike.items())


def with_conditions(said: str, row: Row) -> str:
    return ", ".join([said, *answers.conditions(row)])


def workaround_lines(section: Section, bugs: list[Row], release: Column) -> Text:
    text = Text()
    for row in releases.workarounds(section, bugs, release):
        tried = "" if any(bug.name == row.cures for bug in bugs) else f" (tried on {row.cures})"
        text += line(f"{row.name}{tried}: {row.description}".removesuffix(": "), "green")
        code = plain(shown_code(row.scenario)).splitlines() if row.scenario else []
        text.append("".join(f"      {each}\n" for each in code if each), "dim")
    if uncured := [bug.name for bug in bugs if not releases.workarounds(section, [bug], release)]:
        which = f" for {', '.join(uncured)}" if text else ""
        text += line(f"No workaround is recorded to hold on {release}{which}.", "dim")
    return text
