"""Plain data and pure functions that the whole host uses."""
