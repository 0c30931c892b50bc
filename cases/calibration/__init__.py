"""Measuring the ranges of tensors: the data reader, the calibrators and their options."""
