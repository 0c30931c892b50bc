"""Writing source: standalone scripts, exports and case modules."""
