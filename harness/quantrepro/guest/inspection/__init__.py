"""The judge of numbers: it runs a quantized model node by node, beside its float model.

`examining.examine` is the way in. `docs/triage.md` gives the method and its limits.
"""
