"""Answering a new report from its script, model or log."""
