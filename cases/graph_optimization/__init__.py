"""The graph optimizations that ORT applies to a quantized model as it loads it."""
