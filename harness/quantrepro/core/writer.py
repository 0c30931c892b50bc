"""The one writer of every command's output. It writes whole files, and loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from quantrepro.core.authorship import Author, FileKind
from quantrepro.core.errors import BadInput, writing
from quantrepro.guest.system import copy_file

Content = bytes | Path | None
"""The bytes to write, a file to copy, or `None` to remove what an earlier run left."""


class Writer:
    """A command claims its outputs before the work, and writes them after it.

    `notify` is told of each file that had to be set aside.
    """

    def __init__(
        self, inputs: Iterable[Path | None] = (), notify: Callable[[str], None] = lambda _: None
    ) -> None:
        self._inputs = [path for path in inputs if path]
        self._claimed: list[Path] = []
        self._notify = notify

    def claim(self, paths: Iterable[Path | None], kind: FileKind, option: str) -> None:
        """Raises `BadInput` if a file cannot be written, or if writing it would lose something.

        `option` is what the user would change, such as `--json`. Nothing is created.
        """
        files = [path for path in paths if path and not is_stream(path)]
        for path in files:
            if self._is_input(path) or self._is_claimed(path):
                raise BadInput(f"{path} is an input or another output. Choose another {option}.")
            self._claimed.append(_real(path))
        for path in files:
            with writing(path):
                if path.is_dir():
                    raise BadInput(f"{path} is a folder, not a file. Choose another {option}.")
                if _author(path, kind) == Author.USER:
                    raise BadInput(
                        f"{path} exists, and would be lost. quantrepro replaces only its own "
                        f"unedited output of the same kind. Move it, or choose another {option}."
                    )
                _check_writable(path)

    def write(self, files: Mapping[Path, Content], kind: FileKind) -> list[Path]:
        """Replace the files only once all are complete, and return those that were written.

        One that the user changed since it was claimed is set aside.
        """
        with ExitStack() as cleanup:
            drafts: dict[Path, Path | None] = {}
            for path, content in files.items():
                with writing(path):
                    if is_stream(path):
                        _send(content, path)
                    else:
                        drafts[path] = None if content is None else _draft(content, path, cleanup)
            for path in [path for path in drafts if _author(path, kind) != Author.QUANTREPRO]:
                self._set_aside(path)
            for path, draft in drafts.items():
                with writing(path):
                    if draft:
                        draft.replace(_real(path))
                    else:
                        path.unlink(missing_ok=True)
        return [path for path, content in files.items() if content is not None]

    @contextmanager
    def appending(self, path: Path, kind: FileKind) -> Iterator[Callable[[bytes], None]]:
        """Give a function that adds a line to a new file, so that a killed run leaves its lines.

        An earlier file stays until there is a first line, or until the work ends without one.
        """
        with ExitStack() as cleanup:
            file: BinaryIO | None = None

            def append(line: bytes) -> None:
                nonlocal file
                with writing(path):
                    if file is None:
                        self.write({path: b""}, kind)
                        file = cleanup.enter_context(path.open("ab"))
                    file.write(line)
                    file.flush()

            yield append
            if file is None:
                self.write({path: b""}, kind)

    def _is_input(self, path: Path) -> bool:
        """A file in a folder of inputs is one too, and so is a file under another name."""
        if any(_real(path) == _real(given) for given in self._inputs):
            return True
        places = [path, *_real(path).parents] if os.path.exists(path) else []
        given = filter(os.path.exists, self._inputs)
        return any(place.samefile(one) for one in given for place in places)

    def _is_claimed(self, path: Path) -> bool:
        real = _real(path)
        return any(
            real.is_relative_to(other) or other.is_relative_to(real) for other in self._claimed
        )

    def _set_aside(self, path: Path) -> None:
        names = (f"{path.name}.{f'{n}.' if n else ''}bak" for n in count())
        backup = next(b for b in map(_real(path).with_name, names) if not os.path.lexists(b))
        with writing(backup):
            _real(path).rename(backup)
        self._notify(f"{path} may hold changes of yours, so the old file is kept as {backup.name}.")


def _real(path: Path) -> Path:
    """An output that is a link is written through it."""
    return Path(os.path.realpath(path))


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout, which is written and not replaced."""
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):
        return True
    return path.parts[:2] == ("/", "dev") and path.parts[2:3] in [("stdout",), ("stderr",), ("fd",)]


def _send(content: Content, stream: Path) -> None:
    with stream.open("ab") as file, suppress(BrokenPipeError):
        file.write(content.read_bytes() if isinstance(content, Path) else content or b"")


def _author(path: Path, kind: FileKind) -> Author:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return Author.QUANTREPRO
    return kind(path) if path.is_file() else Author.USER


def _check_writable(path: Path) -> None:
    """Raises `OSError` unless the file, and any folders that it needs, could be made."""
    if path.exists():
        path.open("ab").close()
    tempfile.TemporaryFile(dir=next(filter(Path.exists, _real(path).parents))).close()


def _draft(content: bytes | Path, path: Path, cleanup: ExitStack) -> Path:
    """Write a hidden file beside the target, from where it can be renamed in one step."""
    target = _real(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".quantrepro-{os.urandom(6).hex()}.tmp")
    cleanup.callback(draft.unlink, missing_ok=True)
    if isinstance(content, Path):
        copy_file(content, draft)
    else:
        draft.write_bytes(content)
    if target.is_file():
        shutil.copymode(target, draft)
    return draft
