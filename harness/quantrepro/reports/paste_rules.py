"""All that the page needs to answer a log, as data, from the modules that `triage` uses."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from quantrepro.core.columns import Column
from quantrepro.inputs import issue, log
from quantrepro.judge.symptoms import Raises
from quantrepro.known import (
    advice,
    first_aid,
    log_opening,
    log_symptoms,
    logs,
    setting,
    spellings,
    symptoms,
)
from quantrepro.known.advice import Step
from quantrepro.known.symptoms import Known
from quantrepro.stacks.declared import releases

_RULES_IN = (
    log,
    issue,
    spellings,
    setting,
    symptoms,
    log_symptoms,
    logs,
    advice,
    first_aid,
    log_opening,
)


def rules() -> dict[str, Any]:
    """Return those modules' public constants by name: patterns, limits and sentences."""
    found: dict[str, Any] = {"RELEASES": releases(), "LIKENESSES": list(log_symptoms.Likeness)}
    for module in _RULES_IN:
        for name, value in vars(module).items():
            if name.isupper() and name[0] != "_" and found.setdefault(name, value) is not value:
                raise ValueError(f"Two modules have a rule named {name}.")
    return found


def facts(known: Sequence[Known]) -> dict[str, Any]:
    """Return what is known of each symptom. Many share a step, so each is given by its number."""
    steps: dict[Step | None, int] = {}
    described = [_symptom(one) | _history(one) | _advice(one, steps) for one in known]
    return {"known": [{k: v for k, v in d.items() if v} for d in described], "steps": [*steps]}


def _symptom(one: Known) -> dict[str, Any]:
    symptom = one.symptom
    fields = {name: getattr(symptom, name) for name in ("kind", "texts", "unless", "given", "when")}
    if isinstance(symptom, Raises):
        fields |= {"types": symptom.types, "inside": symptom.inside, "via": symptom.via}
        fields |= {"inFile": symptom.in_file, "viaFile": symptom.via_file}
    return fields | {
        "name": one.name,
        "case": one.module.name,
        "scenarios": [scenario.name for scenario in one.scenarios],
        "isBug": one.module.case.bug,
        "isImport": one.is_import,
        "caseIsAWarning": one.case_is_a_warning,
    }


def _history(one: Known) -> dict[str, Any]:
    return {
        "shownOn": _spans(one.shown_on),
        "timesShown": len(one.shown_on),
        "cleanOn": _spans(one.clean_on),
    }


def _advice(one: Known, steps: dict[Step | None, int]) -> dict[str, Any]:
    def number(step: Step | None) -> int:
        return steps.setdefault(step, len(steps))

    def step_on(release: Column) -> tuple[int, bool]:
        """A workaround that held there is given bare, so that its releases can share it."""
        held = advice.workaround_on(one, release)
        return number(held or advice.what_to_do(one, release)), held is not None

    return {
        "cause": advice.cause_of(one),
        "wrong": (unsure := advice.what_is_wrong(one, sure=False).removeprefix(advice.UNSURE)),
        "wrongIfSure": advice.what_is_wrong(one).removeprefix(advice.SURE).replace(unsure, ""),
        "where": advice.where_it_shows(one),
        "steps": {
            "noRelease": number(advice.what_to_do(one, None)),
            "byRelease": [(len([*run]), *key) for key, run in groupby(releases(), step_on)],
        },
    }


def _spans(columns: Collection[Column]) -> list[tuple[int, int]]:
    """Return the first and the last of each run of releases, by their places among all."""
    runs = groupby(range(len(releases())), [r in columns for r in releases()].__getitem__)
    return [(run[0], run[-1]) for among, places in runs if among for run in [list(places)]]
