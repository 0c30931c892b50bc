"""The masks of a transformer's attention, which quantization must leave alone."""
