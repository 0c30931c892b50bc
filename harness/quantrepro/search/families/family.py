"""What all families share: a choice for each weight, and the options that pick those weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

from quantrepro.guest.recipe import Recipe
from quantrepro.guest.rewrites import fold_weights, gemm_as_matmul
from quantrepro.guest.transforms import (
    EXTERNAL_DATA,
    NBits,
    Options,
    Static,
)
from quantrepro.judge.sites import Site, Survey

FLOAT_TYPE = 1
"""The value of `onnx.TensorProto.FLOAT`."""
OPSET_OF_NEWER_TYPES = 21
"""It brought integers of 4 and 16 bits."""
BYTES_OF_NODES = 400
"""About what the nodes and names that a quantizer adds for one weight take."""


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
        # A folded weight is a copy too, and its original may be left unread.
        copies = self.mode != Static.name and any(site.nodes[1:] or site.nested for site in sites)
        passes = [(mode, self._completed(mode, o)) for mode, o in recipe.later]
        options = self._completed(recipe.mode, recipe.options)
        return replace(
            recipe,
            options=options,
            later=passes,
            rewrites=rewrites,
            drops_copies=copies or fold_weights.__name__ in rewrites,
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
                "DefaultTensorType": FLOAT_TYPE,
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


def eight_bit_table(site: Site) -> Choice:
    return Choice(Level.EIGHT_BIT_TABLE, site.numbers + BYTES_OF_NODES, site.harms.per_tensor, 0)


def reaching(sites: Sequence[Site]) -> Options:
    """Return what lets dynamic quantization reach these sites."""
    return {"extra_options": {"EnableSubgraph": True}} if any(s.nested for s in sites) else {}
