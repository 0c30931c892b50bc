"""Models with an If, a Loop or a Scan."""
