"""Where every verdict is decided: `verdict.judge`, from an observation and the symptoms sought.

Everything here is plain data or a pure function. It runs on the host, in a stack and inside
exports, so it keeps to Python 3.8.
"""
