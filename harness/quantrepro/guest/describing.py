"""A script that prints, as JSON, what its interpreter is and where it would find some packages.

It imports none of them, and nothing of quantrepro's.
"""

from __future__ import annotations

import sys


def describe(names: list[str]) -> None:
    del sys.path[: sys.path[0] == ""]  # trials do not run in the user's working folder
    import importlib.util
    import json
    import os
    import site

    specs = filter(None, map(importlib.util.find_spec, names))
    folders = list(filter(os.path.isdir, sys.path))
    entries = (entry for folder in reversed(folders) for entry in os.listdir(folder))
    stems = (entry[: -len(".dist-info")] for entry in entries if entry.endswith(".dist-info"))
    description = {
        "executable": sys.executable,
        "version": sys.version_info[:2],
        "user_base": site.getuserbase(),
        "path": folders,
        "files": {spec.name: os.path.abspath(spec.origin) for spec in specs if spec.origin},
        "packages": dict(stem.partition("-")[::2] for stem in stems),
    }
    print(f"\n{json.dumps(description)}")


if __name__ == "__main__":
    describe(sys.argv[1:])
