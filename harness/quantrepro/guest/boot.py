"""The script that a stack's Python starts with: `serve MODULE...`, `work FOLDER` or `runtime NAME`.

It imports quantrepro from its own path, so that the packages around it on the host stay hidden.
"""

import importlib.util
import sys
from pathlib import Path


def import_quantrepro() -> None:
    spec = importlib.util.spec_from_file_location(
        "quantrepro", Path(__file__).parents[1] / "__init__.py"
    )
    assert spec
    assert spec.loader
    sys.modules["quantrepro"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["quantrepro"])


if __name__ == "__main__":
    # Python puts this folder first on the path, where `numbers` would hide the standard module.
    sys.path[:] = [each for each in sys.path if Path(each) != Path(__file__).resolve().parent]
    import_quantrepro()
    if sys.argv[1] == "serve":
        from quantrepro.guest.server import serve

        serve(sys.argv[2:])
    elif sys.argv[1] == "runtime":
        from quantrepro.guest.runtimes import service

        service.serve(sys.argv[2])
    else:
        from quantrepro.guest.worker import work

        work(Path(sys.argv[2]))
