"""Models with a key-value cache: which inputs hold it, and how one step leads to the next.

Inputs are known by the names that Optimum, ORT's own exporters and GenAI give them, as the outputs
of a tokenizer are.
"""

from __future__ import annotations

import re
from typing import Any, Dict, Iterator, NamedTuple, Sequence

from quantrepro.guest.graphs import Array, weight_names
from quantrepro.guest.runtimes import Session

TOKENS = ("input_ids", "decoder_input_ids")
MASKS = ("attention_mask", "decoder_attention_mask")
POSITIONS = ("position_ids", "cache_position")
SWITCH = "use_cache_branch"
"""By it, a merged model chooses between the first pass and a later step."""
STEPS = 4
"""How many tokens are generated after the first pass."""
LENGTH_AXIS = -2

_PAST = re.compile(r"^past(_key_values)?")
_OF_THE_ENCODER = re.compile(r"\.encoder\.|_cross_")

Feeds = Dict[str, Array]


def is_cache_output(name: str) -> bool:
    return name.startswith("present")


def is_cache_input(name: str) -> bool:
    return bool(_PAST.match(name))


def present_of(past: str) -> str:
    """Return the name of the output that an input of the cache comes from."""
    return _PAST.sub("present", past)


def grows(past: str) -> bool:
    """The keys and values of an encoder's output stay as the first pass made them."""
    return not _OF_THE_ENCODER.search(past)


class Pass(NamedTuple):
    """One call of a decoder."""

    feeds: Feeds
    outputs: Sequence[Any]


class Decoder(NamedTuple):
    tokens: str
    """The input that takes them."""
    caches: tuple[str, ...]
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, graph: Any) -> Decoder | None:
        """Return `None` unless the model takes tokens and a cache that can be of any length."""
        inputs = {v.name: v for v in graph.input if v.name not in weight_names(graph)}
        outputs = tuple(value.name for value in graph.output)
        caches = tuple(filter(is_cache_input, inputs))
        axes = [inputs[name].type.tensor_type.shape.dim for name in caches]
        free = all(len(each) > 2 and each[LENGTH_AXIS].dim_value <= 0 for each in axes)
        given_back = all(present_of(name) in outputs for name in caches if grows(name))
        tokens = next((name for name in TOKENS if name in inputs), None)
        return cls(tokens, caches, outputs) if tokens and caches and free and given_back else None

    def steps(self, session: Session, first: Pass, tokens: Sequence[Array] = ()) -> Iterator[Pass]:
        """Yield the steps that follow a first pass, each on the cache that the last one gave.

        Without `tokens`, each step takes the likeliest one. Given the float model's, a quantized
        model is asked the same questions, and its answers can be compared.
        """
        last = first
        for number in range(len(tokens) or STEPS):
            token = tokens[number] if tokens else last.outputs[0][:, -1:].argmax(-1)
            feeds = self._next_feeds(last, token)
            last = Pass(feeds, session.run(None, feeds))
            yield last

    def can_step(self, first: Pass) -> bool:
        """Whether its first output holds scores for each token that it was given."""
        scores = first.outputs[0]
        return bool(scores.ndim == 3 and scores.shape[:2] == first.feeds[self.tokens].shape)

    def _next_feeds(self, last: Pass, token: Array) -> Feeds:
        import numpy as np

        feeds, given = dict(last.feeds), dict(zip(self.outputs, last.outputs))
        feeds[self.tokens] = token.astype(feeds[self.tokens].dtype)
        for name in self.caches:
            # A merged model's later steps give nothing for the encoder's part.
            if (present := given.get(present_of(name))) is not None and present.size:
                feeds[name] = present
        for name in feeds.keys() & MASKS:
            feeds[name] = np.concatenate([feeds[name], np.ones_like(feeds[name][:, :1])], 1)
        for name in feeds.keys() & POSITIONS:
            feeds[name] = feeds[name][..., -1:] + 1
        for name in feeds.keys() & {SWITCH}:
            feeds[name] = np.ones_like(feeds[name])
        return feeds


def paired_steps(
    decoder: Decoder | None, sessions: Sequence[Session], firsts: Sequence[Pass]
) -> list[tuple[Pass, Pass]]:
    """Return the quantized and float models' steps, from each one's session and first pass."""
    if not (decoder and (expected := float_steps(decoder, sessions[1], firsts[1]))):
        return []
    tokens = [step.feeds[decoder.tokens] for step in expected]
    return list(zip(decoder.steps(sessions[0], firsts[0], tokens), expected))


def float_steps(decoder: Decoder | None, session: Session, first: Pass) -> list[Pass]:
    """There are none if the float model refuses them, as it does once its context is full."""
    try:
        return list(decoder.steps(session, first)) if decoder and decoder.can_step(first) else []
    except MemoryError:
        raise
    except Exception:
        return []
