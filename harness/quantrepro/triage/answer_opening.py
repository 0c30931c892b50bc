"""The top of every answer that `triage` gives."""

from collections.abc import Iterator

from quantrepro.known.advice import Step
from quantrepro.reports.document import Paragraph, Part, Verbatim


def opening(*sentences: str, step: Step | None = None, language: str = "python") -> Iterator[Part]:
    """Yield three sentences at most, with the step, and its code."""
    yield Paragraph(" ".join(filter(None, [*sentences, step and step.sentence])))
    if step and step.code:
        yield Verbatim(step.code.strip(), language=language)
