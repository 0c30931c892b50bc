"""Ranking a float model's weights by the harm that each way of rounding them would do.

One run shows every node its real inputs. Rounding to a step of `s` adds noise of `s**2 / 12`, so a
node's error follows from the energy of its input channels and the ranges of its weights. It is
held against the node's own output, row by row, so that a few huge tokens hide nothing. A few more
runs show how much of that reaches the outputs.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Iterator, Mapping, Tuple

from quantrepro.guest.files import cost_of
from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, Feeds, Network, Node, attributes_of
from quantrepro.guest.numbers.sensitivity import Probe, sensitivities
from quantrepro.guest.numbers.sizes import all_weights
from quantrepro.judge.sites import BLOCKS, Harms, Site

_WEIGHT_AT = {"Gather": (0,), "LSTM": (1, 2)}
_OPERATORS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Attention", "Gather", "LSTM")
_FEWEST_NUMBERS = 64
_MOST_FOLLOWERS = 3
"""Such as a sum and its activation. A chain of residual sums leads on to the model's end."""
_PROBED_NUMBERS = 8000
_MOST_ROWS = 256
_NUMBERS_AT_ONCE = 500_000
_USUAL_RANGE = 20.0
"""For a node that cannot be watched, as in a Loop: its input's range over its root mean square."""

Key = Tuple[str, str]
"""A weight's name, and the operator that reads it."""


@dataclass
class _Seen:
    """What a node was given. Each row's energies are shares of the energy of its result."""

    channels: Any = 0.0
    """The sum over rows of each input channel's energy."""
    per_unit: float = 0
    """The same for a noise of 1."""
    in_blocks: dict[int, Any] = field(default_factory=dict)
    """The same for each channel's noise, when a row is rounded to 8 bits in blocks."""
    as_input: float = 0
    """The same for a noise of 1 against the input's own energy."""
    rows: int = 0
    low: float = 0
    high: float = 0
    result_shape: tuple[int, ...] = ()
    """That of a number for each of its result's channels."""


def rank_sites(whole: Network, batches: Feeds, runs: int) -> list[Site]:
    """Return each weight that a quantizer could take, with the nodes that read it.

    The model is run on the batches, and then about so many `runs` on the first of them.
    """
    import numpy as np

    groups: dict[Key, list[Node]] = {}
    weights, network = all_weights(whole), whole.with_branches_of(batches)
    for node, name in _weighted(whole, weights):
        groups.setdefault((name, node.op_type), []).append(node)
    outer, running = ({node.name for node in each.proto.graph.node} for each in (whole, network))
    watched = {key: n for key, nodes in groups.items() for n in nodes[::-1] if n.name in running}
    weighted = {node.name for nodes in groups.values() for node in nodes}
    sites, probes = {}, {}
    with np.errstate(all="ignore"):
        seen: dict[Key, _Seen] = {}
        reach: dict[Key, float] = {}
        with suppress(Exception):  # it may run only if optimized, and its weights alone then tell
            seen = _watch(network, batches, watched)
        for key, nodes in groups.items():
            tensor, node = weights[key[0]], watched.get(key) or nodes[0]
            matrix = _as_matrix(node, whole.array_of(tensor))
            readers = {each.op_type for each in network.consumers.get(node.input[0], [])}
            sites[key] = site = Site(
                node.op_type,
                [each.name for each in nodes],
                list(dict.fromkeys(each.input[0] for each in nodes if each.op_type != "Gather")),
                depth=matrix.shape[0],
                results=matrix.shape[1],
                width=4 if tensor.data_type == FLOAT32 else 2,
                nested=any(each.name not in outer for each in nodes),
                harms=_harms(matrix, seen.get(key), not readers <= {*_OPERATORS, "Shape"}),
                followers=_followers(whole, node, weighted),
            )
            probe = _probe(node, matrix, seen.get(key), site.harms, len(sites))
            probes.update({key: probe} if probe and key in watched else {})
        with suppress(Exception):
            found = sensitivities(
                network, _first_rows(whole, batches[0]), list(probes.values()), runs
            )
            reach = dict(zip(probes, found))
    usual = float(np.median([*reach.values()] or [1]))
    return [replace(s, harms=s.harms.times(reach.get(key, usual))) for key, s in sites.items()]


def _first_rows(network: Network, batch: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a few dozen tokens, or one image, if the model takes any number of rows."""
    rows = {len(value) for value in batch.values() if value.ndim > 1}
    declared = [v.type.tensor_type.shape.dim for v in network.proto.graph.input if v.name in batch]
    if len(rows) != 1 or any(len(axes) > 1 and axes[0].dim_value > 0 for axes in declared):
        return batch
    count = -(-rows.pop() * _PROBED_NUMBERS // max(1, cost_of(batch)))
    return {name: value[:count] if value.ndim > 1 else value for name, value in batch.items()}


def _weighted(network: Network, weights: dict[str, Any]) -> Iterator[tuple[Node, str]]:
    for node in (node for node in nodes_of(network.proto.graph) if node.op_type in _OPERATORS):
        for name in (node.input[place] for place in _WEIGHT_AT.get(node.op_type, (1,))):
            tensor = weights.get(name)
            if tensor and tensor.data_type in (FLOAT32, FLOAT16) and tensor.dims[1:]:
                flat = len(tensor.dims) == 2 or node.op_type in ("Conv", "ConvTranspose", "LSTM")
                by_row = node.op_type != "Gather" or not attributes_of(node).get("axis")
                if flat and by_row and math.prod(tensor.dims) >= _FEWEST_NUMBERS:
                    yield node, name


def _followers(network: Network, node: Node, weighted: set[str]) -> list[str]:
    found: dict[str, Node] = {}
    waiting = [node]
    while waiting and len(found) < _MOST_FOLLOWERS:
        readers = (each for n in waiting.pop(0).output for each in network.consumers.get(n, []))
        new = {r.name: r for r in readers if r.name not in weighted and r.name not in found}
        found.update(new)
        waiting += new.values()
    return list(found)


def _as_matrix(node: Node, weight: Any) -> Any:
    """Return it with a row for each number that is summed, and a column for each result."""
    if node.op_type == "ConvTranspose":
        weight = weight.swapaxes(0, 1)
    if node.op_type == "LSTM":
        return weight.reshape(-1, weight.shape[-1]).T
    by_result = node.op_type.startswith(("Conv", "Gather")) or attributes_of(node).get("transB")
    return weight.reshape(len(weight), -1).T if by_result else weight


def _watch(network: Network, batches: Feeds, nodes: dict[Key, Node]) -> dict[Key, _Seen]:
    nodes = {key: node for key, node in nodes.items() if node.op_type not in _WEIGHT_AT}
    wanted = (name for node in nodes.values() for name in (node.input[0], node.output[0]))
    if not (names := [name for name in dict.fromkeys(wanted) if name in network.producers]):
        return {}
    run, seen = network.load(network.piece(names), batches), {key: _Seen() for key in nodes}
    for batch in batches:
        values = {**batch, **dict(zip(names, run([batch])[0]))}
        for key, node in nodes.items():
            if (given := values.get(node.input[0])) is not None and given.size:
                _note_rows(seen[key], node, given, values[node.output[0]])
        del values  # before the next batch's are made
    return {key: each for key, each in seen.items() if each.rows}


def _probe(node: Node, matrix: Any, seen: _Seen | None, harms: Harms, seed: int) -> Probe | None:
    import numpy as np

    if seen:
        shape, size = seen.result_shape, math.sqrt(seen.rows / seen.per_unit / seen.result_shape[0])
    elif node.op_type == "Gather":
        shape, size = matrix.shape[:1], float(matrix[:, :: -(-matrix.shape[1] // 1000)].std())
    else:
        return None
    noise = np.random.RandomState(seed).standard_normal(shape) * size
    return Probe(node, noise.astype(matrix.dtype), harms.per_channel + harms.input * bool(seen))


def _note_rows(seen: _Seen, node: Node, given: Any, result: Any) -> None:
    import numpy as np

    seen.low, seen.high = min(seen.low, float(given.min())), max(seen.high, float(given.max()))
    inputs, energies = _rows(node, given), _energies(_rows(node, result))
    by_pixel = node.op_type.startswith("Conv")
    seen.result_shape = (
        (result.shape[1], *[1] * (result.ndim - 2)) if by_pixel else result.shape[-1:]
    )
    if by_pixel or len(inputs) != len(energies):
        seen.channels += float(np.square(inputs).mean() / energies.mean())
        seen.per_unit += float(1 / energies.mean())
        seen.rows += 1
        return
    shares = 1 / _floored(energies)
    seen.channels += shares @ np.square(inputs)
    seen.per_unit += float(shares.sum())
    seen.as_input += float((inputs.shape[1] / _floored(_energies(inputs))).sum())
    seen.rows += len(inputs)
    for block in BLOCKS:
        largest = np.maximum.reduceat(np.abs(inputs), range(0, inputs.shape[1], block), axis=1)
        noise = (shares @ np.square(largest / 127) / 12).repeat(block)[: inputs.shape[1]]
        seen.in_blocks[block] = seen.in_blocks.get(block, 0) + noise


def _rows(node: Node, value: Any) -> Any:
    import numpy as np

    value = np.moveaxis(value, 1, -1) if node.op_type.startswith("Conv") else np.atleast_2d(value)
    rows = value.reshape(-1, value.shape[-1])
    most = max(8, min(_MOST_ROWS, _NUMBERS_AT_ONCE // rows.shape[1]))
    return rows[:: -(-len(rows) // most)].astype(float)


def _energies(rows: Any) -> Any:
    """A Softmax or a normalization takes away what a whole row shares."""
    centred = rows - rows.mean(1, keepdims=True) if rows.shape[1] > 1 else rows
    return (centred * centred).sum(1) + 1e-30


def _floored(energies: Any) -> Any:
    import numpy as np

    return np.maximum(energies, np.median(energies) / 100)


def _harms(matrix: Any, seen: _Seen | None, shares_input: bool) -> Harms:
    """Static quantization rounds an input for all its readers, as for a sum that skips the node."""
    import numpy as np

    inner, smallest = len(matrix), min(BLOCKS)
    row_energy, lows, highs = [], [], []
    for start in range(0, inner, smallest):
        part = matrix[start : start + smallest].astype(np.float32, copy=False)
        row_energy.append(np.einsum("kn,kn->k", part, part))
        lows.append(np.minimum(part.min(0), 0))
        highs.append(np.maximum(part.max(0), 0))
    energy, low, high = np.concatenate(row_energy).astype(float), np.array(lows), np.array(highs)
    if not seen:  # as if its inputs were noise of size 1
        seen = _Seen(1 / energy.sum(), 1 / energy.sum(), rows=1, high=_USUAL_RANGE)
    channels = np.broadcast_to(seen.channels, inner)

    def harm(noise: Any) -> float:
        return float(np.nan_to_num(noise / seen.rows, nan=0, posinf=1e6))

    def of_the_weight(noises: Any) -> float:
        """`noises` are those of each row. Rounding costs no weight more than its own size."""
        return harm(channels @ np.minimum(noises, energy))

    def in_blocks(block: int) -> float:
        starts = range(0, len(low), block // smallest)
        ranges = np.maximum.reduceat(high, starts) - np.minimum.reduceat(low, starts)
        noises = np.einsum("bn,bn->b", ranges, ranges) / 15**2 / 12
        return of_the_weight(noises.repeat(block)[:inner])

    largest = np.maximum(high.max(0), -low.min(0)).astype(float)
    noise = ((seen.high - seen.low) / 255) ** 2 / 12
    whole = harm(seen.per_unit * energy.sum() * noise)
    return Harms(
        per_channel=of_the_weight(np.square(largest / 127).sum() / 12),
        per_tensor=of_the_weight(len(largest) * ((high.max() - low.min()) / 255) ** 2 / 12),
        four_bits=[in_blocks(block) for block in BLOCKS],
        input=whole,
        input_elsewhere=harm(seen.as_input * noise) if shares_input else 0,
        input_in_blocks=[
            harm(seen.in_blocks[block] @ energy) if seen.in_blocks else whole / 10
            for block in BLOCKS
        ],
    )
