"""Names and arguments that ORT added, renamed or removed, and calls that misuse them."""
