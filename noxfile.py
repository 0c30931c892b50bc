"""The nox front. Sessions share the project's environment; the harness makes each ORT stack."""

import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"

# Read directly, so that a nox installed anywhere can list the sessions.
DECLARED = Path(__file__).parent / "harness/quantrepro/stacks/stacks.toml"
DECLARATIONS = tomllib.loads(DECLARED.read_text(encoding="utf-8"))
RELEASES, RUNTIMES = list(DECLARATIONS["ort"]["releases"]), list(DECLARATIONS["runtimes"])
BENCHMARKS = (
    *("matrix", "reduce", "judging", "planted", "trained", "reach", "tuning"),
    *("hunting", "regressions", "audit", "causes", "logs", "likeness", "page", "runtimes"),
)
# Two large stacks, which lie between LPOT's and the newest Neural Compressor's.
OLD_TOOLS = "neural-compressor-1."


def run(session: nox.Session, *command: str) -> None:
    environment = {"ORT_DISABLE_TELEMETRY": "1"}
    session.run(sys.executable, "bootstrap.py", *command, env=environment)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, and the layers of the harness."""
    run(session, "ruff", "check", ".")
    run(session, "ruff", "format", "--check", ".")
    session.run(
        str(Path(".venv", "Scripts" if os.name == "nt" else "bin", "lint-imports")), "--no-cache"
    )


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy, on the source."""
    run(session, "mypy")


@nox.session
def tests(session: nox.Session) -> None:
    """The harness's own tests, but for the thorough ones."""
    run(session, "pytest", *(session.posargs or ["tests", "-n", "2", "-m", "not thorough"]))


@nox.session(default=False)
def fast(session: nox.Session) -> None:
    """The tests that need no stack. Their cache is empty, and nothing may be downloaded."""
    run(session, "pytest", "--version")  # makes the project's environment, if need be
    with tempfile.TemporaryDirectory() as cache:
        session.env.update(QUANTREPRO_CACHE=cache, UV_OFFLINE="1")
        run(session, "pytest", "tests", "-q", "-n", "2", "-m", "fast", *session.posargs)


@nox.session
def cases(session: nox.Session) -> None:
    """The cases on their edges, but for the slowest. `tests` has T5 at its fix."""
    run(session, "pytest", "cases", "-q", "--ignore-glob=*_over_2gb.py", "-k", f"not {OLD_TOOLS}")


@nox.session(default=False)
def thorough(session: nox.Session) -> None:
    """What `tests` and `cases` leave out to save time, but for the cases over 2 GB."""
    run(session, "pytest", "tests", "-n", "2", "-m", "thorough")
    run(session, "pytest", "cases", "-q", "-k", OLD_TOOLS)


@nox.session(default=False)
@nox.parametrize("release", [nox.param(release, id=release) for release in RELEASES])
def ort(session: nox.Session, release: str) -> None:
    """The cases on one release. Arguments after -- go to pytest."""
    run(session, "pytest", "-o", "testpaths=cases", f"--ort={release}", *session.posargs)


@nox.session(default=False)
@nox.parametrize("name", [nox.param(name, id=name) for name in RUNTIMES])
def runtime(session: nox.Session, name: str) -> None:
    """The cases on one runtime's latest release. Arguments after -- go to pytest, --ort too."""
    run(
        session, "pytest", "-o", "testpaths=cases", f"--on={name}", "--ort=latest", *session.posargs
    )


@nox.session(default=False)
def gate(session: nox.Session) -> None:
    """Gate your own ORT by the quick cases and a hunt: `-- PATH [options of hunt]`."""
    if not session.posargs:
        session.error("Name a wheel, a checkout or an environment, as in: nox -s gate -- ../ort")
    candidate, *options = session.posargs
    given = {option.partition("=")[0] for option in options}
    release = re.search(r"@v?([\d.]+)$", candidate)
    options += (
        [] if "--baseline" in given else [f"--baseline={release[1] if release else 'latest'}"]
    )
    options += [] if given & {"--seconds", "--graphs"} else ["--seconds=300"]
    run(session, "quantrepro", "run", "--quick", f"--ort={candidate}")
    run(session, "quantrepro", "hunt", f"--ort={candidate}", *options)


@nox.session(default=False)
@nox.parametrize("part", [nox.param(part, id=part) for part in BENCHMARKS])
def benchmark(session: nox.Session, part: str) -> None:
    """Speed beside its peers, and verdicts beside the truth. Run it on an idle machine."""
    run(session, f"benchmark.{part}", *session.posargs)
