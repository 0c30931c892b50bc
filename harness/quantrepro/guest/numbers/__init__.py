"""The judge of numbers: it runs a quantized model node by node, beside its float model.

Tensors are paired by the graphs' structure and weights, never by what a name means. Each node runs
beside the float node on the very same inputs, so that errors do not add up. Its error is held
against that of the float node with its weights, inputs and result rounded by numpy, which owes
nothing to ORT's quantizer or its quantized kernels. A fault counts only if mending it changes the
outputs.

`comparison.Comparison` is the way in. What it finds leaves a stack as the data of `judge/flaws.py`
and `judge/figures.py`, and no module of the host imports this package.
"""
