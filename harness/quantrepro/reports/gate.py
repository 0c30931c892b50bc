"""What a candidate repairs and what it breaks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quantrepro.cases.module import CaseModule
from quantrepro.cases.reach import scenarios_showing
from quantrepro.core.text import counted, first_sentence, listed, one_line
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.reports.accounts import account
from quantrepro.reports.document import Bullets, Heading, Paragraph, Part, code
from quantrepro.reports.junit import JunitTest
from quantrepro.reports.local_paths import shareable
from quantrepro.stacks.candidates import release_behind, what_runs
from quantrepro.stacks.stack import Stack
from quantrepro.trials.result import Result, falls_short

_MOST_LISTED = 40


class Repair(NamedTuple):
    """A case with a scenario that the candidate repairs."""

    module: CaseModule
    repaired: list[Result]
    failing: list[str]
    """The scenarios that still fail or, if none does, other forms of the repaired ones."""
    untried: list[str]
    """The scenarios that show the bug on the release, and have no answer here."""

    @property
    def is_whole(self) -> bool:
        return not (self.failing or self.untried)


def repairs(cases: Sequence[CaseModule], stack: Stack, results: Sequence[Result]) -> list[Repair]:
    """A bug is gone only if every scenario that showed it is repaired, and none fails anew."""
    found = []
    for module in (each.on(stack.runtime) for each in cases):
        own = [r for r in results if r.case == module.name and r.column == stack.column]
        showed = scenarios_showing(module, release_behind(stack))
        repaired = [r for r in own if r.status == "repaired" and r.scenario in showed]
        failing = [r.scenario for r in own if _fails(r)]
        failing += [] if failing else [form for result in repaired for form in result.remains][:2]
        answered = {*failing, *(r.scenario for r in repaired)}
        untried = [n for n in showed if n not in answered and not module.scenario(n).stacks]
        found += [Repair(module, repaired, failing, untried)] if repaired else []
    return found


def _fails(result: Result) -> bool:
    return result.status == "differs" or result.verdict == Verdict.REPRODUCED


def gate_parts(
    cases: Sequence[CaseModule], stack: Stack, results: Sequence[Result]
) -> Iterator[Part]:
    own = [r for r in results if (r.runtime, r.column) == (stack.runtime, stack.column)]
    found, broken = repairs(cases, stack, own), [r for r in own if r.status == "differs"]
    whole, partial = ([r for r in found if r.is_whole == wanted] for wanted in (True, False))
    yield Paragraph(
        f"{shareable(what_runs(stack))} It is held to the history of {release_behind(stack)}."
    )
    groups = {
        "It breaks": [_broken(result) for result in broken],
        "It repairs": [_gone(repair) for repair in whole],
        "It repairs only in part": [_in_part(repair) for repair in partial],
    }
    for title, items in groups.items():
        if items:
            more = [f"… and {len(items) - _MOST_LISTED} more."] if items[_MOST_LISTED:] else []
            yield from (Heading(title), Bullets([*items[:_MOST_LISTED], *more]))
    tally = f"repairs {counted(len(whole), 'case')}"
    tally += f", and {len(partial)} more in part" if partial else ""
    if broken:
        said = (
            f"The gate fails: the candidate breaks {counted(len(broken), 'scenario')}, and {tally}"
        )
    elif falls_short(own):
        said = f"The gate has no answer, since some trials gave none. The candidate {tally}"
    else:
        said = f"The gate passes: the candidate breaks nothing that was run, and {tally}"
    yield Paragraph(f"{said}.", bold=True)


def _broken(result: Result) -> str:
    was = f"`{result.expected}`" if result.expected else "not recorded"
    name, detail = (
        code(f"{result.case}::{result.scenario}"),
        one_line(shareable(result.detail), 160),
    )
    return f"{name} was {was}, and is `{result.verdict}`{f': {code(detail)}' if detail else '.'}"


def _gone(repair: Repair) -> str:
    refusal = next((r.detail for r in repair.repaired if r.verdict != Verdict.CLEAN), "")
    instead = f" In its place, {code(refusal)}" if refusal else ""
    return f"{code(repair.module.name)} is gone: {first_sentence(repair.module.title)}{instead}"


def _in_part(repair: Repair) -> str:
    names = listed([code(result.scenario) for result in repair.repaired])
    said = [f"{code(repair.module.name)} is repaired in {names}."]
    if repair.failing:
        said.append(f"It still fails in {listed([*map(code, repair.failing)])}.")
    if repair.untried:
        said.append(f"It was not tried in {listed([*map(code, repair.untried)])}.")
    return " ".join(said)


def junit_test(result: Result) -> JunitTest:
    where = result.column if result.runtime == CPU.name else result.stack
    test = JunitTest(result.case, f"{result.scenario}[{where}]", result.seconds)
    message = f"expected {result.expected}, observed {result.verdict}"
    match result.status:
        case "differs":
            return test._replace(outcome="failure", message=message, text=account(result))
        case "no answer":
            return test._replace(outcome="error", message=result.detail, text=account(result))
        case "skipped":
            return test._replace(outcome="skipped", message=result.detail)
    return test._replace(text=f"{result.status}: {message}")
