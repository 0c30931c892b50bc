"""A plan: all that is chosen about a graph and its recipe before they are built."""

from functools import cache
from itertools import combinations, pairwise, product
from random import Random
from typing import NamedTuple

from quantrepro.guest.models import MULTIPLYING
from quantrepro.guest.recipe import Recipe
from quantrepro.hunt.graphs.assembly import CONDITIONS, OLDEST_OPSET_TRIED, Graph, Layout, assemble
from quantrepro.hunt.graphs.numbers import DATA_STYLES, WEIGHT_STYLES
from quantrepro.hunt.graphs.pieces import PIECES
from quantrepro.hunt.offer import Focus, Offer
from quantrepro.hunt.recipes import (
    COMMON_TYPES,
    PER_CHANNEL,
    QUANTIZERS,
    SETTINGS,
    TYPES,
    recipe_for,
)

Trait = tuple[str, ...]

_PIECE_COUNTS = {1: 2, 2: 6, 3: 3, 4: 0.7, 6: 0.2}
_NEEDED_FOR = {"EnableSubgraph": "subgraph", "blocks of Gather": "embedding"}
"""Settings without which a condition or a piece is left in float."""
_MOST_IN_FOCUS = 3
"""Settings that a focus adds to a plan."""
FLOAT16_SINCE = 14
"""Before this opset, some operators do not take it."""


class Specimen(NamedTuple):
    graph: Graph
    recipe: Recipe


class Plan(NamedTuple):
    seed: int
    layout: Layout
    quantizer: str
    settings: tuple[str, ...]

    def build(self, draw: int = 0) -> Specimen:
        """Another `draw` has other numbers in its weights and data."""
        graph = assemble(self.layout, self.seed, draw)
        return Specimen(graph, recipe_for(self.quantizer, self.settings, Random(self.seed), graph))

    @property
    def size(self) -> tuple[int, int]:
        return len(self.layout.pieces), len(self.settings) + len(self.layout.conditions)

    @property
    def is_common(self) -> bool:
        return {*self.settings} <= {*COMMON_TYPES, PER_CHANNEL}

    @property
    def traits(self) -> list[Trait]:
        """What a bug may depend on: each part, and each two parts, under this quantizer."""
        pieces, opset, conditions, data, weights = self.layout
        others = [*self.settings, *conditions, f"{data} data", f"{weights} weights"]
        parts = [
            *((part,) for part in [*pieces, *others, f"opset {opset}"]),
            *(pairwise(pieces) if pieces[1:] else [("only", *pieces)]),
            *product(pieces, [*others, f"opset {opset}"]),
            *product(self.settings, [f"opset {opset}"]),
            *combinations([*self.settings, *conditions], 2),
        ]
        return [(self.quantizer, *part) for part in parts]


def draw_plan(
    random: Random, offer: Offer, like: Plan | None = None, focus: Focus | None = None
) -> Plan:
    """A plan that is `like` another has its quantizer, and as many pieces."""
    names = (focus and focus.quantizers) or list(offer.settings)
    (quantizer,) = random.choices(names, [QUANTIZERS[name].share for name in names])
    (count,) = random.choices(list(_PIECE_COUNTS), list(_PIECE_COUNTS.values()))
    if like:
        quantizer, count = like.quantizer, len(like.layout.pieces)
    layout = _draw_layout(random, offer, quantizer, count)
    offered = {name: SETTINGS[name] for name in offer.settings[quantizer]}
    types = {name: each.share for name, each in offered.items() if each.group == TYPES}
    chosen = {TYPES: random.choices(list(types), list(types.values()))[0]}
    if focus:
        layout = _with_one_of(focus.operators, layout, random)
        fits = {name: focus.settings[name] for name in offered if name in focus.settings}
        count = random.randint(0, _MOST_IN_FOCUS)
        for name in random.choices(list(fits), list(fits.values()), k=count) if fits else ():
            chosen[offered[name].group or name] = name
    for name, setting in offered.items():
        due = _NEEDED_FOR.get(name) in (*layout.conditions, *layout.pieces)
        if random.random() < (0.8 if due else setting.share):
            chosen.setdefault(setting.group or name, name)
    return Plan(random.getrandbits(48), layout, quantizer, tuple(chosen.values()))


def _with_one_of(operators: set[str], layout: Layout, random: Random) -> Layout:
    """Return the layout with a piece of one of these operators last, each operator as often."""
    usable = {name: each for name, each in PIECES.items() if each.since <= layout.opset}
    choices = [
        [n for n in usable if operator in usable[n].operators] for operator in sorted(operators)
    ]
    if not (choices := list(filter(None, choices))):
        return layout
    return layout._replace(pieces=(*layout.pieces[:-1], random.choice(random.choice(choices))))


def _draw_layout(random: Random, offer: Offer, quantizer: str, count: int) -> Layout:
    # Most models are of opset 13 or later, and scales for each channel need that.
    oldest = OLDEST_OPSET_TRIED if random.random() < 0.3 else min(13, offer.opset)
    opset, chosen = random.randint(oldest, offer.opset), QUANTIZERS[quantizer]
    pieces = random.choices(*_shares_of_pieces(opset, offer.operators), k=count)
    if chosen.opened == 1 or (count > 1 and random.random() < chosen.opened):
        pieces[0 if random.random() < 0.7 else random.randrange(count)] = random.choice(
            chosen.openers
        )
    shares = CONDITIONS | ({"long rows": 0.6} if chosen.mode == "nbits" else {})
    shares |= {} if chosen.mode == "static" else {"subgraph": 0.15}
    shares |= {"float16": 0} if opset < FLOAT16_SINCE else {}
    return Layout(
        tuple(pieces),
        opset,
        tuple(name for name, share in shares.items() if random.random() < share),
        *(
            "normal" if random.random() < 0.45 else random.choice(list(styles))
            for styles in (DATA_STYLES, WEIGHT_STYLES)
        ),
    )


@cache
def _shares_of_pieces(opset: int, registered: frozenset[str]) -> tuple[list[str], list[float]]:
    """Return the pieces of an opset, and how often to take each. Products have most to go wrong."""
    shares = {
        name: (3 if name in MULTIPLYING else 1) if registered & {*each.operators} else 0.25
        for name, each in PIECES.items()
        if each.since <= opset
    }
    return list(shares), list(shares.values())
