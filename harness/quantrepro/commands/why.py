"""`quantrepro why`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from quantrepro.cases.catalog import select
from quantrepro.cases.causes import Cause, Change, Where
from quantrepro.cases.module import history_path
from quantrepro.commands import options
from quantrepro.commands.display import progress_bars, say, warn
from quantrepro.core.authorship import JsonLines, SignedText, kept_in_full
from quantrepro.core.errors import BadInput
from quantrepro.core.text import counted
from quantrepro.core.writer import Writer
from quantrepro.engine.engine import Engine
from quantrepro.guest.runtimes import CPU
from quantrepro.reports.causes import cause_in_words
from quantrepro.reports.document import Heading, Paragraph, Part, Verbatim, code, terminal
from quantrepro.stacks.candidates import what_runs
from quantrepro.stacks.wheels import require_wheels
from quantrepro.trials.recording import record_causes
from quantrepro.why.answering import answers_to
from quantrepro.why.explaining import Answer, Explanation
from quantrepro.why.questions import parse_sides, questions

_MOST_LINES = 120
"""Of a diff in the terminal."""
_PATCH = SignedText("patch", "# quantrepro why: ", "# {}")


class Line(msgspec.Struct, kw_only=True):
    """One boundary of a case. `docs/formats.md` explains the fields."""

    format: int = 1
    case: str
    scenarios: tuple[str, ...] = ()
    before: str
    after: str
    change: Change
    cause: Where
    files: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    lines: int = 0
    packages: tuple[str, ...] = ()


_LINES = JsonLines(Line)


def command(
    *targets: Annotated[
        str,
        Parameter(
            name="CASE[::SCENARIO]", help="A case's name, or the path of a module or folder."
        ),
    ],
    ort: Annotated[
        str | None,
        Parameter(
            help="A,B: two releases, or builds of your own. A build alone is compared with its "
            "release, and a release with the one that fixed it. Default: each recorded boundary."
        ),
    ] = None,
    patch: Annotated[
        Path | None, Parameter(help="Write the change that mends the bug to this file.")
    ] = None,
    json: Annotated[
        Path | None, Parameter(help="Write one JSON line per boundary to this file.")
    ] = None,
    record: Annotated[
        bool, Parameter(help="Keep the causes in the histories.", show_default=False)
    ] = False,
    cases: options.Cases = None,
    jobs: options.Jobs = None,
) -> int:
    if not targets:
        raise BadInput("Name a case, as in: quantrepro why zero_point_127")
    selection, sides = select(targets, cases), [] if ort is None else parse_sides(ort)
    if selection.broken:
        raise BadInput(selection.broken[0])
    if patch and selection.cases[1:]:
        raise BadInput("A patch mends one bug, so --patch takes one case.")
    if record and sides:
        raise BadInput(
            "A history holds the causes at its own boundaries, so --record takes no --ort."
        )
    writer = Writer(notify=warn)
    writer.claim([patch], _PATCH, "--patch")
    writer.claim([json], _LINES, "--json")
    histories = [history_path(module.path) for module in selection.cases if record]
    writer.claim(histories, kept_in_full, "folder of cases")
    chosen = {
        module.on_the_cpu("why"): some
        for module, some in selection.scenarios.items()
        if module.case.can_show_on(CPU.name) or not selection.cases[1:]
    }
    asked = [q for module, some in chosen.items() for q in questions(module, some, sides)]
    asked = [question._replace(thorough=bool(patch)) for question in asked]
    require_wheels(side for question in asked for side in (question.before, question.after))
    for side in (side for side in sides if side.is_candidate):
        say(terminal([Paragraph(what_runs(side))]))
    found: list[Explanation] = []
    with progress_bars() as progress, Engine(progress=progress) as engine:
        for answer in answers_to(engine, asked, jobs):
            found += answer.explanations
            say(terminal(_parts(answer)).append("\n"))
            if record and record_causes(engine.cache, answer.question.module, _causes(answer)):
                say(f"Wrote {history_path(answer.question.module.path)}.\n")
    if json:
        writer.write({json: _LINES.encoded(map(_line, found))}, _LINES)
    if not asked:
        there = (
            f"on {sides[0].column}, with a release that is clean" if sides else "with a boundary"
        )
        say(f"There is nothing to explain: the history has no bug {there}.")
    is_written = not patch or _write_patch(writer, patch, found)
    is_known = all(each.cause.cause != "unknown" for each in found)
    return 0 if is_written and is_known and (found or not asked) else 3


def _causes(answer: Answer) -> list[Cause]:
    return [each.cause for each in answer.explanations]


def _line(found: Explanation) -> Line:
    return Line(case=found.module.name, **msgspec.structs.asdict(found.cause))


def _parts(answer: Answer) -> Iterator[Part]:
    module, _, before, after, _ = answer.question
    for found in answer.explanations:
        yield Heading(module.name)
        yield Paragraph(cause_in_words(found.cause))
        if least := found.patch or found.undoing:
            sound = after if found.faulty is before else before
            yield Paragraph(
                f"This change makes {found.faulty.column} clean:"
                if found.patch
                else f"No change of its Python alone mends {found.faulty.column}. This one brings "
                f"the bug to {sound.column}:"
            )
            lines = least.diff.splitlines()
            yield Verbatim("\n".join(lines[:_MOST_LINES]))
            if more := lines[_MOST_LINES:]:
                yield Paragraph(f"… and {counted(len(more), 'more line')}.")
        if found.harmed:
            yield Paragraph(f"Do not apply it: it breaks {code(found.harmed)}.")
    for name, verdicts in answer.unturned.items() if not answer.explanations else ():
        yield Paragraph(
            f"{code(f'{module.name}::{name}')} is `{verdicts[0]}` on {before.column} and "
            f"`{verdicts[1]}` on {after.column}, so there is no boundary to explain."
        )


def _write_patch(writer: Writer, file: Path, found: Sequence[Explanation]) -> bool:
    """Of several boundaries, the last fix is taken, or else the last regression."""
    mending = sorted(
        (e for e in found if e.patch and not e.harmed), key=lambda e: e.cause.change == "fixed"
    )
    if not mending:
        warn(f"{file} is not written: no change of ORT's Python mends the bug without harm.")
        return False
    chosen = mending[-1]
    assert chosen.patch
    heading = f"# quantrepro why: mends {chosen.module.name} on ORT {chosen.faulty.column}\n"
    writer.write({file: _PATCH.signed((heading + chosen.patch.diff).encode())}, _PATCH)
    say(
        f"Wrote {file}, for {chosen.faulty.column}. Apply it with `patch -p1` in the folder that "
        "holds the onnxruntime package."
    )
    return True
