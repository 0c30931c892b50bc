"""The sweep: every operator in all its forms, and beside every other, under the common recipes.

Random plans are mostly large, and have rare options. The bugs that most users meet need neither.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations_with_replacement, product
from random import Random
from typing import NamedTuple

from quantrepro.hunt.graphs.assembly import Layout, assemble
from quantrepro.hunt.graphs.builder import EVEN_ODDS
from quantrepro.hunt.graphs.forms import Form, form_of, has_weights
from quantrepro.hunt.graphs.pieces import PIECES
from quantrepro.hunt.offer import Offer
from quantrepro.hunt.plans import Plan
from quantrepro.hunt.recipes import COMMON_TYPES, PER_CHANNEL, QUANTIZERS

Pair = tuple[tuple[str, Hashable], tuple[str, Hashable]]
"""Two parts of a form, each with its value."""

_OPENER = "plain MatMul"
"""It comes first where an operator is quantized only behind another that is."""
_IN_FLOAT = "Tanh"
"""It stands for the neighbours that no quantizer knows."""
_OPSETS = (11, 13, 19, 21)
"""Exporters write these, and between them they have each way to spell the registered operators."""
_ALWAYS = (EVEN_ODDS, "blocks of channels")
_SECOND_READER = (*_ALWAYS, "outputs used again")
_CONDITIONS = (_ALWAYS, _ALWAYS, (*_ALWAYS, "computed weights"), _SECOND_READER)
_STYLES = (*[("normal", "normal")] * 4, ("positive", "positive"), ("negative", "positive"))
"""Of data and weights. The last two give the opener a result of one sign."""
_NEW_RIVALS, _OLD_RIVALS = 3, 2
"""Forms that are drawn for each one that is taken."""
_PATIENCE = 12
"""After so many turns in a row whose forms had nothing new, an operator is done."""
_TRIES_TO_JOIN = 6


class Draft(NamedTuple):
    """A plan but for its quantizer."""

    seed: int
    layout: Layout
    types: int
    """A place among a quantizer's common types."""
    per_channel: bool


def sweep(seed: int, offer: Offer) -> Iterator[Plan]:
    """Yield the plans. Operators take turns, so that a short hunt gets a fair sample."""
    random = Random(f"sweep {seed}")
    pieces = swept_pieces(offer)
    random.shuffle(pieces)
    forms = _by_turns(_forms(random, offer, *each) for each in product(pieces, [False, True]))
    neighbours = _neighbours(random, offer, [*pieces, _IN_FLOAT])
    for draft in _by_turns([forms, forms, forms, neighbours]):  # three turns in four
        yield from _plans(draft, offer)


def swept_pieces(offer: Offer) -> list[str]:
    """Return the pieces that are one operator which the release quantizes."""
    return [
        name
        for name, each in PIECES.items()
        if (name in offer.operators or name == "embedding") and each.since <= offer.opset
    ]


def _forms(random: Random, offer: Offer, name: str, per_channel: bool) -> Iterator[Draft]:
    """Yield drafts until no more turn up in which two values of a form meet for the first time.

    A draft that was the first to have some value is drawn again, at other opsets and with other
    types. So a rare value meets each of those without having to turn up by chance each time.
    `per_channel` is tried only where the node has weights.
    """
    met, parts, firsts, idle = set[Pair](), set[str](), list[Draft](), 0

    def draw(like: Draft | None) -> Draft:
        conditions = like.layout.conditions if like else random.choice(_CONDITIONS)
        draft = _draft(random, offer, (name,), conditions)._replace(per_channel=per_channel)
        return draft._replace(seed=like.seed) if like else draft

    while idle < _PATIENCE:
        again = random.sample(firsts, min(len(firsts), _OLD_RIVALS))
        forms = {draft: _form_of_last(draft) for draft in map(draw, [None] * _NEW_RIVALS + again)}
        parts.update(*forms.values())
        new = {
            draft: _pairs(form, parts) - met if has_weights(form) or not per_channel else set()
            for draft, form in forms.items()
        }
        best = max(new, key=lambda draft: len(new[draft]))
        idle = 0 if new[best] else idle + 1
        if any(one == other for one, other in new[best]):
            firsts.append(best)
        if new[best]:
            met |= new[best]
            yield best


def _form_of_last(draft: Draft) -> Form:
    graph, layout = assemble(draft.layout, draft.seed).model.graph, draft.layout
    (operator,) = PIECES[layout.pieces[-1]].operators
    node = [node for node in graph.node if node.op_type == operator][-1]
    around: Form = {"opset": layout.opset, "conditions": layout.conditions, "data": layout.data}
    return form_of(node, graph) | around | {"types": draft.types}


def _pairs(form: Form, parts: set[str]) -> set[Pair]:
    """Each value is also paired with itself. To lack a part is a value too.

    A second reader of a result keeps nodes from being fused or removed, which hides bugs. So where
    there is one, a value meets only that condition.
    """
    values = [(part, form.get(part)) for part in sorted(parts)]
    pairs, hiding = set(combinations_with_replacement(values, 2)), ("conditions", _SECOND_READER)
    return {pair for pair in pairs if hiding in pair} if hiding in values else pairs


def _neighbours(random: Random, offer: Offer, pieces: list[str]) -> Iterator[Draft]:
    """Yield a draft for each two pieces of which the second can read the first one's result."""
    for pair in random.sample(list(product(pieces, repeat=2)), len(pieces) ** 2):
        drafts = (_draft(random, offer, pair, ()) for _ in range(_TRIES_TO_JOIN))
        if joined := next(filter(_is_joined, drafts), None):
            yield joined


def _is_joined(draft: Draft) -> bool:
    """If their ranks do not fit, a Reshape or a new input comes between them."""
    first, second = (PIECES[name].operators[0] for name in draft.layout.pieces[-2:])
    nodes = assemble(draft.layout, draft.seed).model.graph.node
    results = {name for node in nodes[:-1] if node.op_type == first for name in node.output}
    return nodes[-1].op_type == second and not results.isdisjoint(nodes[-1].input)


def _draft(
    random: Random, offer: Offer, pieces: tuple[str, ...], conditions: tuple[str, ...]
) -> Draft:
    since = max(PIECES[name].since for name in pieces)
    opsets = [opset for opset in _OPSETS if since <= opset <= offer.opset] or [offer.opset]
    pieces = pieces if _opens(pieces[0]) else (_OPENER, *pieces)
    layout = Layout(pieces, random.choice(opsets), conditions, *random.choice(_STYLES))
    return Draft(random.getrandbits(48), layout, random.randrange(3), random.random() < 0.4)


def _opens(piece: str) -> bool:
    return any(piece in each.openers for each in QUANTIZERS.values())


def _plans(draft: Draft, offer: Offer) -> Iterator[Plan]:
    """Yield a plan for each quantizer that has something to do in the graph."""
    for name, offered in offer.settings.items():
        quantizer = QUANTIZERS[name]
        types = [each for each in COMMON_TYPES if each in offered]
        if types and (quantizer.mode == "static" or {*quantizer.openers} & {*draft.layout.pieces}):
            channels = [PER_CHANNEL] * (draft.per_channel and PER_CHANNEL in offered)
            settings = (types[draft.types % len(types)], *channels)
            yield Plan(draft.seed, draft.layout, name, settings)


def _by_turns(sources: Iterable[Iterator[Draft]]) -> Iterator[Draft]:
    left = list(sources)
    while left:
        source = left.pop(0)
        if draft := next(source, None):
            yield draft
            left.append(source)
