"""Whether a quantized model keeps what ORT's documentation promises of each option."""
