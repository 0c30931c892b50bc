"""What changed where a bug came or went, as `why` found it and as a history stores it.

It holds names and counts, and none of ORT's source.
"""

from typing import Literal, NamedTuple

import msgspec

from quantrepro.core.columns import Column

Change = Literal["broke", "fixed"]
Where = Literal["python", "native", "dependency", "unknown"]


class Boundary(NamedTuple):
    before: Column
    after: Column
    change: Change


class Cause(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    before: Column
    after: Column
    change: Change
    cause: Where
    scenarios: tuple[str, ...] = ()
    """Those whose verdict it was seen to turn."""
    files: tuple[str, ...] = ()
    functions: tuple[str, ...] = ()
    lines: int = 0
    """How many the least change removes and adds."""
    packages: tuple[str, ...] = ()
    """For `dependency`, those whose versions turn the verdict."""

    @property
    def boundary(self) -> Boundary:
        return Boundary(self.before, self.after, self.change)
