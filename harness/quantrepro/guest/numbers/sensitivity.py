"""How much of an error at a node reaches a model's outputs.

That differs a hundredfold, and is often most for the first few nodes. Noise is added after a group
of nodes at a time, in one session, and the groups that matter most are divided further.
"""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple, Sequence

from quantrepro.guest.decoders import is_cache_output
from quantrepro.guest.numbers.network import Network, Node, Piece

_NOISE = 1e-4
"""Its energy over that of the node's result: small, so that errors add up."""
_LEAST = 0.05
"""Of the median. One draw of noise can happen to do nothing."""


class Probe(NamedTuple):
    node: Node
    noise: Any
    """What has as much energy as the node's result, in a shape that can be added to that."""
    stake: float
    """The node's own error."""


def sensitivities(
    network: Network, batch: Mapping[str, Any], probes: Sequence[Probe], runs: int
) -> list[float]:
    """Return the outputs' error for each unit at a probe, from about so many runs of the model."""
    import numpy as np

    if not (probes and (effect := _effect_of_noise(network, batch, probes))):
        return [1.0] * len(probes)
    count = len(probes)
    # The first nodes, and the last, which is often a head, each get a group of their own.
    starts = sorted({0, count - 1, *(2**n for n in range(count.bit_length()) if 2**n < count)})
    groups = {range(*ends): effect(range(*ends)) for ends in zip(starts, [*starts[1:], count])}
    for _ in range((runs - len(groups)) // 2):
        stakes = {g: groups[g] * sum(probes[n].stake for n in g) for g in groups if len(g) > 1}
        if not stakes:
            break
        group = max(stakes, key=stakes.__getitem__)
        del groups[group]
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            groups[half] = effect(half)
    found = np.zeros(count)
    for group, value in groups.items():
        found[group] = value
    return list(map(float, found.clip(_LEAST * np.median(found) or 1e-6, 1e6)))


def _effect_of_noise(
    network: Network, batch: Mapping[str, Any], probes: Sequence[Probe]
) -> Callable[[range], float] | None:
    """Return what gives the mean sensitivity of some probes, if any output can show it."""
    import numpy as np

    outputs = [name for name in network.outputs if not is_cache_output(name)] or network.outputs
    names = [f"quantrepro_noise_{number}" for number in range(len(probes))]
    silence = {name: np.zeros_like(probe.noise) for name, probe in zip(names, probes)}
    piece = _with_additions(
        network.piece(outputs), {p.node.output[0]: n for p, n in zip(probes, names)}
    )
    run = network.load(piece, [{**batch, **silence}])
    [expected] = run([{**batch, **silence}])
    telling = [n for n, x in enumerate(expected) if getattr(x, "ndim", 0) and x.dtype.kind == "f"]

    def effect(group: range) -> float:
        noise = {names[n]: probes[n].noise * probes[n].noise.dtype.type(_NOISE**0.5) for n in group}
        [actual] = run([{**batch, **silence, **noise}])
        same = [n for n in telling if actual[n].shape == expected[n].shape and expected[n].size]
        errors = [_error(actual[n], expected[n]) for n in same]
        return float(np.nan_to_num(max(errors, default=0))) / _NOISE / len(group)

    return effect if telling else None


def _with_additions(piece: Piece, additions: Mapping[str, str]) -> Piece:
    """Return the piece with an input added to each of some tensors."""
    from copy import deepcopy

    from onnx import helper

    nodes, inputs = [], list(piece.inputs)
    for node in piece.nodes:
        if added := additions.get(result := node.output[0]):
            node = deepcopy(node)
            node.output[0] = f"{added}_before"
            nodes += [node, helper.make_node("Add", [node.output[0], added], [result])]
            inputs.append(added)
        else:
            nodes.append(node)
    return piece._replace(nodes=nodes, inputs=inputs)


def _error(actual: Any, expected: Any) -> float:
    """Return the error's energy over the output's, but for what a whole row shares."""
    apart = actual - expected
    if expected.ndim > 1 and expected.shape[-1] > 1:
        apart, expected = (x - x.mean(-1, keepdims=True) for x in (apart, expected))
    return float((apart * apart).sum(dtype=float) / (expected * expected).sum(dtype=float))
