"""What `triage` is asked to do with a script or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from quantrepro.core.columns import Column
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.script import Script
from quantrepro.judge.symptoms import Matches
from quantrepro.stacks.stack import Stack
from quantrepro.triage.known import Known
from quantrepro.trials.recipes import ModelInput


@dataclass(frozen=True)
class Request:
    """`docs/triage.md` explains the fields, as options of the command."""

    given: Script | ModelInput
    stacks: Sequence[Stack]
    """Oldest first, and with the reported one among them."""
    reported: Column | None = None
    match: Matches | None = None
    known: Sequence[Known] = field(default=(), repr=False)
    with_packages: Sequence[str] = ()
    without_packages: Sequence[str] = ()
    as_of_today: bool = False
    sandbox: bool = False
    spans_only: bool = False
    seconds: float | None = None
    memory_gib: float | None = None
    jobs: int | None = None

    @property
    def name(self) -> str:
        return (self.given if isinstance(self.given, Script) else self.given.model).path.name

    @property
    def recipe(self) -> Recipe | None:
        """What is done to a model. A script has none."""
        return None if isinstance(self.given, Script) else self.given.recipe
