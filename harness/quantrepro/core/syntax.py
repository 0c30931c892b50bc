"""Parsing Python source from several threads.

Python 3.11.7's parser counts its depth in one variable for all threads. If a finalizer lets a
second thread parse while the first is building its tree, the first raises "AST constructor
recursion depth mismatch".
"""

import ast
import threading
import warnings

PARSER_LOCK = threading.RLock()
"""Hold it around a library call that parses, as numpy does for the header of each array."""


def parse(source: str | bytes) -> ast.Module:
    """What Python would warn of in someone else's source is no concern of ours."""
    with PARSER_LOCK, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
