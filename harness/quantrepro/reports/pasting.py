"""The table by which the page answers a pasted text as `quantrepro triage` does.

It holds the rules of `known/`, the patterns that they ask about, and the advice for each symptom on
each release. The page's `reading.js` and `matching.js` apply it, and `answering.js` looks the
answer up. `tests/reports/test_paste.py` holds the page and the command to the same answers.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import quantrepro
from quantrepro.cache import Cache
from quantrepro.cases.catalog import case_files, for_symptoms
from quantrepro.cases.module import SHIPPED, CaseModule, load_case
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput, NoAnswer
from quantrepro.core.shell import command_line
from quantrepro.inputs import issue, log
from quantrepro.known import advice, first_aid, log_rules, logs, setting, spellings, text_answer
from quantrepro.known.log_symptoms import OPERATOR, SYMPTOM_FIELDS, Likeness, fields_of, precedence
from quantrepro.known.symptoms import Known, known_in
from quantrepro.reports.contents import Report
from quantrepro.reports.javascript import literal
from quantrepro.stacks.declared import releases

# An import, with the lines around it that look like code, unless a traceback's frame quotes it. The
# command asks Python's parser, which a browser lacks.
_SCRIPT = re.compile(
    r"(?m)^ *File \".*\n.*|((?:^#.*\n){0,20}"
    r"^(?:> ?)*+ {0,3}`?(?:import [\w.]++|from [\w.]++ import ).*"
    r"(?:\n(?!.*(?:Traceback \(most|File \")|[ >]*+[\w.]*(?:Error|Exception): )(?:> ?)*+`?"
    r"(?:(?:[ \t#@)\]}!%]|\"\"\"|[\w.]++[(\[]|[\w., ]++= "
    r"|(?:import|from|def|class|for|if|elif|else|with|try|except|assert|raise)\b).*|\r?$))*+)"
)


def paste_table(report: Report) -> str:
    """Return JSON for the shipped cases or, in a report on a user's own, for all in their folder.

    It has every one of those cases, whether or not the report does.
    """
    modules = [section.module for section in report.sections if section.module]
    if not (folders := _own_folders(report)):
        return _table(for_symptoms(None).cases) if report.recorded else _cached_for_shipped_cases()
    cases = list(_cases_in(folders, modules))
    if any(module.shipped for module in modules):
        names = {case.name for case in cases}
        cases += [case for case in for_symptoms(None).cases if case.name not in names]
    return _table(cases)


def cases_option(report: Report) -> str:
    """Return what makes `triage` know the cases that the report's table knows."""
    return "".join(command_line(["--cases", str(folder)]) for folder in _own_folders(report)[:1])


def _own_folders(report: Report) -> list[Path]:
    modules = (section.module for section in report.sections)
    return sorted({module.path.parent for module in modules if module and not module.shipped})


def _cases_in(folders: Iterable[Path], loaded: Iterable[CaseModule]) -> Iterator[CaseModule]:
    by_path = {module.path: module for module in loaded}
    for path in dict.fromkeys(path for folder in folders for path in case_files(folder)):
        with suppress(BadInput):  # triage does without a broken case too
            yield by_path.get(path) or load_case(path)


def _cached_for_shipped_cases() -> str:
    """Making the table loads every case and history, which takes longer than a small run."""

    def make(path: Path) -> None:
        path.write_text(_table(for_symptoms(None).cases), "ascii")

    sources = hashlib.sha256()
    for folder in (SHIPPED, Path(quantrepro.__file__).parent):
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.toml")]):
            sources.update(path.name.encode() + path.read_bytes())
    with suppress(NoAnswer, OSError), Cache() as cache:
        return cache.entry("pages", f"errors-{sources.hexdigest()[:16]}", make).read_text("ascii")
    return _table(for_symptoms(None).cases)


def _table(cases: Iterable[CaseModule]) -> str:
    known, actions = known_in(cases), dict[tuple[str, str], int]()

    def entry(one: Known) -> dict[str, Any]:
        fields = _symptom(one, known) | _answers(one, actions)
        return {key: value for key, value in fields.items() if value}

    symptoms = [
        entry(one) | ({} if web is one else {"for_a_browser": entry(web)})
        for one, web in zip(known, text_answer.for_a_browser(known), strict=True)
    ]
    return literal(
        {
            "releases": releases(),
            "reading": _reading(),
            "matching": _matching(),
            "answering": _answering(),
            "symptoms": symptoms,
            "actions": [*actions],
        }
    )


def _named(module: object, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _reading() -> dict[str, Any]:
    return {
        "SCRIPT": _SCRIPT,
        **_named(issue, "ODD_SPACE ZERO_WIDTH VERSION_FIELD VERSION_MENTION LONGEST_ISSUE"),
        **_named(log, "COLOUR CONTROL TYPESET IN_A_STRING ESCAPE ESCAPED MARGIN RUN_TOGETHER"),
        **_named(log, "TRACEBACK_START FRAME SOURCE SHORTENED EXCEPTION KILLED FAILED"),
        **_named(log, "MOST_WRAPPED FRAMES_KEPT THROWN_NUMBER AS_AN_EXCEPTION IN_BROWSER"),
        **_named(setting, "FROM_IMPORT TRANSFORMS FORMATS SETTING_IN_WORDS"),
    }


def _matching() -> dict[str, Any]:
    return {
        "OPERATOR": OPERATOR,
        "LIKENESSES": [(likeness, likeness.counts) for likeness in Likeness],
        **_named(spellings, "LONGEST_QUOTE FEWEST_WORDS SHORTEST_FRAGMENT PHRASE_END"),
        **_named(logs, "MOST_EXCEPTIONS LEAST_CONTEXT TELLING_START"),
        **_named(log_rules, "IN_EXCEPTION IN_TEXT IN_QUOTATION WITHOUT_MESSAGE"),
        **_named(log_rules, "LOG_SIGNS PASSAGE_SIGNS WEIGHING LESS_LIKELY"),
    }


def _answering() -> dict[str, Any]:
    return {
        **_named(advice, "IN_FULL IN_BRIEF"),
        **_named(first_aid, "REPORT_SIGNS OPENINGS FIRST_AID NEXT_STEPS"),
        **_named(text_answer, "SEVERAL_CAUSES ALSO_SHOWN NO_WORKAROUND"),
        **_named(text_answer, "MOST_RESEMBLANCES LIKENESS_IN_WORDS"),
    }


def _symptom(one: Known, known: Sequence[Known]) -> dict[str, Any]:
    """Return its patterns, its fields, and how it stands to the other symptoms."""
    outranked = {other.name: precedence(one, other) for other in _within_message(one, known)}
    return {
        "name": one.name,
        "case": one.module.name,
        **spellings.patterns_of(one.symptom)._asdict(),
        **{name: fields_of(one)[name] for name in SYMPTOM_FIELDS},
        "precedence": {name: how for name, how in outranked.items() if any(how.values())},
        "same_cause": [
            o.name for o in known if o.name != one.name and advice.is_same_cause(one, o)
        ],
    }


def _within_message(one: Known, known: Sequence[Known]) -> Iterator[Known]:
    """Yield those that it may outdo. To ask of every pair would take seconds."""
    message = " ".join(one.symptom.texts)
    for other in known:
        if any(text.partition("...")[0] in message for text in other.symptom.texts):
            yield other


def _answers(one: Known, actions: dict[tuple[str, str], int]) -> dict[str, Any]:
    """Many releases and symptoms share an action, so each is given by its number in `actions`."""

    def advice_on(release: Column | None) -> tuple[int, str | bool] | None:
        """`True` stands for the release itself, so that its neighbours can share the advice."""
        if not (found := advice.advice_for(one, release)):
            return None
        number = actions.setdefault((found.action, found.code), len(actions))
        return number, found.held_on == release or found.held_on

    cause = text_answer.as_cause(one, None)
    return {
        "when": cause.when,
        "cause": cause.explanation,
        "status": cause.status,
        "if_sure": text_answer.opening_for(one, sure=True),
        "if_unsure": text_answer.opening_for(one, sure=False),
        "advice": advice_on(None),
        "advice_by_release": [(len([*run]), each) for each, run in groupby(releases(), advice_on)],
    }
