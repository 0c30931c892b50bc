"""Triage's answer as data, for a log, a script or a model, and its writer for each medium."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from quantrepro.cases.module import CaseModule
from quantrepro.known.advice import Step
from quantrepro.reports import document
from quantrepro.reports.document import Bullets, Folded, Paragraph, Part, Verbatim, code

_MOST_NOTES = 5


@dataclass(frozen=True)
class Answer:
    sentences: Sequence[str]
    """What is wrong, on which releases, and how much it matters."""
    step: Step | None = None
    """What to do now."""
    language: str = "python"
    """That of the step's code."""
    causes: Sequence[Part] = ()
    """For a log, the causes that it may have, the likeliest first."""
    case: CaseModule | None = None
    """The known case that the sentences speak of."""
    notes: Sequence[str] = ()
    """What the reader must know even without the evidence, which says it in full."""
    evidence: Sequence[Part] = ()
    command: str = ""
    """Gives this answer again, from the same folder."""
    shared_command: str = ""
    """The same without this machine's folders, for a thread."""


def for_terminal(answer: Answer, *, verbose: bool) -> Text:
    """One screen, unless it is `verbose`."""
    if verbose:
        return document.terminal([*_opening(answer), *_evidence(answer, answer.command)])
    return document.terminal([*_opening(answer), *_closing(answer)])


def verdict_for_terminal(answer: Answer) -> Text:
    return document.terminal(_opening(Answer(answer.sentences)))


def for_thread(answer: Answer) -> str:
    """Markdown, with the evidence folded away."""
    evidence = Folded("The evidence", _evidence(answer, answer.shared_command))
    return document.markdown([*_opening(answer), evidence])


def _opening(answer: Answer) -> Iterator[Part]:
    if answer.sentences:
        yield Paragraph(" ".join(filter(None, answer.sentences)))
    if step := answer.step:
        yield Paragraph(step.sentence)
    if step and step.code:
        yield Verbatim(step.code.strip(), language=answer.language)
    yield from answer.causes


def _closing(answer: Answer) -> Iterator[Part]:
    if notes := answer.notes[:_MOST_NOTES]:
        yield Bullets(notes)
    more = len(answer.notes) - len(notes)
    rest = f"the evidence, and {more} more of these" if more else "the evidence"
    if case := answer.case:
        link = f": {case.case.url}" if case.case.url else "."
        yield Paragraph(f"The case is {code(case.name)}{link}")
    if answer.command:
        yield from (Paragraph(f"For {rest}:"), Verbatim(answer.command, language="sh"))
    elif answer.evidence:
        yield Paragraph(f"`--verbose` adds {rest}.")


def _evidence(answer: Answer, command: str) -> list[Part]:
    return [*answer.evidence, *[Verbatim(command)] * bool(command)]
