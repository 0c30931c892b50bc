"""Where every verdict is decided: `verdict.judge`, from an observation and the symptoms sought.

Everything here is plain data or a pure function. It runs on the host, in a stack and inside
standalone scripts, so it keeps to Python 3.8 and imports numpy only inside functions.
"""
