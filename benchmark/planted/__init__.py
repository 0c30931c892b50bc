"""How often triage catches a fault planted in a quantized model, and accuses a sound one.

`making` writes the models, from `graphs`, `recipes` and `faults`. These four run in ORT's
environment and import nothing of quantrepro. `scoring` asks quantrepro for its verdicts.
"""
