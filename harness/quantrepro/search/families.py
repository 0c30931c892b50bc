"""The ways of quantizing that the search chooses among, each as choices for every weight.

Weights are never int8 at their full range: sums of such products saturate on x86 CPUs without VNNI,
and a file that is to be shipped must be right on those too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewrites import gemm_as_matmul
from quantrepro.guest.transforms import (
    EXTERNAL_DATA,
    UNROUNDED_RESULTS,
    Dynamic,
    NBits,
    Options,
    Static,
)
from quantrepro.judge.sites import BLOCKS, Site, Survey

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_FLOAT = 1
"""The value of `onnx.TensorProto.FLOAT`."""
_PER_CHANNEL_OPSET, _RELABELLED_SAFELY, _NEWER_TYPES = 13, 18, 21
"""Opsets. The last brought integers of 4 and 16 bits."""
_BYTES_OF_NODES = 400


class Level(Enum):
    """What is done to one weight. The later ones need the newer releases."""

    FLOAT = "in float"
    EIGHT_BITS = "in 8 bits"
    EIGHT_BIT_TABLE = "in 8 bits, as a table"
    WIDE_INPUT = "with 16-bit inputs"
    FOUR_BIT_BLOCKS = "in 4-bit blocks"
    FOUR_BIT_TABLE = "in 4-bit blocks, as a table"
    EIGHT_BIT_BLOCKS = "in 8-bit blocks"


class Choice(NamedTuple):
    level: Level
    size: float
    """In bytes."""
    harm: float
    time: float
    """Roughly, over the float node's."""


Chosen = Mapping[Level, Sequence[Site]]


@dataclass(frozen=True, eq=False)
class Family:
    survey: Survey
    external: bool
    """Whether the model is so large that its weights must stay in a file of their own."""

    mode = ""
    foretells_others = True
    """Whether the harms of its choices are all the harm that it does."""

    @property
    def title(self) -> str:
        raise NotImplementedError

    def choices(self, site: Site) -> list[Choice]:
        """Return them from the smallest to the most accurate, which is to leave it in float."""
        time = 0 if site.operator == "Gather" else 1
        return [*self._quantized(site), Choice(Level.FLOAT, site.numbers * site.width, 0, time)]

    def recipe(self, chosen: Chosen) -> Recipe:
        recipe = self._recipe(chosen)
        rewrites = [*self.survey.rewrites, *recipe.rewrites]
        sites = [site for level in chosen if level != Level.FLOAT for site in chosen[level]]
        copies = self.mode != Static.name and any(site.nodes[1:] or site.nested for site in sites)
        passes = [(mode, self._completed(mode, o)) for mode, o in recipe.later]
        options = self._completed(recipe.mode, recipe.options)
        return replace(
            recipe,
            options=options,
            later=passes,
            rewrites=rewrites,
            stores_weights_once=copies or self.survey.has_hidden_weights,
        )

    def _quantized(self, site: Site) -> Iterator[Choice]:
        raise NotImplementedError

    def _recipe(self, chosen: Chosen) -> Recipe:
        raise NotImplementedError

    def _completed(self, mode: str, options: Options) -> Options:
        more: dict[str, Any] = {EXTERNAL_DATA: True} if self.external else {}
        if mode != NBits.name and self.survey.optimizes_first:
            more["optimize_model"] = False
        if mode != NBits.name and self.survey.has_contrib_operators:
            more["extra_options"] = {
                **options.get("extra_options", {}),
                "DefaultTensorType": _FLOAT,
            }
        return {**options, **more}

    def _selecting(self, sites: Sequence[Site], *, by_name: bool = True) -> dict[str, Any]:
        """Return the options that choose just these sites, with the shorter list of nodes."""
        operators = sorted({self._operator_of(site) for site in sites})
        taken = [name for site in sites for name in site.nodes]
        rest = [
            s for s in self.survey.sites if self._operator_of(s) in operators and s not in sites
        ]
        left = [name for site in rest for name in site.nodes]
        if self.mode == Static.name:  # the others pass over a node that has no weight
            left += [name for name, kind in self.survey.others.items() if kind in operators]
        if by_name and len(taken) < len(left):
            return {"op_types_to_quantize": operators, "nodes_to_quantize": taken}
        return {"op_types_to_quantize": operators, **({"nodes_to_exclude": left} if left else {})}

    def _operator_of(self, site: Site) -> str:
        rewritten = site.operator == "Gemm" and self.mode != Static.name
        return "MatMul" if rewritten else site.operator

    def _rewrites(self) -> list[str]:
        return [gemm_as_matmul.__name__] * any(s.operator == "Gemm" for s in self.survey.sites)


@dataclass(frozen=True, eq=False)
class _EightBits(Family):
    unsigned: bool
    """uint8 weights have a bit more than int8 with `reduce_range`, and slower kernels."""

    @property
    def _weights(self) -> dict[str, Any]:
        if self.unsigned:
            return {"weight_type": "QUInt8", "per_channel": True}
        return {"weight_type": "QInt8", "per_channel": True, "reduce_range": True}

    @property
    def title(self) -> str:
        return f"{self.mode}, {'uint8' if self.unsigned else 'int8'}"

    def _weight(self, site: Site, level: Level, more_harm: float, time: float) -> Choice:
        harm = site.harms.per_channel * (1 if self.unsigned else 4) + more_harm
        return Choice(level, site.numbers + 5 * site.results + _BYTES_OF_NODES, harm, time)

    def _product_time(self) -> float:
        return 0.75 if self.unsigned else 0.6


@dataclass(frozen=True, eq=False)
class StaticProducts(_EightBits):
    """Only weights and what they are multiplied with are rounded, so that no mask or sum is."""

    widens: bool
    """Whether the worst nodes get 16-bit inputs, which keeps the size and costs time."""
    mode = Static.name

    def _quantized(self, site: Site) -> Iterator[Choice]:
        if site.operator == "Gather" and not site.nested:
            yield _table(site)
        elif site.operator in _PRODUCTS and not site.nested:
            time = 1.3 if "Conv" in site.operator else self._product_time()
            harm = site.harms.input + site.harms.input_elsewhere
            yield self._weight(site, Level.EIGHT_BITS, harm, time)
            # The optimizer may make a MatMulNBits of it, which rounds its input in blocks.
            fused = site.harms.input_in_blocks[0] if site.operator == "MatMul" else 0
            yield from [self._weight(site, Level.WIDE_INPUT, fused, 1.5)] * self.widens

    def _recipe(self, chosen: Chosen) -> Recipe:
        options = self._selecting(_all_quantized(chosen))
        products = [name for name in options["op_types_to_quantize"] if name in _PRODUCTS]
        extra: dict[str, Any] = {UNROUNDED_RESULTS: products} if self.survey.spares_results else {}
        if wide := [name for site in chosen.get(Level.WIDE_INPUT, ()) for name in site.inputs]:
            extra["TensorQuantOverrides"] = {name: [{"quant_type": "QUInt16"}] for name in wide}
        if any(site.operator != "MatMul" for site in chosen.get(Level.WIDE_INPUT, ())):
            extra["QuantizeBias"] = False  # at so fine a scale it would not fit in int32
        recipe = _static(self.survey, {**self._weights, **options}, extra)
        # ORT would convert the opset itself, and hold seven copies of the weights as it does.
        return (
            replace(recipe, opset=_NEWER_TYPES)
            if wide and self.survey.opset < _NEWER_TYPES
            else recipe
        )


@dataclass(frozen=True, eq=False)
class StaticThroughout(_EightBits):
    """A convolution is fast only where its result is rounded too, and so all between two."""

    averaged: bool
    """Whether a range is the mean of the batches' own, which one odd sample hardly widens."""
    mode, foretells_others = Static.name, False

    @property
    def title(self) -> str:
        return f"{super().title}, all operators{', mean ranges' * self.averaged}"

    def _quantized(self, site: Site) -> Iterator[Choice]:
        if site.operator in _PRODUCTS and not site.nested:
            yield self._weight(site, Level.EIGHT_BITS, 2 * site.harms.input, self._product_time())

    def _recipe(self, chosen: Chosen) -> Recipe:
        in_float = chosen.get(Level.FLOAT, ())
        left = list(dict.fromkeys(n for site in in_float for n in [*site.nodes, *site.followers]))
        options = {**self._weights, **({"nodes_to_exclude": left} if left else {})}
        return _static(self.survey, options, {"CalibMovingAverage": True} if self.averaged else {})


@dataclass(frozen=True, eq=False)
class DynamicProducts(_EightBits):
    mode = Dynamic.name

    def _quantized(self, site: Site) -> Iterator[Choice]:
        harms = site.harms
        if site.width != 4:
            return
        if site.operator == "Gather":
            yield _table(site)
        elif site.operator in ("MatMul", "Gemm", "Attention", "LSTM"):
            yield self._weight(
                site, Level.EIGHT_BITS, 0.6 * harms.input, self._product_time() + 0.05
            )
        elif (
            site.operator == "Conv" and self.unsigned
        ):  # ConvInteger has one scale, and is often slow
            size = site.numbers + _BYTES_OF_NODES
            yield Choice(Level.EIGHT_BITS, size, harms.per_tensor + 0.6 * harms.input, 1.5)

    def _recipe(self, chosen: Chosen) -> Recipe:
        sites = _all_quantized(chosen)
        options = {**self._weights, **self._selecting(sites), **_reaching(sites)}
        return Recipe(Dynamic.name, options, rewrites=self._rewrites())


@dataclass(frozen=True, eq=False)
class WeightBlocks(Family):
    """Only weights are stored in fewer bits. Each width takes one pass of a quantizer."""

    block: int
    rounds_inputs: bool
    """Whether its kernel rounds each block of an input to 8 bits, which is much the faster."""
    mode = NBits.name

    @property
    def title(self) -> str:
        return f"nbits, blocks of {self.block}{'' if self.rounds_inputs else ', float inputs'}"

    def _quantized(self, site: Site) -> Iterator[Choice]:
        place, blocks = BLOCKS.index(self.block), -(-site.depth // self.block) * site.results
        harm, padded = site.harms.four_bits[place], blocks * self.block
        four = padded / 2 + blocks * (site.width + 0.5) + _BYTES_OF_NODES
        if site.operator == "Gather":
            yield Choice(Level.FOUR_BIT_TABLE, four, harm, 0)
            yield from [_table(site)] * (site.width == 4)
        elif site.operator in ("MatMul", "Gemm"):
            inputs = site.harms.input_in_blocks[place] if self.rounds_inputs else 0
            time = (0.8 if self.rounds_inputs else 1.1) + 4 / self.block
            yield Choice(Level.FOUR_BIT_BLOCKS, four, harm + inputs, time)
            time *= 1 if self.rounds_inputs else 7  # ORT then unpacks the whole weight on each run
            eight = padded + blocks * site.width + _BYTES_OF_NODES
            yield Choice(Level.EIGHT_BIT_BLOCKS, eight, harm / 220 + inputs, time)

    def _recipe(self, chosen: Chosen) -> Recipe:
        passes: list[tuple[str, Options]] = []
        small_tables = chosen.get(Level.FOUR_BIT_TABLE, ())
        four = [*chosen.get(Level.FOUR_BIT_BLOCKS, ()), *small_tables]
        widths = [(4, four), (8, chosen.get(Level.EIGHT_BIT_BLOCKS, ()))]
        done: list[Site] = []
        # The pass with more nodes names those that it leaves, and the other needs few names.
        for bits, sites in sorted(widths, key=lambda each: -len(each[1])):
            if sites:
                passes.append((NBits.name, self._options(bits, sites, done)))
                done += sites
        if tables := chosen.get(Level.EIGHT_BIT_TABLE):
            extra = {**_reaching(tables).get("extra_options", {}), "DefaultTensorType": _FLOAT}
            options = {"weight_type": "QUInt8", **self._selecting(tables), "extra_options": extra}
            passes.append((Dynamic.name, options))
        first, *later = passes
        # ORT relabels a model for a 4-bit table, which changes what some older operators mean.
        opset = _NEWER_TYPES if small_tables and self.survey.opset < _RELABELLED_SAFELY else None
        return Recipe(*first, opset=opset, rewrites=self._rewrites(), later=later)

    def _options(self, bits: int, sites: Sequence[Site], done: Sequence[Site]) -> Options:
        options: dict[str, Any] = {"block_size": self.block, "is_symmetric": bits == 8}
        options |= {"bits": 8} if bits == 8 else {}
        options |= {"accuracy_level": 4} if self.rounds_inputs else {}
        options |= self._selecting(sites, by_name=False)
        gone = {name for site in done for name in site.nodes}
        if left := [name for name in options.pop("nodes_to_exclude", ()) if name not in gone]:
            options["nodes_to_exclude"] = left
        return options


def families_for(survey: Survey, modes: Sequence[str], external: bool) -> list[Family]:
    """Return them in the order of what a first try costs, the cheapest first."""
    given, both = (survey, external), (False, True)
    numbers = sum(site.numbers for site in survey.sites)
    convolutional = sum(s.numbers for s in survey.sites if "Conv" in s.operator) > numbers / 2
    families: list[Family] = [
        *(WeightBlocks(*given, block, r) for r in (True, False) for block in reversed(BLOCKS)),
        *(StaticThroughout(*given, u, a) for a in both for u in both if convolutional),
        *(StaticProducts(*given, unsigned, w) for w in (True, False) for unsigned in both),
        *(DynamicProducts(*given, unsigned) for unsigned in both),
    ]
    return [family for family in families if family.mode in modes]


def _static(survey: Survey, options: Options, extra: dict[str, Any]) -> Recipe:
    if options["weight_type"] == "QUInt8":  # a Conv takes only one zero point for all channels
        extra = {**extra, "WeightSymmetric": True}
    options = {"quant_format": "QDQ", "activation_type": "QUInt8", **options}
    opset = _PER_CHANNEL_OPSET if survey.opset < _PER_CHANNEL_OPSET else None
    return Recipe(
        Static.name, {**options, **({"extra_options": extra} if extra else {})}, opset=opset
    )


def _table(site: Site) -> Choice:
    return Choice(Level.EIGHT_BIT_TABLE, site.numbers + _BYTES_OF_NODES, site.harms.per_tensor, 0)


def _all_quantized(chosen: Chosen) -> list[Site]:
    return [site for level, sites in chosen.items() if level != Level.FLOAT for site in sites]


def _reaching(sites: Sequence[Site]) -> Options:
    return {"extra_options": {"EnableSubgraph": True}} if any(s.nested for s in sites) else {}
