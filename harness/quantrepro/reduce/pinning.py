"""Spelling out the options whose defaults differ between releases.

A reduced model's script and its case run on other releases, and must ask each for the same thing.
"""

from collections.abc import Callable, Container
from dataclasses import replace

from quantrepro.core.errors import NoAnswer
from quantrepro.engine.engine import Engine
from quantrepro.engine.job import Job
from quantrepro.guest.checking import default_options
from quantrepro.guest.recipe import Recipe
from quantrepro.stacks.stack import Stack


def pinned(engine: Engine, stack: Stack, recipe: Recipe) -> Recipe:
    """Return the recipe with this release's defaults for such options, which changes nothing."""
    if all(key in recipe.options for key in recipe.transform.pinned):
        return recipe
    seen = engine.observe(stack, Job(default_options, {"mode": recipe.mode}))
    if seen.no_answer:
        raise NoAnswer(f"The defaults of {stack.column} could not be read: {seen.no_answer}.")
    # A quantizer that does not import has no defaults, and that may be the very symptom.
    return replace(recipe, options={**(seen.returned or {}), **recipe.options})


def portable(
    recipe: Recipe, chosen: Container[str], keeps_symptom: Callable[[Recipe], bool]
) -> Recipe:
    """Return the recipe with values that every release takes, as far as the symptom allows.

    The types that the user has `chosen` stay.
    """
    for change in recipe.transform.portable:
        free = {k: v for k, v in change.items() if k not in chosen or k == "optimize_model"}
        other = replace(recipe, options={**recipe.options, **free})
        if other != recipe and keeps_symptom(other):
            recipe = other
    return recipe
