"""The filters of `list` and `diff`: by method of quantization, and by operator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.cases.reach import METHODS, can_reach, reach_of
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, unknown
from quantrepro.core.text import counted, plain
from quantrepro.reports import releases
from quantrepro.reports.contents import Report, Section

Operators = Annotated[
    tuple[str, ...],
    Parameter(
        help="Only the cases whose models have this operator, and those that need none. "
        "Repeat it, or use commas, for any of several.",
        show_default=False,
    ),
]
NO_FACTS = "No facts are recorded, so not ruled out. `quantrepro record` adds them"


@dataclass(frozen=True)
class CaseFilter:
    methods: Sequence[str]
    operators: Sequence[str]

    def __bool__(self) -> bool:
        return bool(self.methods or self.operators)

    def keeps(self, section: Section, *asked: Column) -> bool:
        """A case counts as it shows on these releases, or else as it shows anywhere."""
        assert section.module
        reaches = (reach_of(section.module, release) for release in _where(section, asked))
        return not self or any(can_reach(each, self.methods, self.operators) for each in reaches)

    def preface(self, left_out: int) -> Text:
        flags = " or ".join(f"--{method}" for method in self.methods)
        parts = [f"that {flags} can reach"] * bool(self.methods)
        names = plain(" or ".join(self.operators))
        parts += [f"whose own model has {names}, or that need no model"] * bool(self.operators)
        said = f"Only the cases {', and '.join(parts)}. Left out: {counted(left_out, 'other')}.\n"
        return Text(said if self else "")


def case_filter(flags: ModelOptions, operators: Iterable[str], report: Report) -> CaseFilter:
    typed = [name.strip() for each in operators for name in each.split(",")]
    methods = [method for method in METHODS if getattr(flags, method)]
    return CaseFilter(methods, _spelt_as_in_onnx(typed, report) if typed else [])


def lacks_facts(section: Section, *asked: Column) -> bool:
    assert section.module
    return any(reach_of(section.module, release) is None for release in _where(section, asked))


def _where(section: Section, asked: Sequence[Column]) -> Sequence[Column | None]:
    return [release for release in asked if releases.showing(section, release)] or [None]


def _spelt_as_in_onnx(typed: list[str], report: Report) -> list[str]:
    # This imports onnx, which a plain list does without.
    from quantrepro.inputs.names import operator_names

    facts = (f for s in report.sections if s.module for f in s.module.history.facts.values())
    own = (name for each in facts for name in (*each.operators, *each.quantized))
    known = {name.lower(): name for name in [*own, *operator_names()]}
    for name in (name for name in typed if name.lower() not in known):
        if not name:
            raise BadInput("--operator needs a name, as in --operator MatMul,Conv.")
        raise unknown("operator", name, known.values())
    return list(dict.fromkeys(known[name.lower()] for name in typed))
