"""The one writer of scripts that run a scenario without quantrepro, for `export` and `reduce`."""

import ast
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from textwrap import fill, indent

from quantrepro.core.text import plain
from quantrepro.generate import statements
from quantrepro.generate.bundle import bundle
from quantrepro.generate.steps import call_source
from quantrepro.guest.standalone import Statuses

_HELPERS = "Helpers, which call any release's quantizer, compare outputs and judge the outcome."


@dataclass(frozen=True)
class StandaloneScript:
    paragraphs: Sequence[str]
    """For its docstring."""
    code: str
    """The scenario, with its imports and all that it uses besides the helpers."""
    scenario: str
    symptom: str
    model: str
    beside: str
    """These four are the arguments of `run_standalone`, as source. `FOLDER` is the script's."""
    statuses: Statuses
    setup: str = ""
    """Statements that need the helpers, and so come after them."""

    def importing_helpers(self) -> str:
        """Return a script that takes the helpers from the file that `support_file` gives."""
        return self._text("")

    def with_helpers(self) -> str:
        """Return a script in one file."""
        trees = [ast.parse(self._text(""))]
        helpers = bundle(statements.names_in(trees), statements.attributes_in(trees))
        return self._text(f"# {_HELPERS}\n\n{helpers}\n\n")

    def _text(self, helpers: str) -> str:
        wrapped = (
            fill(p, 96, break_long_words=False, break_on_hyphens=False) for p in self.paragraphs
        )
        docstring = plain("\n\n".join(wrapped)).replace("\\", "\\\\").replace('"""', r"\"\"\"")
        arguments = [self.scenario, self.symptom, self.model, self.beside, repr(self.statuses)]
        main = "\n".join(filter(None, [self.setup, call_source("run_standalone", arguments)]))
        return (
            f'"""{docstring}\n"""\n\nfrom __future__ import annotations\n\n{self.code}\n\n{helpers}'
            'if __name__ == "__main__":\n    FOLDER = Path(__file__).resolve().parent\n'
            f"{indent(main, '    ')}\n"
        )


def support_file(names: Collection[str], users: Iterable[str]) -> str:
    """Return a module with the helpers that `names` reach, for the sources in `users`."""
    helpers = bundle(names, statements.attributes_in(map(ast.parse, users)))
    return f'"""{_HELPERS}"""\n\nfrom __future__ import annotations\n\n{helpers}'
