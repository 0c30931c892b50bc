"""Packages beside ORT that are missing, too old or too new."""
