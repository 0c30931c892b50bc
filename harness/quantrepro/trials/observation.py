"""What was seen of one job's process."""

from typing import Any

from msgspec import Struct


class Failure(Struct, frozen=True):
    """An exception that was raised in a stack."""

    type: str
    message: str
    functions: tuple[str, ...] = ()
    """From the outermost to the innermost."""
    traceback: str = ""
    wrong_numbers: str | None = None
    """The description of the symptom that a failed comparison named."""

    def __str__(self) -> str:
        where = f" (in {self.functions[-1]})" if self.functions else ""
        return f"{self.type}: {self.message}".removesuffix(": ").rstrip() + where


class Observation(Struct, frozen=True):
    failure: Failure | None = None
    unsupported: str | None = None
    """What the release lacks."""
    limit: str | None = None
    """Why there is no answer."""
    signal: str | None = None
    exit_status: int | None = None
    """Set only if the process ended itself before the job did."""
    stdout: str = ""
    stderr: str = ""
    """File descriptor 2. Of a flood: both ends, and the lines that were watched for."""
    notes: dict[str, Any] = {}
    seconds: float = 0
    peak_bytes: int = 0

    @property
    def trouble(self) -> str | None:
        """How the job failed, if it did."""
        if self.signal:
            return f"killed by {self.signal}"
        if self.exit_status is not None:
            return f"the process exited with status {self.exit_status} before the end"
        return self.limit or self.unsupported or (str(self.failure) if self.failure else None)
