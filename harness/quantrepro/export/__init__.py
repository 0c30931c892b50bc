"""Reproducers that run without quantrepro."""
