"""Shrinking a failing model while it keeps its symptom."""
