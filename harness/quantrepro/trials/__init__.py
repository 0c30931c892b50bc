"""Trials of a scenario, a recipe or a script: their jobs, and their results."""
