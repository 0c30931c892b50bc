"""Static and dynamic quantization, with 8-bit weights and a scale for each channel.

Weights are never int8 at their full range: sums of such products saturate on x86 CPUs without VNNI,
and a file that is to be shipped must be right on those too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import (
    UNROUNDED_RESULTS,
    Dynamic,
    Options,
    Static,
)
from quantrepro.judge.sites import Site, Survey
from quantrepro.search.families.family import (
    BYTES_OF_NODES,
    OPSET_OF_NEWER_TYPES,
    Choice,
    Chosen,
    Family,
    Level,
    eight_bit_table,
    reaching,
)

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_PER_CHANNEL_OPSET = 13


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
        return Choice(level, site.numbers + 5 * site.results + BYTES_OF_NODES, harm, time)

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
            yield eight_bit_table(site)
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
            replace(recipe, opset=OPSET_OF_NEWER_TYPES)
            if wide and self.survey.opset < OPSET_OF_NEWER_TYPES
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
            yield eight_bit_table(site)
        elif site.operator in ("MatMul", "Gemm", "Attention", "LSTM"):
            yield self._weight(
                site, Level.EIGHT_BITS, 0.6 * harms.input, self._product_time() + 0.05
            )
        elif (
            site.operator == "Conv" and self.unsigned
        ):  # ConvInteger has one scale, and is often slow
            size = site.numbers + BYTES_OF_NODES
            yield Choice(Level.EIGHT_BITS, size, harms.per_tensor + 0.6 * harms.input, 1.5)

    def _recipe(self, chosen: Chosen) -> Recipe:
        sites = _all_quantized(chosen)
        options = {**self._weights, **self._selecting(sites), **reaching(sites)}
        return Recipe(Dynamic.name, options, rewrites=self._rewrites())


def _static(survey: Survey, options: Options, extra: dict[str, Any]) -> Recipe:
    if options["weight_type"] == "QUInt8":  # a Conv takes only one zero point for all channels
        extra = {**extra, "WeightSymmetric": True}
    options = {"quant_format": "QDQ", "activation_type": "QUInt8", **options}
    opset = _PER_CHANNEL_OPSET if survey.opset < _PER_CHANNEL_OPSET else None
    return Recipe(
        Static.name, {**options, **({"extra_options": extra} if extra else {})}, opset=opset
    )


def _all_quantized(chosen: Chosen) -> list[Site]:
    return [site for level, sites in chosen.items() if level != Level.FLOAT for site in sites]
