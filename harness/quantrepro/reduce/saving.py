"""Where a reduction is saved."""

from pathlib import Path

from quantrepro.core.writer import Writer
from quantrepro.reduce import outputs
from quantrepro.reduce.reduction import Reduction


class ReductionFiles:
    """A model that there was no time to anonymize does not get the name that will be shared."""

    def __init__(self, writer: Writer, output: Path, *, anonymize: bool) -> None:
        """Raises `BadInput` if saving there would lose anything."""
        self._writer, self._output = writer, output
        self._private = output.with_suffix(".private.onnx") if anonymize else None
        for path in filter(None, [output, self._private]):
            outputs.claim(writer, path, "-o")

    def save(self, done: Reduction) -> list[Path]:
        """Return the files that were written, the model first."""
        path = self._private if self._private and done.kept is None else self._output
        contents = done.best, done.target.fingerprint, done.environment, done.script
        written = outputs.write_reproducer(self._writer, *contents, path)
        if self._private and path == self._output:
            outputs.remove_reproducer(self._writer, self._private)
        return written
