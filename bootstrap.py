"""Run a module in the project's own environment, making that first if need be.

python3 bootstrap.py quantrepro run --quick
python3 bootstrap.py nox
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(*, to_develop: bool) -> None:
    """Install the project and, `to_develop` it, the tools that its tests need."""
    stamp = VENV / ("made-from-pyproject.toml" if to_develop else "made-to-run-pyproject.toml")
    wanted = (ROOT / "pyproject.toml").read_bytes()
    stamps = filter(Path.exists, [stamp, VENV / "made-from-pyproject.toml"])
    if PYTHON.exists() and any(each.read_bytes() == wanted for each in stamps):
        return
    print(f"Setting up {VENV}", file=sys.stderr)
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    install = ["pip", "install", "--quiet", "--compile-bytecode", f"--python={PYTHON}", "-e."]
    install += ["--group=dev"] * to_develop
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "uv"], check=True)
    subprocess.run([PYTHON, "-m", "uv", *install], cwd=ROOT, check=True)
    stamp.write_bytes(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("quantrepro needs Python 3.11 or later. It fetches the older ones itself.")
    if not sys.argv[1:]:
        sys.exit(__doc__)
    try:
        set_up(to_develop=sys.argv[1] != "quantrepro")
    except subprocess.CalledProcessError:
        sys.exit("Set-up failed, for the reason above. Run the same command to try again.")
    command = [str(PYTHON), "-m", *sys.argv[1:]]
    if os.name == "nt":  # where exec would return to the shell at once
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


if __name__ == "__main__":
    main()
