"""Ranking a float model's weights by the harm that each way of rounding them would do.

One run shows every node its real inputs. Rounding to a step of `s` adds noise of `s**2 / 12`, so a
node's error follows from the energy of its input channels and the ranges of its weights. It is
held against the node's own output, row by row, so that a few huge tokens hide nothing. A node in a
residual branch counts for that branch's share of the sum.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Iterator

from quantrepro.guest.graphs import nodes_of
from quantrepro.guest.models import names_read_by
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, Feeds, Network, Node, attributes_of
from quantrepro.guest.numbers.sizes import all_weights
from quantrepro.judge.sites import BLOCKS, Harms, Site

_WEIGHT_AT = {"Gather": (0,), "LSTM": (1, 2)}
_OPERATORS = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Attention", "Gather", "LSTM")
_FEWEST_NUMBERS = 64
_MOST_ROWS = 256
_NUMBERS_AT_ONCE = 4_000_000
_USUAL_RANGE, _USUAL_BRANCH, _LEAST_BRANCH = 20.0, 0.1, 0.02
"""For a node that cannot be watched, as in an If: its input's range over its root mean square, and
a branch's share of the energy."""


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
    branch: list[float] = field(default_factory=list)


def rank_sites(network: Network, batches: Feeds) -> list[Site]:
    """Return each weight that a quantizer could take, with the nodes that read it."""
    import numpy as np

    groups: dict[tuple[str, str], list[Node]] = {}
    weights = all_weights(network)
    for node, name in _weighted(network, weights):
        groups.setdefault((name, node.op_type), []).append(node)
    outer = {node.name for node in network.proto.graph.node}
    watched = {key: nodes[0] for key, nodes in groups.items() if nodes[0].name in outer}
    sums = _residual_sums(network)
    with np.errstate(all="ignore"):
        seen = _watch(network, batches, watched, sums)
        sites = []
        for (name, operator), nodes in groups.items():
            tensor, own = weights[name], seen.get((name, operator))
            branch = _USUAL_BRANCH if nodes[0].name in sums else 1
            branch = (
                max(float(np.mean(own.branch)), _LEAST_BRANCH) if own and own.branch else branch
            )
            matrix = _as_matrix(nodes[0], network.array_of(tensor))
            readers = {each.op_type for each in network.consumers.get(nodes[0].input[0], [])}
            site = Site(
                operator,
                [node.name for node in nodes],
                list(dict.fromkeys(node.input[0] for node in nodes if operator != "Gather")),
                depth=matrix.shape[0],
                results=matrix.shape[1],
                width=4 if tensor.data_type == FLOAT32 else 2,
                nested=any(node.name not in outer for node in nodes),
                harms=_harms(matrix, own, branch, not readers <= {*_OPERATORS, "Shape"}),
            )
            sites.append(site)
    return sites


def _weighted(network: Network, weights: dict[str, Any]) -> Iterator[tuple[Node, str]]:
    for node in (node for node in nodes_of(network.proto.graph) if node.op_type in _OPERATORS):
        for name in (node.input[place] for place in _WEIGHT_AT.get(node.op_type, (1,))):
            tensor = weights.get(name)
            if tensor and tensor.data_type in (FLOAT32, FLOAT16) and tensor.dims[1:]:
                flat = len(tensor.dims) == 2 or node.op_type in ("Conv", "ConvTranspose", "LSTM")
                by_row = node.op_type != "Gather" or not attributes_of(node).get("axis")
                if flat and by_row and math.prod(tensor.dims) >= _FEWEST_NUMBERS:
                    yield node, name


def _as_matrix(node: Node, weight: Any) -> Any:
    """Return it with a row for each number that is summed, and a column for each result."""
    if node.op_type == "ConvTranspose":
        weight = weight.swapaxes(0, 1)
    if node.op_type == "LSTM":
        return weight.reshape(-1, weight.shape[-1]).T
    by_result = node.op_type.startswith(("Conv", "Gather")) or attributes_of(node).get("transB")
    return weight.reshape(len(weight), -1).T if by_result else weight


def _residual_sums(network: Network) -> dict[str, tuple[str, str]]:
    """For each node in a residual branch, return the branch's result and the sum that it joins."""
    nodes = list(nodes_of(network.proto.graph))
    ancestors: dict[str, int] = {}
    """For each tensor, a bit for its own node and for each that it depends on."""
    sums: dict[str, tuple[str, str]] = {}
    unplaced = 0
    for number, node in enumerate(nodes):
        inputs = [ancestors.get(name, 0) for name in names_read_by(node)]
        own = 1 << number
        for each in inputs:
            own |= each
        ancestors.update(dict.fromkeys(node.output, 0 if node.op_type == "Shape" else own))
        unplaced |= (node.op_type in _OPERATORS) << number
        if node.op_type == "Add" and len(inputs) == 2:
            (skip, _), (branch, name) = sorted(zip(inputs, node.input))
            inside = branch & ~skip & unplaced
            # The skipped tensor must itself come from weights: a mask does not.
            if inside and skip & branch == skip and _has_weights(nodes, skip):
                sums.update((nodes[n].name, (name, node.output[0])) for n in _bits(inside))
                unplaced &= ~inside
    return sums


def _has_weights(nodes: list[Node], bits: int) -> bool:
    return any(
        nodes[n].op_type.startswith(("Conv", "MatMul", "Gemm", "Layer")) for n in _bits(bits)
    )


def _bits(number: int) -> list[int]:
    return [place for place, bit in enumerate(bin(number)[:1:-1]) if bit == "1"]


def _watch(
    network: Network,
    batches: Feeds,
    nodes: dict[tuple[str, str], Node],
    sums: dict[str, tuple[str, str]],
) -> dict[tuple[str, str], _Seen]:
    import numpy as np

    nodes = {key: node for key, node in nodes.items() if node.op_type not in _WEIGHT_AT}
    wanted = [n for d in nodes.values() for n in (d.input[0], d.output[0], *sums.get(d.name, ()))]
    names = [name for name in dict.fromkeys(wanted) if name in network.producers]
    seen = {key: _Seen() for key in nodes}
    run = network.load(network.piece(names), batches) if names else None
    for batch in batches if run else ():
        assert run
        values = {**batch, **dict(zip(names, run([batch])[0]))}
        for key, node in nodes.items():
            if (given := values.get(node.input[0])) is not None and given.size:
                _note_rows(seen[key], node, given, values[node.output[0]])
            parts = [values[name] for name in sums.get(node.name, ())]
            if parts and parts[0].shape == parts[1].shape and parts[0].size:
                branch, total = (_energies(_rows(node, part)) for part in parts)
                seen[key].branch.append(min(1, float(np.median(branch / total))))
        del values
    return {key: each for key, each in seen.items() if each.rows}


def _note_rows(seen: _Seen, node: Node, given: Any, result: Any) -> None:
    import numpy as np

    seen.low, seen.high = min(seen.low, float(given.min())), max(seen.high, float(given.max()))
    inputs, energies = _rows(node, given), _energies(_rows(node, result))
    if node.op_type.startswith("Conv") or len(inputs) != len(energies):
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
    most = max(8, min(_MOST_ROWS, _NUMBERS_AT_ONCE // 8 // rows.shape[1]))
    return rows[:: -(-len(rows) // most)].astype(float)


def _energies(rows: Any) -> Any:
    """A Softmax or a normalization takes away what a whole row shares."""
    centred = rows - rows.mean(1, keepdims=True) if rows.shape[1] > 1 else rows
    return (centred * centred).sum(1) + 1e-30


def _floored(energies: Any) -> Any:
    import numpy as np

    return np.maximum(energies, np.median(energies) / 100)


def _harms(matrix: Any, seen: _Seen | None, branch: float, shares_input: bool) -> Harms:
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
        return float(np.nan_to_num(branch * noise / seen.rows, nan=0, posinf=1e6))

    def in_blocks(block: int) -> float:
        starts = range(0, len(low), block // smallest)
        ranges = np.maximum.reduceat(high, starts) - np.minimum.reduceat(low, starts)
        steps = np.einsum("bn,bn->b", ranges, ranges) / 15**2
        return harm(np.add.reduceat(channels, range(0, inner, block)) @ steps / 12)

    largest = np.maximum(high.max(0), -low.min(0)).astype(float)
    noise = ((seen.high - seen.low) / 255) ** 2 / 12
    whole = harm(seen.per_unit * energy.sum() * noise)
    return Harms(
        per_channel=harm(channels.sum() * np.square(largest / 127).sum() / 12),
        per_tensor=harm(channels.sum() * len(largest) * ((high.max() - low.min()) / 255) ** 2 / 12),
        four_bits=[in_blocks(block) for block in BLOCKS],
        input=whole,
        input_elsewhere=harm(seen.as_input * noise / branch) if shares_input else 0,
        input_in_blocks=[
            harm(seen.in_blocks[block] @ energy) if seen.in_blocks else whole / 10
            for block in BLOCKS
        ],
    )
