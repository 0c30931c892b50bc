"""What runs inside a stack: the case API and the worker.

Everything here runs on Python 3.8, and imports only the standard library and this package at module
level. Only files and JSON cross between it and the host.
"""
