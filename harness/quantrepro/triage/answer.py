"""Triage's answer as data, for a log, a script or a model, and its writer for each medium."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from quantrepro.known.advice import Step
from quantrepro.reports import document
from quantrepro.reports.document import Bullets, Folded, Paragraph, Part, Verbatim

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
    notes = list(answer.notes[:_MOST_NOTES])
    more = len(answer.notes) - len(notes)
    rest = f"the evidence{f', and {more} more of these' if more else ''}"
    closing: list[Part] = [Paragraph(f"`--verbose` adds {rest}.")] if answer.evidence else []
    if answer.command:
        closing = [Paragraph(f"For {rest}:"), Verbatim(answer.command, language="sh")]
    return document.terminal([*_opening(answer), *[Bullets(notes)] * bool(notes), *closing])


def for_thread(answer: Answer) -> str:
    """Markdown, with the evidence folded away."""
    evidence = Folded("The evidence", _evidence(answer, answer.shared_command))
    return document.markdown([*_opening(answer), evidence])


def _opening(answer: Answer) -> Iterator[Part]:
    yield Paragraph(" ".join(filter(None, answer.sentences)))
    if step := answer.step:
        yield Paragraph(step.sentence)
    if step and step.code:
        yield Verbatim(step.code.strip(), language=answer.language)
    yield from answer.causes


def _evidence(answer: Answer, command: str) -> list[Part]:
    return [*answer.evidence, *[Verbatim(command)] * bool(command)]
