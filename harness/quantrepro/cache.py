"""The cache: entries that appear whole or not at all, shared safely between runs.

An entry is made in its run's scratch folder and then renamed into place. A run holds a lock for as
long as it lives and notes each entry that it uses, so others can tell what is in use and what a
killed run left behind.
"""

import hashlib
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from quantrepro.core.errors import NoAnswer, Stopped


def cache_root() -> Path:
    chosen = os.environ.get("QUANTREPRO_CACHE")
    return (Path(chosen).expanduser() if chosen else user_cache_path("quantrepro")).resolve()


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Cache(AbstractContextManager["Cache"]):
    """One run's use of the cache."""

    def __init__(self) -> None:
        self.root = cache_root()
        self.stopping = threading.Event()
        try:
            for folder in ("runs", "mutexes"):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
            with self.locked("runs"):
                self.scratch = Path(tempfile.mkdtemp(prefix="run-", dir=self.root / "runs"))
                self._alive = FileLock(self.scratch / "alive", thread_local=False)
                self._alive.acquire()
                dead = set((self.root / "runs").iterdir()) - set(self.live_runs())
        except OSError as error:
            raise NoAnswer(
                f"The cache at {self.root} cannot be written: {error.strerror}. "
                "Free some space, or move it with QUANTREPRO_CACHE."
            ) from error
        for run in dead:
            shutil.rmtree(run, ignore_errors=True)

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.stopping.set()
        self._alive.release()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def pause(self, seconds: float) -> None:
        """Sleep between two polls, unless the run is being closed."""
        self.stopping.wait(seconds)
        self.raise_if_cancelled()

    def raise_if_cancelled(self) -> None:
        if self.stopping.is_set():
            raise Stopped

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        """Exclude other threads and other runs."""
        lock = self._mutex(name)
        while not _try(lock):
            self.pause(0.01)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Give a temporary folder on the cache's file system."""
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def entry(
        self,
        kind: str,
        name: str,
        make: Callable[[Path], None],
        intact: Callable[[Path], bool] = Path.exists,
    ) -> Path:
        """Return the folder `kind/name`, which `make` creates if it is missing or damaged."""
        path = self.root / kind / name
        with self.locked(f"{kind}-{name}"):
            self.hold(path)
            if not (path.exists() and intact(path)):
                with self.folder() as folder:
                    make(folder / name)
                    path.parent.mkdir(exist_ok=True)
                    with suppress(FileNotFoundError):
                        path.rename(folder / ".damaged")
                    (folder / name).rename(path)
        return path

    def hold(self, entry: Path) -> None:
        """Keep others from removing an entry while this run lives."""
        (self.scratch / _lease(entry)).touch()

    def remove(self, entry: Path) -> bool:
        """Delete an entry unless a live run uses it, and say whether it went."""
        lock = self._mutex(f"{entry.parent.name}-{entry.name}")
        with self.folder() as bin_:
            if not _try(lock):
                return False
            try:
                if self.in_use(entry):
                    return False
                entry.rename(bin_ / entry.name)
            finally:
                lock.release()
        return True

    def in_use(self, entry: Path) -> bool:
        with self.locked("runs"):
            return any((run / _lease(entry)).exists() for run in self.live_runs())

    def live_runs(self) -> list[Path]:
        """Return the scratch folders of the runs that are alive.

        Hold the lock `runs` to call this.
        """
        live = []
        for run in (self.root / "runs").iterdir():
            with suppress(FileNotFoundError):  # it ended just now
                lock = FileLock(run / "alive")
                if run == self.scratch or not _try(lock):
                    live.append(run)
                else:
                    lock.release()
        return live

    def _mutex(self, name: str) -> FileLock:
        return FileLock(self.root / "mutexes" / name)


def _lease(entry: Path) -> str:
    return f"uses-{entry.parent.name}-{entry.name}"


def _try(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
