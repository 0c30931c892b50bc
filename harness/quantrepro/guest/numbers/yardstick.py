"""What correct rounding would cost a step: its float nodes, with their weights rounded by numpy.

Only the widths, and how many scales a weight has, are taken from the quantized model.
"""

from __future__ import annotations

import math
from copy import deepcopy
from typing import Any, Iterator

from quantrepro.guest.graphs import Array, initializers_within, subgraphs_of
from quantrepro.guest.numbers.network import FLOAT16, FLOAT32, INT32, Feeds, Network, Node
from quantrepro.guest.numbers.pairing import Pairing, Step
from quantrepro.guest.numbers.rounding import HALF, Grid
from quantrepro.guest.numbers.weights import Stored, sketch, sketch_of, stored_weights

_SCALES_A_WEIGHT = ("BatchNormalization", "Mul")


def with_correct_rounding(
    pairing: Pairing, step: Step, feeds: Feeds, seed: int
) -> list[Any] | None:
    """Return a step's values with its weights and its inner tensors rounded, if any are.

    Seed 0 rounds to the nearest level. Any other adds noise of that size, as another grid would.
    """
    import numpy as np

    network, random = pairing.original, np.random.RandomState(seed) if seed else None
    weights = dict(_noisy_weights(pairing, step, random))
    if not step.inner_bits:
        return network.run(step.original, feeds, weights=weights) if weights else None
    bits = step.inner_bits

    def noisy(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(noisy, value))
        numbers = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 1
        steps = _largest_finite(value) / _highest_level(bits) if numbers else 0
        return _dithered(value, steps, random) if numbers else value

    if any(any(subgraphs_of(node)) for node in step.original.nodes):  # they may read any weight
        matrices = [
            n
            for n in step.original.weights
            if _is_float(network, n) and network.weights[n].dims[1:]
        ]
        weights = {**{name: noisy(network.array(name)) for name in matrices}, **weights}
    known = [{name: noisy(value) for name, value in batch.items()} for batch in feeds]
    for node in step.original.nodes:
        piece = network.part([_with_noisy_subgraphs(node, noisy)], list(filter(None, node.output)))
        for batch, outputs in zip(known, network.load(piece, known, weights=weights)(known)):
            batch.update(zip(piece.outputs, map(noisy, outputs)))
    return [batch[step.tensor] for batch in known]


def step_of_bias(pairing: Pairing, step: Step) -> float:
    """Return the step of an int32 bias, which ONNX fixes at the input's times the weight's."""
    network = pairing.quantized
    kinds = [network.weights[n].data_type for n in step.quantized.weights if n in network.weights]
    roundings = [
        step.rounds.get(name) or pairing.twins[name].rounding for name in step.original.inputs
    ]
    inputs = [abs(rounding.scale) for rounding in roundings if isinstance(rounding, Grid)]
    stored = stored_weights(network, step.quantized) if INT32 in kinds and inputs else []
    weights = [float(abs(each.scales).max()) for each in stored if each.scales is not None]
    return max(inputs) * max(weights) if weights else 0


def _noisy_weights(pairing: Pairing, step: Step, random: Any) -> Iterator[tuple[str, Array]]:
    import numpy as np

    network = pairing.original
    floats = [name for name in step.original.weights if _is_float(network, name)]
    twins, strays = _stored_twins(pairing, step, floats)
    folded = any(node.op_type in _SCALES_A_WEIGHT for node in step.original.nodes[1:])
    for name in floats:
        matrix = len(network.weights[name].dims) > 1
        twin = twins.get(name) or (strays[0] if strays and matrix else None)
        if twin:
            weight = network.array(name)
            steps = _steps_like(weight, twin)
            # It may have been scaled by channel, or joined with others, before it was rounded.
            if twin.spread and matrix and (folded or name not in twins):
                steps = (np.abs(weight) if random else weight.std()) / twin.spread
            yield name, _dithered(weight, steps, random)
        elif pairing.half:  # as a quantized float16 model seems to be too, by its float16 scales
            yield name, HALF.rounded(network.array(name))


def _stored_twins(
    pairing: Pairing, step: Step, floats: list[str]
) -> tuple[dict[str, Stored], list[Stored]]:
    """Return how each float weight is stored, and the stored ones that are of no float one's size.

    The narrowest of those comes first.
    """
    network, twins, strays = pairing.original, {}, []
    own = {each.size for each in stored_weights(network, step.original)}
    for stored in stored_weights(pairing.quantized, step.quantized):
        alike = [name for name in floats if math.prod(network.weights[name].dims) == stored.size]
        if alike[1:] and (seen := sketch_of(pairing.quantized, stored.reader, stored.number)):
            distances = {name: seen.distance_to(sketch(network.array(name))) for name in alike}
            alike.sort(key=lambda name: (distances[name], name in twins))
        else:
            alike.sort(key=lambda name: name in twins)
        if alike:
            twins[alike[0]] = stored
        elif stored.size not in own:
            strays.append(stored)
    return twins, sorted(strays, key=lambda each: each.bits)


def _is_float(network: Network, name: str) -> bool:
    return name in network.weights and network.weights[name].data_type in (FLOAT32, FLOAT16)


def _steps_like(weight: Array, stored: Stored) -> Any:
    """Return each number's step, if the largest that shares its scale gets the highest level."""
    import numpy as np

    tops = _largest_by_scale(weight, stored)
    if not stored.floats:
        return tops / _highest_level(stored.bits)
    scales = np.where(tops > 0, tops, 1) / stored.floats.largest
    return stored.floats.steps(weight / scales) * scales


def _largest_by_scale(weight: Array, stored: Stored) -> Any:
    """Divide a weight up as its scales suggest, and return each part's largest size."""
    import numpy as np

    if stored.scales is None or stored.scales.size == 1:
        return _largest_finite(weight)
    wanted = np.sort(np.abs(stored.scales.ravel().astype(np.float64)))
    sizes, ways = np.abs(weight), []
    for axis, length in enumerate(weight.shape):
        if length == wanted.size:
            others = tuple(n for n in range(weight.ndim) if n != axis)
            ways.append((sizes.max(others, keepdims=True), axis, 1))
        blocks, left = divmod(wanted.size * length, weight.size)
        if blocks and not left:
            block = 2 ** int(np.ceil(np.log2(length / blocks)))
            if -(-length // block) == blocks:
                starts = np.arange(0, length, block)
                tops = np.maximum.reduceat(sizes, starts, axis)
                if stored.shifted:
                    above, below = (np.maximum.reduceat(x, starts, axis) for x in (weight, -weight))
                    tops = (above.clip(0) + below.clip(0)) / 2
                ways.append((tops, axis, block))
    if not ways:
        return _largest_finite(weight)

    def misfit(way: tuple[Array, int, int]) -> float:
        return float(np.log((np.sort(way[0].ravel()) + 1e-30) / (wanted + 1e-30)).std())

    tops, axis, block = min(ways, key=misfit)
    return tops.repeat(block, axis).take(range(weight.shape[axis]), axis) if block > 1 else tops


def _largest_finite(values: Array) -> float:
    import numpy as np

    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _highest_level(bits: int) -> float:
    return float(2 ** (bits - 1)) - 0.5


def _dithered(values: Array, steps: Any, random: Any) -> Array:
    """Round, or add the noise of rounding. Zero stays zero, as it does on any grid."""
    import numpy as np

    if random is None:
        steps = np.where(steps > 0, steps, 1).astype(np.float32)
        return np.asarray(np.rint(values / steps) * steps, values.dtype)
    noise = np.resize(random.uniform(-0.5, 0.5, min(values.size, 1_000_003)), values.shape)
    return np.asarray(values + noise.astype(np.float32) * steps * (values != 0), values.dtype)


def _with_noisy_subgraphs(node: Node, noisy: Any) -> Node:
    from onnx import numpy_helper

    copy = deepcopy(node)
    for tensor in initializers_within([copy]):
        if len(tensor.dims) > 1 and tensor.data_type == FLOAT32 and not tensor.external_data:
            weight = noisy(numpy_helper.to_array(tensor))
            tensor.CopyFrom(numpy_helper.from_array(weight, tensor.name))
    return copy
