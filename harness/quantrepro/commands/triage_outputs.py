"""Where `triage` puts its answer: on the terminal, and in the files that were asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from quantrepro.commands.display import say, warn
from quantrepro.core.authorship import JsonLines, SignedText
from quantrepro.core.writer import Writer
from quantrepro.triage.answer import Answer, for_terminal, for_thread, verdict_for_terminal
from quantrepro.triage.lines import Line

_LINES = JsonLines(Line)
_ANSWER = SignedText("answer", r"(?s).*?\n<details><summary>The evidence</summary>\n")


class Outputs:
    """Raises `BadInput` if a file is one of the `inputs`, or if writing it would lose anything."""

    def __init__(
        self, json: Path | None, markdown: Path | None, inputs: Iterable[Path | None], verbose: bool
    ) -> None:
        self._json, self._markdown, self.verbose = json, markdown, verbose
        self._told: Sequence[str] = ()
        self.writer = Writer(inputs, warn)
        self.writer.claim([json], _LINES, "--json")
        self.writer.claim([markdown], _ANSWER, "--markdown")

    def tell_verdict(self, answer: Answer) -> None:
        """Print what is wrong, while remedies are yet to be tried."""
        self._told = answer.sentences
        say(verdict_for_terminal(answer).append("\n"))

    def tell(self, answer: Answer, lines: Iterable[Line]) -> None:
        try:
            if self._json:
                self.writer.write({self._json: _LINES.encoded(lines)}, _LINES)
            if self._markdown:
                text = for_thread(answer).encode(errors="replace")
                self.writer.write({self._markdown: _ANSWER.signed(text)}, _ANSWER)
        finally:
            rest = replace(answer, sentences=()) if answer.sentences == self._told else answer
            say(for_terminal(rest, verbose=self.verbose))
