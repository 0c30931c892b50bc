"""What runs inside a stack: the case API, the transforms, the jobs and the worker.

Everything here runs on Python 3.8, and imports only the standard library, `judge` and itself at
module level. Only files and JSON cross between it and the host.
"""
