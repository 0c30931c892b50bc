"""`quant_pre_process` and its symbolic shape inference."""
