"""The CPU provider on ARM."""
