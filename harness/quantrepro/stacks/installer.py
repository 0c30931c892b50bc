"""Running uv, and telling a stack that cannot exist from one that cannot be fetched."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel, Stopped
from quantrepro.core.progress import Update
from quantrepro.stacks.settings import NO_INDEX, is_on, redacted, uv_environment
from quantrepro.stacks.stack import Stack

_DOWNLOAD = re.compile(r"Download(?:ing (\S+) \(([\d.]+)([KMG])iB\)|ed (\S+))")
# uv also says "No solution found" when it could not ask, or when the index has nothing at all.
_UNREACHABLE = re.compile(
    r"network was disabled|not found in the (package registry|cache|provided package)"
    r"|could not be queried|index lookups were disabled|missing an upload date|no publish time"
)
_OTHER_PLATFORM = re.compile(r"matching platform tag|incompatible with the current platform")


class Uv:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._program = find_uv_bin()  # now: sysconfig, which it asks, is not safe from threads
        self._running: set[subprocess.Popen[str]] = set()

    def run(
        self, arguments: Sequence[str | Path], folder: Path, update: Update | None = None
    ) -> str:
        """Run uv in `folder` and return what it printed. Raises `CalledProcessError`."""
        # On the cache's own file system, uv links files into stacks instead of copying them.
        downloads = self._cache.entry("downloads", "uv", Path.mkdir)
        environment = {"UV_CACHE_DIR": str(downloads), **uv_environment(), **_no_config(folder)}
        command = [self._program, "--color=never", "--no-progress", *map(str, arguments)]
        command += ["--no-index"] if arguments[0] == "pip" and is_on(NO_INDEX, environment) else []
        with subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            self._running.add(process)
            try:
                self._cache.raise_if_cancelled()
                output = redacted(_follow(process, update), environment)
            except BaseException:
                process.kill()
                raise
            finally:
                self._running.discard(process)
        if self._cache.stopping.is_set():
            raise Stopped
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, output)
        return output

    def stop(self) -> None:
        for process in list(self._running):
            process.kill()


def wheels_only(stack: Stack) -> list[str]:
    """Return the options that keep uv from needing a compiler."""
    return ["--only-binary=:all:", *(f"--no-binary={package}" for package in stack.sdists)]


def explain(stack: Stack, output: str, *, resolving: bool) -> Exception:
    """Return the exception that uv's failure amounts to."""
    said = " ".join(re.sub(r"[×╰─▶├│]", " ", output).split())
    said = said[max(said.find("error:"), 0) :][:1200]
    if not _UNREACHABLE.search(said):
        # Every pin of a lock had a wheel on some platform.
        if _OTHER_PLATFORM.search(said) or (not resolving and "no usable wheels" in said):
            return NoWheel(f"{stack.name} has no wheel for this platform. uv: {said}")
        if resolving and "No solution found" in said:
            return NotInstallable(f"{stack.name} cannot be installed. uv: {said}")
    return NoAnswer(
        f"{stack.name} could not be made. Check that the package index is reachable and that the "
        f"disk has room. uv: {said}"
    )


def _no_config(folder: Path) -> dict[str, str]:
    """Return the variables that hide every uv.toml from uv, but not our project in `folder`."""
    if not (folder / "pyproject.toml").exists():
        return {"UV_NO_CONFIG": "1"}
    (folder / "uv").mkdir(exist_ok=True)
    (folder / "uv/uv.toml").touch()
    places = ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "APPDATA", "PROGRAMDATA")
    return dict.fromkeys(places, str(folder))


def _follow(process: subprocess.Popen[str], update: Update | None) -> str:
    assert process.stdout
    lines, sizes, done = [], dict[str, float](), 0.0
    for line in process.stdout:
        download = _DOWNLOAD.search(line)
        if not download:
            lines.append(line)
        elif download[1]:
            sizes[download[1]] = float(download[2]) * 1024 ** " KMG".index(download[3])
        else:
            done += sizes.get(download[4], 0)
        if download and update:
            update(done, sum(sizes.values()))
    return "".join(lines)
