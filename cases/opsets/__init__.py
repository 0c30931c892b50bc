"""Opsets and IR versions that are too old, too new or wrongly declared."""
