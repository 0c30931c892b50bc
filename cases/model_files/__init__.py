"""Model files that are damaged or invalid, over 2 GB, or apart from their weights."""
