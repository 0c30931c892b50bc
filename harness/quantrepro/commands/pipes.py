"""Carrying on when whoever reads our output has had enough, as with `| head`."""

import errno
import io
import sys
from typing import Any, TextIO


class _Pipe(io.FileIO):
    broken = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is Windows' word for it
                raise
            _Pipe.broken = True
            return len(data)


def outlive_readers() -> None:
    """Drop what can no longer be printed, so that the work and its files are still finished."""
    sys.stdout, sys.stderr = (
        _guarded(sys.stdout, "replace"),
        _guarded(sys.stderr, "backslashreplace"),
    )


def reader_left() -> bool:
    if sys.stdout:  # there is none under `>&-`
        sys.stdout.flush()
    return _Pipe.broken


def _guarded(stream: TextIO, errors: str) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors=errors)  # an ASCII terminal has no dash for a span
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, errors, line_buffering=True)
