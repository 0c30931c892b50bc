"""`--model` of `list` and `diff`: what is like a user's model, and the command that proves it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from math import log
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.cases.catalog import for_symptoms
from quantrepro.cases.likeness import Likeness, Usage, Weights, usages_of
from quantrepro.cases.reach import METHODS, methods_behind
from quantrepro.commands.browsing import line
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.core.shell import command_line
from quantrepro.core.text import plain
from quantrepro.guest.features import operators_in
from quantrepro.guest.recipe import Recipe
from quantrepro.reports.contents import Report, Row, Section

ModelFile = Annotated[
    Path | None,
    Parameter(help="Put first the bugs whose operators and options this ONNX model has."),
]
Shown = tuple[Section, Row, Column]
"""A scenario, and a release on which it reproduces."""

_CLOSE = log(10)
"""The evidence from which a case is like the model, and not just partly."""
_MOST_FIRST = 8
_MOST_NAMED = 6
_WORDS = {
    r"(\w+)>(\w+)": r"\2 after \1",
    r"(\w+)\.(.+)": r"\1 with \2",
    r"(\w+)\[(\d+)]": r"\1 with input \2",
    r"(\w+)\[(\d+)]:(.+)": r"\1 whose input \2 is \3",
    r"(\w+):unnamed": r"\1 without a name",
    r"(\w+):one-input": r"\1 with one input",
    r"(\w+):same-input": r"\1 that reads a tensor twice",
    r"opset<(\d+)": r"an opset below \1",
    r"opset>=(\d+)": r"opset \1 or later",
    "opset-listed-twice": "an opset listed twice",
    "float16": "float16 tensors",
    "external-data": "external data",
    "over-2-GB": "over 2 GB of weights",
    "dynamic-axis": "a dynamic axis",
    "fused-operator": "a fused operator of ORT's own",
}
"""How each form of `guest/features.py` is said."""


class UsersModel:
    """A model and its flags, compared with the scenarios in `shown`."""

    def __init__(
        self, path: Path, flags: ModelOptions, report: Report, shown: Sequence[Shown]
    ) -> None:
        # This imports onnx, which a plain list does without.
        from quantrepro.inputs.outline import read_outline

        self._path, self._flags = path, flags
        saved = flags.saved_recipe(path)
        recipe = saved or flags.recipe()
        operators, features, self._trouble = read_outline(path, None if saved else recipe)
        self._recipes = _recipes(path, recipe, is_quantized=bool(methods_behind(operators)))
        weights = _weights(report)

        @cache
        def usages(release: Column) -> list[Usage]:
            return [
                u for each in self._recipes for u in usages_of(operators, features, each, release)
            ]

        self._found: dict[tuple[str, str, Column], list[Likeness]] = {}
        best: dict[str, float] = {}
        for section, row, release in _most_telling(shown):
            if section.module and (facts := section.module.history.facts.get(row.name)):
                found = [*filter(None, (weights.compare(facts, u) for u in usages(release)))]
                self._found[section.name, row.name, release] = found
                best[section.name] = max([best.get(section.name, 0), *(f.evidence for f in found)])
        self._first = sorted(best, key=lambda name: -best[name])[:_MOST_FIRST]

    def likeness(self, shown: Iterable[Shown]) -> Likeness | None:
        """Return the closest likeness of these scenarios, if that puts their case first."""
        keys = ((s.name, row.name, release) for s, row, release in shown if s.name in self._first)
        found = (each for key in keys for each in self._found.get(key, ()))
        return min(found, key=place, default=None)

    def preface(
        self, found: Iterable[Likeness | None], releases: Sequence[Column], cases: Path | None
    ) -> Text:
        methods = {each.method for each in found if each}
        name = plain(self._path.name)
        text = Text(
            f"\nCases that are like {name}, in their operators and options, come first."
            if methods
            else f"\nNo case stands out as like {name}."
        )
        if self._recipes[1:]:
            text.append(" No flag says how it will be quantized, so each way was compared.")
        text.append(
            "\nThis is a likeness, not a verdict: the model was not run, and may have other bugs "
            "or none. To prove it:\n"
        )
        modes = [recipe.mode for recipe in self._recipes]
        for mode in [mode for mode in modes if mode in methods] or modes[:1]:
            command = command_line(self._command(mode, releases, cases))
            text += Text.assemble("  ", (plain(command), "bold"), "\n")
        return text + line(f"But first: {self._trouble}", "yellow") if self._trouble else text

    def lines(self, likeness: Likeness | None) -> Text:
        """Return what is alike, and what is not, for a case that is put first."""
        if not likeness:
            return Text()
        under = f" with --{likeness.method}" if self._recipes[1:] else ""
        text = line(f"alike{under}: {_in_words(likeness.shared)}", "cyan")
        if likeness.missing:
            text += line(f"yours lacks: {_in_words(likeness.missing)}", "cyan")
        if options := _in_words(likeness.other_options):
            text += line(f"the case also passes {options}, which the bug may not need", "cyan")
        return text

    def _command(self, mode: str, releases: Sequence[Column], cases: Path | None) -> Iterator[str]:
        flags = [*[(f"--{mode}", True)] * bool(self._recipes[1:]), *self._flags.given()]
        if not flags and self._path.suffix.lower() != ".onnx":
            flags = [("--seed", 1)]  # with no option for a model, it would be taken for a log
        yield from ("quantrepro", "triage", _argument(self._path))
        for flag, value in flags:
            yield from [flag] if value is True else [flag, _argument(value)]
        yield from ["--ort", ",".join(dict.fromkeys(releases))] if releases else []
        yield from ["--cases", _argument(cases)] if cases else []


def users_model(
    path: Path | None, flags: ModelOptions, report: Report, shown: Sequence[Shown]
) -> UsersModel | None:
    if path:
        return UsersModel(path, flags, report, shown)
    for flag in (flag for flag, _ in flags.given() if flag.removeprefix("--") not in METHODS):
        raise BadInput(f"{flag} says what is done to a model. Give that with --model FILE.onnx.")
    return None


def is_close(likeness: Likeness) -> bool:
    return likeness.evidence >= _CLOSE and not likeness.missing


def place(likeness: Likeness | None) -> tuple[int, float]:
    """Return a key that sorts the closest first, and those that are not put first last."""
    return (not is_close(likeness), -likeness.evidence) if likeness else (2, 0)


def _most_telling(shown: Sequence[Shown]) -> list[Shown]:
    """Leave out the scenarios about packages, and a case's large models if it has small ones."""
    rows = [(each, each[1].scenario) for each in shown]
    small = {each[0].name for each, scenario in rows if scenario and scenario.quick}
    return [
        each
        for each, scenario in rows
        if scenario and not scenario.dependencies and (scenario.quick or each[0].name not in small)
    ]


def _weights(report: Report) -> Weights:
    """A few cases of a user's own cannot say what is rare, so the shipped ones count too."""
    modules = [section.module for section in report.sections if section.module]
    if not all(module.shipped for module in modules):
        modules += for_symptoms(None).cases
    return Weights([module.history.facts.values() for module in modules])


def _recipes(path: Path, recipe: Recipe, *, is_quantized: bool) -> list[Recipe]:
    if recipe.quantizes:
        return [recipe]
    if is_quantized and (recipe.options or recipe.pre_process is not None):
        raise BadInput(f"{path} is quantized already, so the quantizer is not called.")
    if recipe.options:
        flags = ", ".join(f"--{method}" for method in METHODS)
        raise BadInput(f"Say which call --option is for, with one of {flags}.")
    return [recipe] if is_quantized else [replace(recipe, mode=method) for method in METHODS]


def _in_words(traits: Sequence[str]) -> str:
    """`Relu after Concat` says that there is a Relu, and `bits=8` that `bits` is given."""
    implied = {
        name for t in traits for name in [*operators_in(t), t.partition("=")[0]] if name != t
    }
    return ", ".join([_worded(trait) for trait in traits if trait not in implied][:_MOST_NAMED])


def _worded(trait: str) -> str:
    matches = ((re.fullmatch(form, trait), words) for form, words in _WORDS.items())
    return next((match.expand(words) for match, words in matches if match), trait)


def _argument(value: object) -> str:
    return f"./{value}" if isinstance(value, Path) and str(value).startswith("-") else str(value)
