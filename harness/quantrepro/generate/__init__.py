"""Writing source: `small.py`, plain calls to ORT, exports and case modules."""
