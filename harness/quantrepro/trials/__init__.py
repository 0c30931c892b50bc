"""Trials: planning, running and judging them."""
