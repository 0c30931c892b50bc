"""How like a user's model each known bug is. A likeness is never a verdict.

A trait is an operator, an option or a feature. A scenario has some traits because its bug needs
them, and others only to give the quantizer some work. The fewer cases have a trait, the likelier it
is to be needed, and the more it says that the user's model has it too. So every weight follows from
the cases' facts.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import log
from typing import Any, NamedTuple

from packaging.version import Version

from quantrepro.cases.facts import Facts
from quantrepro.cases.reach import ANY_OPERATOR, float_names, methods_behind, scenario_reach
from quantrepro.core.columns import Column
from quantrepro.guest.features import operators_in
from quantrepro.guest.options import flat_options, spelt_options
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import Float16, NBits

_SAYING_NOTHING = {"Constant", "optimize_model=False"}
"""The first is only a way to store a value, and the second is what all but old releases do."""
_IN_MOST_EXPORTS = {"dynamic-axis"}
"""Few cases have it, so it would pass for a rare trait."""
_STANDS_OUT = log(2)
"""With less evidence than this, a bug is as like one model as any other."""
_ALWAYS_SET = ("quant_format", "activation_type", "weight_type")
_QDQ_BY_DEFAULT = Version("1.11.0")
"""From here the quantizer's defaults are QDQ and int8. A test holds that to real releases."""


@dataclass(frozen=True)
class Usage:
    """A user's model, and what is done to it."""

    method: str
    traits: frozenset[str]
    implied: frozenset[str] = frozenset()
    """Those of the traits that come with the method, and so say nothing about this model."""
    pre_processed: bool = False
    came_quantized: bool = False


@dataclass(frozen=True)
class Likeness:
    evidence: float
    """The logarithm of how much likelier the user's traits are in a model that has the bug."""
    method: str
    shared: list[str]
    """The rarest come first."""
    missing: list[str]
    """The scenario's triggers that the user's model and flags lack."""
    other_options: list[str]
    """The scenario's other options that the user does not pass."""


class _Traits(NamedTuple):
    """A scenario's traits. Its bug is taken to need about one trait of each set."""

    needed_options: list[set[str]]
    triggers: set[str]
    model: set[str]
    options: set[str]
    """Those of which it is not known whether the bug needs them."""


class Weights:
    """What each trait is worth, going by the facts of some cases."""

    def __init__(self, cases: Sequence[Collection[Facts]]) -> None:
        self._cases = len(cases)
        traits = (set().union(*map(_model, case), *map(_options, case)) for case in cases)
        self._having = Counter(trait for some in traits for trait in some)

    def compare(self, facts: Facts, usage: Usage) -> Likeness | None:
        """Return `None` if this usage cannot meet the bug, or is hardly likelier to than others."""
        own = _sorted(facts)
        if not _can_meet(facts, usage) or any(map(usage.traits.isdisjoint, own.needed_options)):
            return None
        parts = [*own.needed_options, own.model, own.options]
        met = own.triggers & usage.traits
        # A control differs in several traits at once, of which the bug may need only one.
        parts += [{min(sorted(met), key=self._share)} if met else own.triggers]
        # What nearly every user has may add to a likeness, but cannot make one.
        ordinary = usage.implied | _IN_MOST_EXPORTS
        if sum(self._evidence(part - ordinary, usage) for part in parts) < _STANDS_OUT:
            return None
        # Defaults come together, so a bug that needs several of them is no more alike for it.
        defaults = [part for part in own.needed_options if part <= usage.implied]
        evidence = sum(self._evidence(part, usage) for part in parts if part not in defaults)
        evidence += min((self._evidence(part, usage) for part in defaults), default=0)
        shared = (t for t in met.union(*parts) & usage.traits if self._share(t) < 1 / 2)
        return Likeness(
            evidence,
            usage.method,
            sorted(sorted(shared), key=self._share),
            sorted(set() if met else own.triggers),
            sorted(own.options - usage.traits),
        )

    def _share(self, trait: str) -> float:
        return (self._having[trait] + 1) / (self._cases + 2)

    def _evidence(self, traits: Iterable[str], usage: Usage) -> float:
        shares = {trait: self._share(trait) for trait in sorted(traits)}
        rarity, total = -sum(map(log, shares.values())), 0.0
        # A model with more traits than most cases has more of any case's by chance.
        size = max(1, len(usage.traits) * self._cases / max(1, self._having.total()))
        for trait, share in shares.items():
            needed, by_chance = (1 - share) * -log(share) / rarity, 1 - (1 - share) ** size
            total += log(1 - needed + needed / by_chance * (trait in usage.traits))
        return total


def usages_of(
    operators: set[str], features: set[str], recipe: Recipe, release: Column
) -> list[Usage]:
    """A model that comes quantized has a usage for each method that could have made it."""
    model = model_traits(operators, features)
    if not recipe.quantizes:
        traits = frozenset(model | option_traits((), operators, features))
        return [Usage(m, traits, came_quantized=True) for m in sorted(methods_behind(operators))]
    given = flat_options({**(recipe.pre_process or {}), **recipe.options})
    defaults = {k: v for k, v in default_options(recipe.mode, release).items() if k not in given}
    implied = {*spelt_options(defaults), *["float16"] * (recipe.mode == Float16.name)}
    if chosen := given.get("op_types_to_quantize"):  # the other operators are left alone
        model = {t for t in model if not operators_in(t) or {*operators_in(t)} & {*chosen}}
    traits = frozenset(model | implied | option_traits(spelt_options(given), (), ()))
    return [Usage(recipe.mode, traits, frozenset(implied), recipe.pre_process is not None)]


def default_options(method: str, release: Column) -> dict[str, Any]:
    """Return the options that are in force on a release unless others are given."""
    is_new = Version(release) >= _QDQ_BY_DEFAULT
    kind, form = ("QInt8", "QDQ") if is_new else ("QUInt8", "QOperator")
    defaults: dict[str, dict[str, Any]] = {
        "static": {"activation_type": kind, "weight_type": kind, "quant_format": form},
        "dynamic": {"weight_type": kind},
        "nbits": {"quant_format": NBits.when_absent["quant_format"]},
        "float16": {**Float16.supplied},
    }
    return defaults.get(method, {})


def model_traits(operators: Collection[str], features: Iterable[str]) -> set[str]:
    """Return a model's traits, in which a quantized one is like the float one behind it."""
    found = {*operators, *float_names(operators), *features}
    return {t for t in found - _SAYING_NOTHING if not methods_behind(operators_in(t))}


def option_traits(
    options: Iterable[str], operators: Collection[str], features: Iterable[str]
) -> set[str]:
    """Return these options, and those that left their mark in a quantized model.

    An option's name is a trait of its own, so that another value of it is partly alike.
    """
    marks = (f for f in features if "=" in f and methods_behind(operators_in(f)))
    found = {*options, *(mark.partition(".")[2] for mark in marks)} - _SAYING_NOTHING
    found |= {"quant_format=QDQ"} if "QuantizeLinear" in operators else set()
    pairs = (option.partition("=")[::2] for option in found)
    return found | {k for k, v in pairs if k not in _ALWAYS_SET and v not in ("True", "False")}


def _can_meet(facts: Facts, usage: Usage) -> bool:
    reach = scenario_reach(facts)
    return (
        usage.method in reach.methods
        and ANY_OPERATOR not in reach.operators
        and (usage.pre_processed or "pre-process" not in facts.steps)
        and (not usage.came_quantized or "load" in facts.steps)
    )


def _model(facts: Facts) -> set[str]:
    traits = model_traits(facts.operators, facts.features)
    traits |= {"float16"} if facts.steps[:1] == ("float16",) else set()
    # Of the bounds on its opset, only the tightest says anything.
    traits -= {*sorted(t for t in traits if t.startswith("opset>"))[:-1]}
    return traits - {*sorted(t for t in traits if t.startswith("opset<"))[1:]}


def _options(facts: Facts) -> set[str]:
    return option_traits(facts.options, facts.operators, facts.features)


def _sorted(facts: Facts) -> _Traits:
    model, triggers = _model(facts), set(facts.triggers)
    needed = [option_traits([o], (), ()) for o in facts.options if o in triggers]
    needed += [option_traits((), (), [f]) for f in facts.features if f in triggers]
    untried = set() if facts.calls_8_bit_quantizer else _options(facts).difference(*needed)
    return _Traits([*filter(None, needed)], model & triggers, model - triggers, untried)
