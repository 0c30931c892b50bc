"""Importing a case module from its path, the same way on the host and in a stack."""

from __future__ import annotations

import linecache
import sys
import zlib
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def load_module(path: Path, *, bytecode: bool = False, source: str = "") -> ModuleType:
    """Run a module as a member of a package, so that it can import the modules beside it."""
    package = f"quantrepro_cases_{zlib.crc32(bytes(path.parent)):08x}"
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(path.parent)]
        sys.path.append(str(path.parent))  # last, so that it hides nothing
    module = ModuleType(f"{package}.{path.stem}")
    module.__file__, module.__package__ = str(path), package
    sys.modules[module.__name__] = module
    if source:  # tracebacks quote this, since Python may be unable to decode the file
        linecache.cache[str(path)] = len(source), None, source.splitlines(True), str(path)
    # As a rule from source: cached bytecode misses an edit that keeps the size within a second.
    code = (
        SourceFileLoader(module.__name__, str(path)).get_code(module.__name__) if bytecode else None
    )
    exec(
        code or compile(source or path.read_bytes(), path, "exec", dont_inherit=True), vars(module)
    )
    return module
