"""`quantrepro run`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace
from rich.text import Text

from quantrepro.commands import options, plan_display
from quantrepro.commands.display import say, warn
from quantrepro.core.errors import BadInput
from quantrepro.core.text import one_line
from quantrepro.core.writer import Writer
from quantrepro.guest.runtimes import CPU
from quantrepro.reports import summary
from quantrepro.reports.contents import measured
from quantrepro.reports.document import Heading, Paragraph, terminal
from quantrepro.reports.gate import gate_parts, junit_test
from quantrepro.reports.junit import JUNIT, JUNIT_FILE, add_to_step_summary, junit
from quantrepro.reports.writing import claim_pages, write_pages
from quantrepro.trials import plan
from quantrepro.trials.result import RESULT_LINES, Result, exit_status

_MOST_LINES = 10
"""A sweep of more cases has its plain lines only in the report, where they bury no failure."""


def command(
    *targets: options.Target,
    ort: options.Ort = "edges",
    brief: Annotated[
        bool,
        Parameter(
            help="Only the few trials that show each bug, its fix and a workaround.",
            show_default=False,
        ),
    ] = False,
    chosen: plan_display.Choice = plan_display.Choice(),  # noqa: B008 (it is frozen)
    shard: Annotated[str | None, Parameter(help="I/N: the Ith of N parts, split by stack.")] = None,
    json: options.JsonFile = None,
    out: options.Out = options.DEFAULT_OUT,
) -> int:
    began = monotonic()
    selection = chosen.select(targets)
    whole = plan_display.planned(selection, ort, chosen.on, briefly=brief)
    candidates = list(dict.fromkeys(trial.base for trial in whole if trial.base.is_candidate))
    trials, part = plan.shard(whole, *_parse_shard(shard or "1/1"))
    writer, files = Writer(notify=warn), {out / "results.jsonl": "--out"}
    if json and json.resolve() != (out / "results.jsonl").resolve():
        files[json] = "--json"
    claim_pages(writer, out)
    writer.claim([out / JUNIT_FILE] if candidates else [], JUNIT, "--out")
    for path, option in files.items():
        writer.claim([path], RESULT_LINES, option)
    with ExitStack() as stack:
        appends = [stack.enter_context(writer.appending(path, RESULT_LINES)) for path in files]

        def keep(result: Result) -> Result:
            result = replace(result, shard=part)
            for append in appends:
                append(result.line())
            return result

        done, interrupted = plan_display.perform(trials, chosen, keep)
    results = list(done.values())
    report = measured(selection.cases, results)
    written = write_pages(out, report, writer)
    plan_display.show_picture(results)
    wrong = [result for result in results if result.is_wrong]
    plan_display.show_accounts(wrong)
    plan_display.show_remarks(results)
    counted = plan_display.tally(results)
    say(f"\n{counted} {_standing(wrong, results)}, in {monotonic() - began:.1f} s.")
    if candidates:
        parts = [part for each in candidates for part in gate_parts(selection.cases, each, results)]
        parts += [Paragraph("It was interrupted, so that is not its whole answer.")] * interrupted
        say(Text("\n") + terminal(parts))
        tests = junit("known bugs", [junit_test(result) for result in results])
        written += writer.write({out / JUNIT_FILE: tests}, JUNIT)
        add_to_step_summary([Heading("quantrepro: known bugs", 2), *parts])
    elif brief or len(report.sections) <= _MOST_LINES:
        for line in (line for each in report.on_each_runtime for line in summary.lines(each)):
            on = f" on {line.section.runtime}" * (line.section.runtime != CPU.name)
            say(Text.assemble("\n", (one_line(line.section.name), "bold"), f"{on}: {line.text}"))
    if brief:
        say("\nOnly those releases were run. `quantrepro list` has all that are on record.", "dim")
    say(f"\nReport: {', '.join(map(str, written))}")
    if interrupted:
        return 130
    return exit_status(results) or (2 if selection.broken else 0)


def _standing(wrong: Sequence[Result], results: Sequence[Result]) -> str:
    if not any(result.started for result in results):
        return "No trial ran"
    unrun = sum(not result.started for result in wrong)
    counts = {"did not run": unrun, "not as recorded": len(wrong) - unrun}
    counts["repaired"] = sum(result.status == "repaired" for result in results)
    said = " and ".join(f"{count} {words}" for words, count in counts.items() if count)
    return said or "All as recorded"


def _parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= 256):
        raise BadInput(f"--shard takes I/N with 1 <= I <= N <= 256, such as 1/4, not {text!r}.")
    return int(found[1]), int(found[2])
