"""Making stacks on demand, once."""

import hashlib
import os
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from subprocess import CalledProcessError

from quantrepro.cache import Cache
from quantrepro.core.errors import BadInput, NoAnswer, NotInstallable, NoWheel
from quantrepro.core.progress import Progress
from quantrepro.stacks.environments import as_it_is
from quantrepro.stacks.installer import Uv, explain, wheels_only
from quantrepro.stacks.integrity import is_intact, recorded_files, seal, unlike_their_wheels
from quantrepro.stacks.locking import resolve
from quantrepro.stacks.overlays import lay_over
from quantrepro.stacks.pythons import Pythons
from quantrepro.stacks.runtime_kinds import kind_of
from quantrepro.stacks.stack import HOST, Environment, Stack, package_of
from quantrepro.stacks.wheels import why_not

_EXECUTABLE = "Scripts/python.exe" if os.name == "nt" else "bin/python"


class Stacks:
    def __init__(self, cache: Cache, progress: Progress) -> None:
        self.cache, self.progress = cache, progress
        self.uv = Uv(cache)
        self._pythons = Pythons(cache, self.uv, progress)
        self._made: dict[Stack, Environment | Exception] = {}
        self._locks: dict[Stack, threading.Lock] = {}

    def get(self, stack: Stack) -> Environment:
        """Return the stack, made if need be. It is tried once.

        Raises `NotInstallable`, `NoAnswer` or, for source with a syntax error, `BadInput`.
        """
        with self._locks.setdefault(stack, threading.Lock()):
            if stack not in self._made:
                try:
                    self._made[stack] = self._make(stack)
                except (NotInstallable, NoAnswer, BadInput) as error:
                    self._made[stack] = error
                except OSError as error:
                    self._made[stack] = NoAnswer(f"{stack.name} could not be made: {error}")
        made = self._made[stack]
        if isinstance(made, Exception):
            raise type(made)(*made.args)
        return made

    def is_made(self, stack: Stack) -> bool:
        """Whether the stack is in the cache. It asks no index, and does not look for damage."""
        if stack.runs_on:
            kind = kind_of(stack)
            own = all(download.entry.exists() for download in kind.downloads())
            return own and all(map(self.is_made, [stack.on_cpu, *kind.stacks]))
        if stack == HOST or stack.interpreter:
            return True
        stack = stack.without_overlay
        lock = stack.lock or self.cache.root / "resolutions" / _resolution_name(stack) / "lock.txt"
        try:
            name = _entry_name(stack, stack.python + lock.read_text(encoding="utf-8"))
        except FileNotFoundError:
            return False
        return (self.cache.root / "stacks" / name).exists()

    def resolve(self, stack: Stack) -> str:
        """Ask the package index for a new lock."""
        python = self._pythons.get(stack.python)
        with self.progress(f"Resolving {stack.name}"), self.cache.folder() as folder:
            return resolve(stack, python, self.uv, folder)

    def lock_of(self, stack: Stack) -> Path:
        """Return the stack's hashed requirements file: committed, or resolved once and cached."""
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

        _refuse_without_wheels(stack)
        folder = self.cache.entry("resolutions", _resolution_name(stack), make)
        if (folder / "conflict.txt").exists():
            raise NotInstallable((folder / "conflict.txt").read_text(encoding="utf-8"))
        return folder / "lock.txt"

    def fingerprint(self, stack: Stack) -> str:
        """Return a text that changes whenever the stack's contents would, without making it."""
        if stack == HOST:
            return repr(self.get(HOST).packages)
        return stack.python + self.lock_of(stack).read_text(encoding="utf-8")

    def check(self, stack: Stack) -> None:
        """Raise `NoAnswer` if a stack has been damaged since this run began to use it."""
        if stack == HOST or stack.interpreter:
            return
        if not is_intact(self.get(stack.without_overlay).python.parents[1]):
            raise NoAnswer(
                f"the files of {stack.name} were changed while it was in use. The next run will "
                "make it again."
            )

    def _make(self, stack: Stack) -> Environment:
        if stack == HOST:
            return _host()
        if stack.runs_on:
            _refuse_without_wheels(stack)
            quantizer, launch = self.get(stack.on_cpu), kind_of(stack).launch(self)
            packages = {**quantizer.packages, **launch.packages}
            return replace(quantizer, stack=stack, packages=packages, launch=launch)
        if stack.interpreter:
            return as_it_is(stack, self.cache)
        return self._overlaid(stack) if stack.overlay else self._installed(stack)

    def _overlaid(self, stack: Stack) -> Environment:
        """Make an empty environment that has its own ORT, and the release's other packages.

        It lasts only as long as the run, since each edit would otherwise leave one in the cache.
        """
        under = self.get(stack.without_overlay)
        assert stack.overlay
        assert under.site
        folder = Path(tempfile.mkdtemp(dir=self.cache.scratch))
        self._new_venv(self._pythons.get(stack.python), folder)
        site = _site(folder)
        (site / "release.pth").write_text(f"import sys; sys.path.append({str(under.site)!a})\n")
        lay_over(under.site, stack.overlay.files, site)
        return Environment(stack, folder / _EXECUTABLE, under.packages, site, folders=(under.site,))

    def _new_venv(self, python: Path, target: Path) -> None:
        venv = ["venv", "--no-project", "--relocatable", f"--python={python}", str(target)]
        self.uv.run(venv, target.parent)

    def _installed(self, stack: Stack) -> Environment:
        _refuse_without_wheels(stack)
        if self._pythons.was_fetched(stack.python):
            self._pythons.get(stack.python)  # which mends it, if need be
        name = _entry_name(stack, self.fingerprint(stack))
        again = (self.cache.root / "stacks" / name).exists()
        folder = self.cache.entry(
            "stacks", name, lambda target: self._install(stack, target, again=again), is_intact
        )
        self.cache.hold(self.cache.root / "pythons" / stack.python)
        site = _site(folder)
        return Environment(stack, folder / _EXECUTABLE, _packages(site), site)

    def _install(self, stack: Stack, target: Path, *, again: bool) -> None:
        # No bytecode is compiled here. Trials ignore PYTHONDONTWRITEBYTECODE, so the first import
        # compiles what is used, which is a tenth of what is installed.
        python, lock, folder = self._pythons.get(stack.python), self.lock_of(stack), target.parent
        install = ["pip", "install", f"--python={target}", "--no-deps", "--require-hashes"]
        install += [*wheels_only(stack), "-r", "lock.txt"]
        with self.progress(f"Downloading {stack.name}") as update:
            try:
                # uv splits a requirements file's path at spaces, so it gets a plain name.
                (folder / "lock.txt").write_bytes(lock.read_bytes())
                self._new_venv(python, target)
                start = time.time()
                self.uv.run(install, folder, update)
                if spoilt := unlike_their_wheels(
                    _site(target), by_hash=again, unpacked_after=start
                ):
                    fresh = [f"--reinstall-package={name}" for name in spoilt]
                    self.uv.run([*install, *fresh, "--no-cache"], folder, update)
            except CalledProcessError as error:
                raise explain(stack, error.output, resolving=False) from error
        _check_one_ort(stack, _site(target))
        seal(target)


def _refuse_without_wheels(stack: Stack) -> None:
    if reason := why_not(stack):
        raise NoWheel(reason)


def _check_one_ort(stack: Stack, site: Path) -> None:
    """Refuse a stack with two builds of ORT, which install the same files over each other."""
    files = recorded_files(site).items()
    owners = [name for name, rows in files if any(r[0] == "onnxruntime/__init__.py" for r in rows)]
    if len(owners) > 1:
        raise NoAnswer(
            f"{stack.name} would hold {' and '.join(sorted(owners))}, which overwrite each other, "
            "so it would not be that release. Leave out the package that asks for another ORT."
        )


def _site(folder: Path) -> Path:
    return next(folder.glob("Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"))


def _entry_name(stack: Stack, content: str) -> str:
    return f"{stack.name[:80]}-{hashlib.sha256(content.encode()).hexdigest()[:10]}"


def _resolution_name(stack: Stack) -> str:
    like = stack.like.lock.read_text() if stack.like and stack.like.lock else ""
    return _entry_name(stack, repr(stack) + like)


def _packages(site: Path) -> dict[str, str]:
    names = (path.name.removesuffix(".dist-info") for path in sorted(site.glob("*.dist-info")))
    return {package_of(name): version for name, version in (n.split("-", 1) for n in names)}


def _host() -> Environment:
    from importlib.metadata import version

    return Environment(HOST, Path(sys.executable), {p: version(p) for p in ("numpy", "onnx")})
