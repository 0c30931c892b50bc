"""Shrinking a failing model: passes offer smaller reproducers, and one predicate judges them."""
