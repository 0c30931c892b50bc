"""The weights of a float model that could be quantized, and what that would cost."""

from __future__ import annotations

from dataclasses import dataclass, field

from quantrepro.judge.figures import Quality

BLOCKS = (32, 64, 128)
"""The sizes of block that are weighed."""


@dataclass(frozen=True)
class Harms:
    """For each way of rounding, the energy of its error in the outputs, over their own."""

    per_channel: float
    per_tensor: float
    """The weight in 8 bits, with a scale for each result or one for all."""
    four_bits: list[float]
    """The weight in 4 bits, for each of `BLOCKS`."""
    input: float
    """The node's input in 8 bits, with one range."""
    input_elsewhere: float
    """What that does to the input's other readers, for which static quantization rounds it too."""
    input_in_blocks: list[float]

    def times(self, factor: float) -> Harms:
        """The other readers of an input mostly skip the node, and so any damping in it."""
        return Harms(
            self.per_channel * factor,
            self.per_tensor * factor,
            [harm * factor for harm in self.four_bits],
            self.input * factor,
            self.input_elsewhere * max(factor, 1),
            [harm * factor for harm in self.input_in_blocks],
        )


@dataclass(frozen=True)
class Site:
    """A weight, with the nodes of one operator that read it."""

    operator: str
    nodes: list[str]
    inputs: list[str]
    """The activations that it is multiplied with."""
    depth: int
    """How many of its numbers go into one result or, for a table, into one row."""
    results: int
    width: int
    """The bytes of one number."""
    nested: bool
    """Whether a node that reads it is in an If or a Loop."""
    harms: Harms
    followers: list[str]
    """The next few nodes without weights that work on its results."""

    @property
    def numbers(self) -> int:
        return self.depth * self.results


@dataclass
class Survey:
    """What one run of a float model shows."""

    sites: list[Site]
    quality: Quality
    """That of the model against itself, which tells the figures that apply to it."""
    seconds: float
    """The CPU time of the batches on which candidates are screened."""
    rewrites: list[str]
    """Those after which the sites are as described."""
    opset: int
    others: dict[str, str] = field(default_factory=dict)
    """The nodes that have a site's operator and no weight, each with that operator."""
    has_contrib_operators: bool = False
    spares_results: bool = True
    """Whether this release's static quantizer can leave a node's result in float."""
    optimizes_first: bool = False
    """Whether this release's quantizer runs the graph optimizer, which renames nodes."""
