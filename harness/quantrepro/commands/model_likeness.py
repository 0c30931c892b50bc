"""`--model` of `list` and `diff`: what is like a user's model, and the command that proves it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.text import Text

from quantrepro.commands.browsing import line
from quantrepro.commands.model_options import ModelOptions
from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.core.shell import command_line
from quantrepro.core.text import plain
from quantrepro.guest.recipe import Recipe
from quantrepro.likeness.resemblance import Resemblance, Shown, is_put_first
from quantrepro.trials.model_input import FLAGGED

if TYPE_CHECKING:
    from quantrepro.likeness.usage import Outline

ModelFile = Annotated[
    Path | None,
    Parameter(help="Put first the bugs whose operators and options this ONNX model has."),
]
_MOST_NAMED = 6


class UsersModel:
    """A model and its flags, compared with the scenarios in `shown`."""

    def __init__(self, path: Path, flags: ModelOptions, shown: Sequence[Shown]) -> None:
        # These import onnx, which a plain list does without.
        from quantrepro.likeness.comparing import Comparer
        from quantrepro.likeness.usage import read_outline

        self._path, self._flags = path, flags
        saved = flags.saved_recipe(path)
        recipe = saved or flags.recipe()
        self._outline = read_outline(path, None if saved else recipe)
        self._recipes = _recipes(path, self._outline, recipe)
        self._comparer = Comparer(self._outline, self._recipes, shown)
        self.likeness = self._comparer.best

    def preface(
        self, found: Iterable[Resemblance | None], releases: Sequence[Column], cases: Path | None
    ) -> Text:
        first = [each for each in found if each and is_put_first(each)]
        name = plain(self._path.name)
        text = Text(
            f"\nCases that are like {name}, in their operators and options, come first."
            if first
            else f"\nNo case stands out as like {name}."
        )
        if self._recipes[1:]:
            text.append(" No flag says how it will be quantized, so each way was compared.")
        text.append(
            "\nThis is a likeness, not a verdict: the model was not run, and may have other bugs "
            "or none. To prove it:\n"
        )
        modes = [recipe.mode for recipe in self._recipes]
        for mode in [m for m in modes if any(each.mode == m for each in first)] or modes[:1]:
            command = command_line(self._command(mode, releases, cases))
            text += Text.assemble("  ", (plain(command), "bold"), "\n")
        if self._outline.trouble:
            text += line(f"But first: {self._outline.trouble}", "yellow")
        if unread := sorted({Path(each.module).stem for each in self._comparer.unread}):
            said = f"Not compared, since a scenario hung or crashed: {', '.join(unread)}"
            text += line(said, "yellow")
        return text

    def lines(self, likeness: Resemblance | None) -> Text:
        """Return what is alike, and what is not, for a case that is put first."""
        if not (likeness and is_put_first(likeness)):
            return Text()
        under = f" with --{likeness.mode}" if self._recipes[1:] else ""
        text = line(f"alike{under}: {', '.join(likeness.shared[:_MOST_NAMED])}", "cyan")
        if likeness.missing:
            text += line(f"yours lacks: {', '.join(likeness.missing)}", "cyan")
        if likeness.other_options:
            options = ", ".join(likeness.other_options)
            text += line(f"the case also passes {options}, which the bug may not need", "cyan")
        if likeness.depends_on_values:
            text += line("it also takes certain values or shapes, which were not compared", "cyan")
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
    path: Path | None, flags: ModelOptions, shown: Sequence[Shown]
) -> UsersModel | None:
    for flag, _ in flags.given() if path is None else ():
        raise BadInput(f"{flag} says what is done to a model. Give that with --model FILE.onnx.")
    return UsersModel(path, flags, shown) if path else None


def _recipes(path: Path, outline: "Outline", recipe: Recipe) -> list[Recipe]:
    if recipe.quantizes:
        return [recipe]
    if outline.quantized and (recipe.options or recipe.pre_process is not None):
        raise BadInput(f"{path} is quantized already, so the quantizer is not called.")
    if recipe.options:
        flags = ", ".join(f"--{transform.name}" for transform in FLAGGED)
        raise BadInput(f"Say which call --option is for, with one of {flags}.")
    return [recipe] if outline.quantized else [replace(recipe, mode=each.name) for each in FLAGGED]


def _argument(value: object) -> str:
    return f"./{value}" if isinstance(value, Path) and str(value).startswith("-") else str(value)
