"""The table of which quantized operators work where, from the history of the survey."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from quantrepro.cases.catalog import OPERATORS
from quantrepro.cases.history import Entry
from quantrepro.cases.module import CaseModule, load_case
from quantrepro.core.columns import in_order
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.verdict import Verdict
from quantrepro.stacks.runtimes import declaration_of, in_declared_order, title_of

_STATES = {Verdict.CLEAN: "works", Verdict.REPRODUCED: "wrong", Verdict.UNSUPPORTED: "lacking"}


def support_data() -> dict[str, Any]:
    """A cell is a run of releases: how many, their state, their error, and the case that has it."""
    survey = load_case(OPERATORS, trusted=True)
    views = [survey.on(name) for name in in_declared_order(survey.histories)]
    releases = {view.runtime: in_order(_columns(view)) for view in views}
    rows = []
    for name, scenario in survey.case.scenarios.items():
        group, _, title = (scenario.body.__doc__ or "").partition(": ")
        cells = {
            view.runtime: _runs(
                map(view.history.scenarios.get(name, {}).get, releases[view.runtime])
            )
            for view in views
        }
        rows.append({"name": name, "group": group, "title": title, "cells": cells})
    runtimes = [
        {"name": name, "title": title_of(name), "releases": own, "standIn": _stand_in(name)}
        for name, own in releases.items()
    ]
    return {"name": survey.name, "method": survey.cause, "runtimes": runtimes, "rows": rows}


def _columns(view: CaseModule) -> set[Any]:
    return {column for entries in view.history.scenarios.values() for column in entries}


def _runs(entries: Iterable[Entry | None]) -> list[tuple[int, str, str, str]]:
    return [
        (len([*run]), _state(entry), entry.detail if entry else "", _known_as(entry))
        for entry, run in groupby(entries)
    ]


def _state(entry: Entry | None) -> str:
    if not entry:
        return "not run"
    return "falls back" if entry.fell_back else _STATES.get(entry.verdict, "fails")


def _known_as(entry: Entry | None) -> str:
    is_known = entry and entry.verdict == Verdict.BLOCKED
    return (entry.symptom or "").partition(".")[0] if entry and is_known else ""


def _stand_in(runtime: str) -> str:
    return "" if runtime == CPU.name else declaration_of(runtime).stand_in
