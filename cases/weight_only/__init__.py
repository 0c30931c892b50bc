"""Weight-only quantization to 4 or 8 bits, and its MatMulNBits kernel."""
