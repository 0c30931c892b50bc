"""The script with which the page answers a pasted log as `quantrepro triage` does.

The patterns, limits and sentences are triage's own, and come as data. Only the order in which they
are applied is written again, in `templates/paste_*.js`, each of which names the modules that it
follows. `tests/test_paste.py` holds the two to the same answers.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from quantrepro.cases.catalog import case_files, for_symptoms
from quantrepro.cases.module import CaseModule, load_case
from quantrepro.core.errors import BadInput
from quantrepro.core.shell import command_line
from quantrepro.known.symptoms import known_in
from quantrepro.reports.contents import Report
from quantrepro.reports.javascript import literal
from quantrepro.reports.paste_rules import facts, rules

_TEMPLATES = Path(__file__).with_name("templates")
_PARTS = ("rules", "log", "script", "issue", "symptoms", "weighing", "first_aid", "answer")


def script(report: Report) -> str:
    """Return JavaScript for a `<script>`, which defines one global function, `answerPaste`.

    It takes the text and, if there is one, the report's `cases_option`.
    It knows every shipped case or, for a report on a user's own, every case in their folder,
    whether or not the report has it. It returns `null` for a few search words, and otherwise:

        sentences   The opening of triage's answer. Backticks in any sentence make code.
        code        The code under that opening, or "".
        release     The release that the text names, or null.
        matches     The symptoms that triage finds, the likeliest first. There may be none.
        alike       Those that are alike and yet no match. They have the same fields.
        note        What only the command can do for this text, or "".
        command     The command that gives the whole answer, once the text is saved in a file.

    Each match has:

        case        The case's name. The report may lack that case.
        scenarios   The names of the scenarios that look for the symptom.
        symptom     Its name, such as "resnet50_dag.NOT_A_DAG".
        likeness    "symptom", "message" or "part"; for `alike`, "resemblance" or "beside".
        sure        Whether all of the symptom is there, and no other cause fits as well.
        matched     The reader's own words that matched, on one line.
        why         A sentence on how well it matches.
        advice      When this is the cause, what it is, where it shows and what to do. Where there
                    are several matches, `sentences` says that these are "told below".
        code        The code for that advice, or "".
    """
    modules = [section.module for section in report.sections if section.module]
    if not (folders := _own_folders(report)):
        return _for_shipped_cases()
    cases = list(_cases_in(folders, modules))
    if any(module.shipped for module in modules):
        names = {case.name for case in cases}
        cases += [case for case in for_symptoms(None).cases if case.name not in names]
    return _script(cases)


def cases_option(report: Report) -> str:
    """Return what makes `triage` know the cases that the report's script knows."""
    return "".join(command_line(["--cases", str(folder)]) for folder in _own_folders(report)[:1])


def _own_folders(report: Report) -> list[Path]:
    modules = (section.module for section in report.sections)
    return sorted({module.path.parent for module in modules if module and not module.shipped})


@cache
def _for_shipped_cases() -> str:
    return _script(for_symptoms(None).cases)


def _cases_in(folders: Iterable[Path], loaded: Iterable[CaseModule]) -> Iterator[CaseModule]:
    by_path = {module.path: module for module in loaded}
    for path in dict.fromkeys(path for folder in folders for path in case_files(folder)):
        with suppress(BadInput):  # triage does without a broken case too
            yield by_path.get(path) or load_case(path)


def _script(cases: Iterable[CaseModule]) -> str:
    data = facts(known_in(cases))
    parts = "\n".join((_TEMPLATES / f"paste_{part}.js").read_text("utf-8") for part in _PARTS)
    return (
        f'var answerPaste = ((exportedRules, facts) => {{\n"use strict";\n{parts}\n'
        f"return answerPaste;\n}})({literal(rules())}, {literal(data)});\n"
    )
