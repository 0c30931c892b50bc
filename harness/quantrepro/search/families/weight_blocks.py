"""Weight-only quantization, in blocks of 4 or 8 bits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from quantrepro.guest.recipe import Recipe
from quantrepro.guest.transforms import (
    Dynamic,
    NBits,
    Options,
)
from quantrepro.judge.sites import BLOCKS, Site
from quantrepro.search.families.family import (
    BYTES_OF_NODES,
    FLOAT_TYPE,
    OPSET_OF_NEWER_TYPES,
    Choice,
    Chosen,
    Family,
    Level,
    eight_bit_table,
    reaching,
)

_RELABELLED_SAFELY = 18
"""The opset from which a model means the same when it is called a later one."""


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
        four = padded / 2 + blocks * (site.width + 0.5) + BYTES_OF_NODES
        if site.operator == "Gather":
            yield Choice(Level.FOUR_BIT_TABLE, four, harm, 0)
            yield from [eight_bit_table(site)] * (site.width == 4)
        elif site.operator in ("MatMul", "Gemm"):
            inputs = site.harms.input_in_blocks[place] if self.rounds_inputs else 0
            time = (0.8 if self.rounds_inputs else 1.1) + 4 / self.block
            yield Choice(Level.FOUR_BIT_BLOCKS, four, harm + inputs, time)
            time *= 1 if self.rounds_inputs else 7  # ORT then unpacks the whole weight on each run
            eight = padded + blocks * site.width + BYTES_OF_NODES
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
            extra = {**reaching(tables).get("extra_options", {}), "DefaultTensorType": FLOAT_TYPE}
            options = {"weight_type": "QUInt8", **self._selecting(tables), "extra_options": extra}
            passes.append((Dynamic.name, options))
        first, *later = passes
        # ORT relabels a model for a 4-bit table, which changes what some older operators mean.
        opset = (
            OPSET_OF_NEWER_TYPES
            if small_tables and self.survey.opset < _RELABELLED_SAFELY
            else None
        )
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
