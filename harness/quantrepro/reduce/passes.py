"""The passes, in the order in which they run.

No pass changes an opset or the IR version, or any attribute but a Conv's `kernel_shape`. The graph
is not cut at a sequence, a map, or a type that numpy lacks.
"""

from quantrepro.reduce import cutting, dropping, rewiring, shrinking
from quantrepro.reduce.reproducer import Pass

BOLD: tuple[Pass, ...] = (
    rewiring.inline_functions,
    cutting.cut_both_ends,
    dropping.drop_samples,
    cutting.cut_outputs,
    cutting.cut_inputs,
    dropping.drop_outputs,
    dropping.drop_unused,
)
"""These have few steps, so they run until none of them gains anything."""

THOROUGH: tuple[Pass, ...] = (
    cutting.cut_nodes,
    rewiring.inline_subgraphs,
    rewiring.bypass_nodes,
    rewiring.drop_operands,
    dropping.drop_annotations,
    shrinking.shrink_dimensions,
    dropping.drop_external_data,
    dropping.drop_options,
)
