"""Whether a runtime computes a quantized model as it is specified, and if not, at which node.

Correct kernels round differently, and a model can amplify that. So a difference in the outputs only
starts the search. The model is run once more with every unit's result among its outputs, and each
unit is held to its specification on the very inputs that the runtime gave it.
"""

from __future__ import annotations

import math
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from itertools import islice
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from quantrepro.guest.graphs import nodes_within
from quantrepro.guest.models import CONVERSIONS
from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.faults import optimizers_cause
from quantrepro.guest.numbers.measures import distance
from quantrepro.guest.numbers.network import (
    INT8,
    UINT8,
    Network,
    Node,
    Piece,
    attributes_of,
    declared_like,
)
from quantrepro.guest.numbers.operators import input_at
from quantrepro.guest.numbers.pairing import PACKS_WEIGHTS, WEIGHTED
from quantrepro.guest.numbers.specified import computed, specified_outputs
from quantrepro.guest.numbers.units import Units, are_levels
from quantrepro.guest.numbers.walking import LEAST_FAULT
from quantrepro.guest.numbers.whole_runs import DECIDES
from quantrepro.guest.outputs import Outputs, as_array
from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind
from quantrepro.judge.observation import Observation
from quantrepro.judge.placement import Placement

_SAME = 0.01
"""Outputs that are this close to the specified ones need no search."""
_NO_WORSE = 1.2
_KERNEL_ERROR, _KERNEL_LEVELS = 0.03, 1.5
"""What a correct kernel may err by, as a share of its result and in levels. Those of an NPU take
functions from tables, and those of a GPU sum in half precision."""
_FUSING_ERROR, _SURE_HARM = 0.05, 0.3
_DRAWS, _MOST_SUSPECTS = 4, 8

Values = Mapping[str, Any]


class _Suspect(NamedTuple):
    tensor: str
    error: float
    allowed: float


def runtime_fault(
    network: Network, runs: Runs, record: Observation, specified: Outputs | None = None
) -> Flaw | None:
    """`network` is on the runtime, which gave `runs.actual`. The rest of `runs` may be empty.

    If it `expected` the float model's outputs, a runtime that is no further from them than the
    `specified` outputs are is right. The faulty node's traits are added to the `record`.
    """
    feeds = network.typed(runs.batches)
    specified = specified or specified_outputs(network, feeds)
    apart = [_apart(*pair) for pair in zip(runs.actual, specified)]
    number = max(range(len(apart)), key=apart.__getitem__)
    if apart[number] <= _SAME:
        return None
    if runs.expected:
        own, meant = (runs.closeness(outputs).severity for outputs in (runs.actual, specified))
        if own <= _NO_WORSE * meant < _SURE_HARM or own < meant / 2:
            return None
    return _Search(network, feeds[number], runs.actual[number], specified[number], record).fault()


class _Search:
    """It looks at one batch."""

    def __init__(
        self,
        network: Network,
        batch: Values,
        actual: Sequence[Any],
        specified: Sequence[Any],
        record: Observation,
    ) -> None:
        import numpy as np

        self._network, self._batch, self._units = network, batch, Units(network)
        self._actual, self._specified, self._record = actual, specified, record
        self._apart = _apart(actual, specified)
        self._random = np.random.RandomState(0)

    def fault(self) -> Flaw | None:
        exposed = self._run_exposed()
        suspects = list(islice(self._suspects(exposed), _MOST_SUSPECTS)) if exposed else []
        if suspects and exposed:
            if self._apart <= min(self._ordinary, _SURE_HARM):
                return None
            harmful = (each for each in suspects if self._does_harm(each.tensor, exposed))
            return self._kernel_fault(next(harmful, suspects[0]), exposed)
        limit = max(LEAST_FAULT * self._ordinary, _FUSING_ERROR)
        if exposed and _apart(self._actual, [exposed[n] for n in self._network.outputs]) <= limit:
            return None  # every unit is right, so the model has only amplified their rounding
        return self._fusion_fault() if self._apart > limit else None

    @cached_property
    def _ordinary(self) -> float:
        """How far correct kernels could move the outputs."""
        return self._spread(self._units.whole, self._batch, self._specified)

    @cached_property
    def _truth(self) -> Values:
        cuts = self._units.cuts
        values = computed(self._network, self._network.piece(cuts), [self._batch])[0]
        return dict(zip(cuts, values))

    def _run_exposed(self) -> Values | None:
        """Return the runtime's value of every unit's result, if it runs such a model."""
        network = self._network
        with suppress(Exception):
            inner = {n: v for n, v in self._truth.items() if _are_numbers(v) and v.size}
            names = [*network.outputs, *(name for name in inner if name not in network.outputs)]
            given = {**self._truth, **self._batch}
            return {**given, **dict(zip(names, self._run_with_outputs(names)))}
        return None

    def _run_with_outputs(self, names: Sequence[str]) -> list[Any]:
        """The inputs stay as the model declares them, since a provider chooses nodes by shapes."""
        network = self._network
        piece, graph = network.piece(names), network.proto.graph
        model, declared = network.without_inputs(piece), {each.name: each for each in graph.output}
        model.graph.input.extend(each for each in graph.input if each.name in piece.inputs)
        made = {name for node in piece.nodes for name in node.output}
        model.graph.value_info.extend(each for each in graph.value_info if each.name in made)
        for name in names:
            own = declared.get(name) or declared_like(name, [self._truth[name]], shaped=False)
            model.graph.output.append(deepcopy(own))
        session = network.open(model, optimize=True)
        return session.run(None, {name: self._batch[name] for name in piece.inputs})

    def _suspects(self, exposed: Values) -> Iterator[_Suspect]:
        for cut in self._units.cuts:
            with suppress(Exception):  # an earlier unit may have given it nonsense
                if suspect := self._judged(self._units.piece(cut), exposed, exposed[cut]):
                    yield suspect

    def _judged(self, piece: Piece, inputs: Values, actual: Any) -> _Suspect | None:
        """Return the piece's first output as a suspect, if the runtime's value of it is wrong."""
        meant = computed(self._network, piece, [inputs])[0][0]
        if not _are_numbers(meant):
            return None
        error, size = _apart([actual], [meant]), _size(meant)
        least = _KERNEL_LEVELS / size if are_levels(meant) and size else 0
        allowed = max(_KERNEL_ERROR, least)
        if error > allowed:
            allowed += LEAST_FAULT * self._spread(piece, inputs, [meant], only_inputs=True)
        return _Suspect(piece.outputs[0], error, allowed) if error > allowed else None

    def _spread(
        self, piece: Piece, inputs: Values, meant: Sequence[Any], only_inputs: bool = False
    ) -> float:
        def change(name: str, value: Any) -> Any:
            if name in piece.outputs and only_inputs:
                return value
            return self._units.disturbed(name, value, self._random)

        with suppress(Exception):  # where noise changes a length, the rest may not run
            draws = computed(self._network, piece, [inputs] * _DRAWS, change)
            return max(_apart(outputs, meant) for outputs in draws)
        return 0

    def _does_harm(self, tensor: str, exposed: Values) -> bool:
        """Whether the outputs change if just this tensor is the runtime's."""
        network = self._network
        if tensor in network.outputs:
            return True
        with suppress(Exception):
            rest = network.piece(network.outputs, {tensor})
            outputs = computed(network, rest, [{**self._batch, tensor: exposed[tensor]}])[0]
            return _apart(outputs, self._specified) > min(self._ordinary, self._apart / 2)
        return True

    def _kernel_fault(self, suspect: _Suspect, exposed: Values) -> Flaw | None:
        piece = self._units.piece(suspect.tensor)
        alone, kind, cause = self._wrong_alone(piece, exposed), FlawKind.KERNEL, None
        node = alone or self._units.main_node(suspect.tensor)
        said = f"On its own inputs, its result is {_in_words(suspect.error)} what ONNX specifies."
        if self._may_saturate(node) and self._is_right_in_seven_bits(piece, exposed):
            if self._apart <= min(LEAST_FAULT * self._ordinary, _SURE_HARM):
                return None  # on such a CPU nearly every model has some sums cut
            cause, said = Cause.SATURATION, f"{said} With weights of seven bits it is right."
        elif not alone and (plain := self._right_without_optimizer(piece, exposed)):
            kind, cause = FlawKind.OPTIMIZER, optimizers_cause([exposed[suspect.tensor]], plain)
            said += " With the optimizer off it is right."
        times = suspect.error / suspect.allowed * LEAST_FAULT
        return self._flaw(kind, suspect.tensor, node, cause, said, times)

    def _right_without_optimizer(self, piece: Piece, inputs: Values) -> list[Any] | None:
        """Return the unit's result with the optimizer off, if only that is right."""
        with suppress(Exception):
            on, off = (self._network.run(piece, [inputs], optimize=each) for each in (True, False))
            if self._judged(piece, inputs, on[0]) and not self._judged(piece, inputs, off[0]):
                return off
        return None

    def _wrong_alone(self, piece: Piece, inputs: Values) -> Node | None:
        """Return the first node of a unit that the runtime gets wrong by itself."""
        network = self._network
        for node in piece.nodes if piece.nodes[1:] else ():
            with suppress(Exception):
                part = network.part([node], [node.output[0]])
                fed = [name for name in part.inputs if name not in piece.inputs]
                before = network.piece(fed, set(piece.inputs))
                own = {**inputs, **dict(zip(fed, computed(network, before, [inputs])[0]))}
                if self._judged(part, own, network.run(part, [own], optimize=True)[0]):
                    return node
        return None

    def _may_saturate(self, node: Node) -> bool:
        """Whether it multiplies 8-bit numbers on this machine's CPU. Smaller weights would also
        mend other faults, such as a sum that overflows float16."""
        taken = (self._record.placement or Placement()).ran
        is_elsewhere = not self._network.runtime.is_real_hardware and node.op_type in taken
        multiplies_bytes = WEIGHTED.search(node.op_type) and not PACKS_WEIGHTS.search(node.op_type)
        return bool(multiplies_bytes) and not is_elsewhere

    def _is_right_in_seven_bits(self, piece: Piece, inputs: Values) -> bool:
        """Without VNNI, x86 sums pairs of products in 16 bits, which seven cannot overflow."""
        import numpy as np
        from onnx import numpy_helper

        network = self._network
        halved = network.without_inputs(piece)
        zeros = {node.input[place] for node in piece.nodes for place in _zero_points(node)}
        for tensor in halved.graph.initializer:
            if tensor.data_type in (INT8, UINT8) and tensor.dims and tensor.name not in zeros:
                levels = network.array(tensor.name)
                middle = 128 * (levels.dtype == np.uint8)
                smaller = ((levels.astype(int) - middle) // 2 + middle).astype(levels.dtype)
                tensor.CopyFrom(numpy_helper.from_array(smaller, tensor.name))
        narrow = Network(network.path, halved, network.runtime)
        with suppress(Exception):
            full, seven = (each.run(piece, [inputs], optimize=True) for each in (network, narrow))
            [meant] = computed(narrow, piece, [inputs])[0]
            is_right = _apart(seven, [meant]) <= max(_SAME, are_levels(meant) / _size(meant))
            return is_right and bool(self._judged(piece, inputs, full[0]))
        return False

    def _fusion_fault(self) -> Flaw | None:
        """Every unit is right by itself. Return the first at which the model up to it is wrong."""
        network, truth = self._network, self._truth

        def is_wrong(cut: str) -> bool:
            with suppress(Exception):
                error = _apart(self._run_with_outputs([cut]), [truth[cut]])
                if error > _FUSING_ERROR:
                    spread = self._spread(network.piece([cut]), self._batch, [truth[cut]])
                    return error > LEAST_FAULT * spread
            return False

        said = f"The outputs are {_in_words(self._apart)} what ONNX specifies"
        if not (found := next(filter(is_wrong, network.outputs), None)):
            output = network.outputs[0]
            return Flaw(FlawKind.KERNEL, OUTPUTS, Cause.ONLY_AS_A_WHOLE, output, f"{said}.")
        before = _made_on_the_way(network, found) - {found}
        while untried := [cut for cut in self._units.cuts if cut in before]:
            upstream = _made_on_the_way(network, middle := untried[len(untried) // 2])
            if is_wrong(middle):
                found, before = middle, (before & upstream) - {middle}
            else:
                before -= upstream
        node = self._units.main_node(found)
        if DECIDES.match(node.op_type):  # the least change can tip a decision
            return None
        said += ", from this node on. It is right where the nodes before it cannot be fused."
        return self._flaw(FlawKind.OPTIMIZER, found, node, None, said, None)

    def _flaw(
        self,
        kind: FlawKind,
        cut: str,
        node: Node,
        cause: Cause | None,
        said: str,
        times: float | None,
    ) -> Flaw:
        if (self._record.placement or Placement()).handed_back(node.op_type):
            said += " The runtime leaves this node to ORT's CPU provider."
        self._record.circumstances += self._traits_of(node, self._units.piece(cut))
        times = round(times, 1) if times and times < 1000 else None
        places = (node.name,), (node.op_type,)
        return Flaw(kind, node.op_type, cause, node.output[0], said, *places, "", times)

    def _traits_of(self, node: Node, unit: Piece) -> list[str]:
        """Return what tells its operator's faults apart, such as `mode=cubic` or `near Pad`."""
        attributes, known = attributes_of(node), {**self._batch, **self._truth}
        traits = [name for name, value in attributes.items() if value]
        traits += [f"{name}={v.decode()}" for name, v in attributes.items() if isinstance(v, bytes)]
        scale = self._network.weights.get(input_at(node, 1))
        if node.op_type in CONVERSIONS and scale is not None:
            traits += [f"rank={len(scale.dims)}", *["many scales"] * (math.prod(scale.dims) > 1)]
        else:
            ranks = (getattr(known.get(name), "ndim", 0) for name in unit.inputs)
            traits.append(f"rank={max(ranks, default=0)}")
        before = (self._units.piece(name) for name in unit.inputs if name in self._units.cuts)
        around = [each for piece in (unit, *before) for each in piece.nodes]
        near = {each.op_type for each in [*around, *nodes_within(around)]}
        traits += [f"near {operator.replace('QLinear', '')}" for operator in sorted(near)]
        is_half = getattr(self._truth.get(node.output[0]), "dtype", None) == "float16"
        return [*traits, *["float16"] * is_half, *["not finite"] * math.isinf(self._apart)]


def _zero_points(node: Node) -> list[int]:
    """Return the places of its inputs that can be zero points. A scale is no integer."""
    weight = 3 if node.op_type.startswith(("QLinear", "QGemm")) else 1
    return [place for place in range(2, len(node.input)) if place != weight]


def _made_on_the_way(network: Network, name: str) -> set[str]:
    return {made for node in network.piece([name]).nodes for made in node.output}


def _apart(actual: Sequence[Any], meant: Sequence[Any]) -> float:
    """Return the worst output's error as a share of its size, where it is meant to be finite."""
    import numpy as np

    def error(got: Any, wanted: Any) -> float:
        got, wanted = as_array(got), as_array(wanted)
        if got.shape != wanted.shape:
            return math.inf
        if not _are_numbers(wanted):
            return 0 if np.array_equal(got, wanted) else math.inf
        finite = np.isfinite(wanted)
        apart = distance(got[finite], wanted[finite]) / math.sqrt(max(finite.sum(), 1))
        return apart / size if (size := _size(wanted)) else math.inf if apart > 1e-6 else 0

    return max(map(error, actual, meant), default=0) if len(actual) == len(meant) else math.inf


def _size(values: Any) -> float:
    """Return their root mean square or, for levels, whose zero is arbitrary, their deviation."""
    import numpy as np

    numbers = values[np.isfinite(values)].astype(float)
    if not numbers.size:
        return 0
    return max(float(numbers.std()), 1) if are_levels(values) else float(np.mean(numbers**2) ** 0.5)


def _are_numbers(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind in "biuf"


def _in_words(error: float) -> str:
    if math.isinf(error):
        return "not finite, or of another shape than"
    return f"{error:.0%} off" if error < 100 else "over 100 times"
