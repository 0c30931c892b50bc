"""Quantized operators that the CPU provider lacks, refuses or computes wrongly."""
