"""One head of masked attention, for `attention_mask` and `reducemin_warnings`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Raises, normal, save_graph

NAN_ZERO_POINT = Raises(
    "ValueError",
    "cannot convert float NaN to integer",
    inside="compute_scale_zp",
    given="static",
    means="An attention mask of −inf gives a tensor an infinite range, so its zero point is NaN.",
    when="the model masks values with −inf, as before the Softmax of attention",
)

_WEIGHTS = {"keys": normal(8, 16, seed=1, scale=0.5), "values": normal(16, 8, seed=2)}
_QUERIES, _KEEP = normal(16, 8), np.arange(16) < 12

WHERE_BATCH = {"queries": _QUERIES, "keep": _KEEP}


def masked_with(value: float) -> dict[str, Any]:
    """Return a batch whose added mask is `value` at the last 4 of 16 tokens, and 0 elsewhere."""
    return {"queries": _QUERIES, "mask": np.where(_KEEP, 0, value).astype(np.float32)}


def save_added_mask(path: Path) -> None:
    graph = """(float[16,8] queries, float[16] mask) => (float[16,8] y) {
        scores = MatMul(queries, keys)
        masked = Add(scores, mask)
        attention = Softmax<axis=1>(masked)
        y = MatMul(attention, values)
    }"""
    save_graph(path, graph, _WEIGHTS)


def save_where_mask(path: Path) -> None:
    graph = """(float[16,8] queries, bool[16] keep) => (float[16,8] y) {
        scores = MatMul(queries, keys)
        masked = Where(keep, scores, sentinel)
        attention = Softmax<axis=1>(masked)
        y = MatMul(attention, values)
    }"""
    save_graph(path, graph, _WEIGHTS, sentinel=np.float32(-np.inf))
