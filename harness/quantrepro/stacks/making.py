"""Making stacks on demand, once."""

import hashlib
import os
import sys
import threading
from collections import defaultdict
from pathlib import Path
from subprocess import CalledProcessError

from quantrepro.cache import Cache
from quantrepro.core.errors import NoAnswer, NotInstallable, NoWheel
from quantrepro.core.progress import Progress
from quantrepro.stacks.installer import Uv, explain, wheels_only
from quantrepro.stacks.locking import resolve
from quantrepro.stacks.pythons import Pythons
from quantrepro.stacks.stack import HOST, Environment, Stack, package_of

_EXECUTABLE = "Scripts/python.exe" if os.name == "nt" else "bin/python"


class Stacks:
    def __init__(self, cache: Cache, progress: Progress) -> None:
        self._cache, self._progress = cache, progress
        self.uv = Uv(cache)
        self._pythons = Pythons(cache, self.uv, progress)
        self._made: dict[Stack, Environment | Exception] = {}
        self._locks: defaultdict[Stack, threading.Lock] = defaultdict(threading.Lock)

    def get(self, stack: Stack) -> Environment:
        """The stack, made if need be. Raises `NotInstallable` or `NoAnswer`, and tries once."""
        with self._locks[stack]:
            if stack not in self._made:
                try:
                    self._made[stack] = _host() if stack == HOST else self._make(stack)
                except (NotInstallable, NoAnswer) as error:
                    self._made[stack] = error
                except OSError as error:
                    self._made[stack] = NoAnswer(f"{stack.name} could not be made: {error}")
        made = self._made[stack]
        if isinstance(made, Exception):
            raise type(made)(*made.args)
        return made

    def resolve(self, stack: Stack) -> str:
        """Ask the package index for a new lock."""
        python = self._pythons.get(stack.python)
        with self._progress(f"Resolving {stack.name}"), self._cache.folder() as folder:
            return resolve(stack, python, self.uv, folder)

    def lock_of(self, stack: Stack) -> Path:
        """The stack's hashed requirements file: committed, or resolved once and cached."""
        if stack.lock:
            if not stack.lock.exists():
                raise NoAnswer(f"{stack.name} has no lock yet. Run `quantrepro lock`.")
            return stack.lock

        def make(folder: Path) -> None:
            folder.mkdir()
            try:
                (folder / "lock.txt").write_text(self.resolve(stack), encoding="utf-8")
            except NoWheel:
                raise
            except NotInstallable as error:  # as much an answer as a lock, and needed offline
                (folder / "conflict.txt").write_text(str(error), encoding="utf-8")

        like = stack.like.lock.read_text() if stack.like and stack.like.lock else ""
        folder = self._cache.entry("resolutions", _entry_name(stack, repr(stack) + like), make)
        if (folder / "conflict.txt").exists():
            raise NotInstallable((folder / "conflict.txt").read_text(encoding="utf-8"))
        return folder / "lock.txt"

    def fingerprint(self, stack: Stack) -> str:
        """A text that changes whenever the stack's contents would, without making it."""
        if stack == HOST:
            return repr(self.get(HOST).packages)
        return stack.python + self.lock_of(stack).read_text(encoding="utf-8")

    def _make(self, stack: Stack) -> Environment:
        folder = self._cache.entry(
            "stacks",
            _entry_name(stack, self.fingerprint(stack)),
            lambda target: self._install(stack, target),
            intact=lambda made: (made / _EXECUTABLE).exists(),  # its Python may have gone
        )
        self._cache.hold(self._cache.root / "pythons" / stack.python)
        installed = folder.glob(
            "[Ll]ib/**/site-packages" if os.name == "nt" else "lib/*/site-packages"
        )
        return Environment(stack, folder / _EXECUTABLE, _packages(next(installed)))

    def _install(self, stack: Stack, target: Path) -> None:
        # No bytecode is compiled here. Trials ignore PYTHONDONTWRITEBYTECODE, so the first import
        # compiles what is used, which is a tenth of what is installed.
        python, lock = self._pythons.get(stack.python), self.lock_of(stack)
        install = ["pip", "install", f"--python={target}", "--no-deps", "--require-hashes"]
        with self._progress(f"Downloading {stack.name}") as update:
            try:
                # uv splits a requirements file's path at spaces, so it gets a plain name.
                (target.parent / "lock.txt").write_bytes(lock.read_bytes())
                self.uv.run(["venv", "--no-project", f"--python={python}", target], target.parent)
                self.uv.run(
                    [*install, *wheels_only(stack), "-r", "lock.txt"], target.parent, update
                )
            except CalledProcessError as error:
                raise explain(stack, error.output, resolving=False) from error


def _entry_name(stack: Stack, content: str) -> str:
    return f"{stack.name[:80]}-{hashlib.sha256(content.encode()).hexdigest()[:10]}"


def _packages(site: Path) -> dict[str, str]:
    names = (path.name.removesuffix(".dist-info") for path in sorted(site.glob("*.dist-info")))
    return {package_of(name): version for name, version in (n.split("-", 1) for n in names)}


def _host() -> Environment:
    from importlib.metadata import version

    return Environment(HOST, Path(sys.executable), {p: version(p) for p in ("numpy", "onnx")})
