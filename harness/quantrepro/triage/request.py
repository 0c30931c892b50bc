"""What `triage` is asked to do with a script or a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from quantrepro.core.columns import Column
from quantrepro.core.errors import BadInput
from quantrepro.guest.runtimes import CPU
from quantrepro.inputs.arguments import check_limits, parse_match
from quantrepro.inputs.neighbours import files_of
from quantrepro.inputs.script import Script
from quantrepro.known.symptoms import Known
from quantrepro.stacks.declared import declared
from quantrepro.stacks.runtimes import PROVIDER, family_of, parse_runtime
from quantrepro.stacks.spec import NoSuchRelease, parse_spec_on
from quantrepro.stacks.stack import Stack
from quantrepro.triage.shipping import Shipping, ShippingOptions
from quantrepro.trials.model_input import ModelInput


@dataclass(frozen=True, kw_only=True)
class Options:
    match: str | None = None
    """The symptom: a regular expression for the exception or standard error."""
    ort: str = "all"
    """all (the default), latest, a list (1.11.0,1.12.0), a range ('>=1.10') or your own ORT."""
    on: str = CPU.name
    """What runs a model: cpu (the default), wasm, chromium, webgpu, openvino, qnn, arm64[:CPU] or
    provider:NAME. With several, or all, the answer is one table."""
    with_: tuple[str, ...] = ()
    """A package to add, as of each release's day. Repeat it for more."""
    without: tuple[str, ...] = ()
    """Leave out scipy, sympy or onnx-ir, which stacks hold though ORT may not ask."""
    deps: Literal["dated", "today"] = "dated"
    """Resolve dependencies as of each release's day (the default), or of today."""
    file: tuple[Path, ...] = ()
    """Give a script a file or a folder that it does not name. Repeat it for more."""
    sandbox: bool = False
    """Confine a script, with no network and none of your files. That is the default."""
    no_sandbox: bool = False
    """Run a script that you trust with your own rights, files and network."""
    spans_only: bool = False
    """Leave out blame and remedies."""
    fail: bool = False
    """Exit with 1 if the symptom shows on any release."""
    timeout: float | None = None
    """Seconds for each trial."""
    memory: float | None = None
    """GiB of memory for each trial."""
    jobs: int | None = None
    """Trials at a time. Default: one per core."""


class Request:
    """For one runtime. Raises `BadInput` for any option that is wrong in itself."""

    def __init__(
        self,
        given: Script | ModelInput,
        options: Options,
        reported: Column | None = None,
        known: Sequence[Known] = (),
        shipping: ShippingOptions = ShippingOptions(),  # noqa: B008 (it is frozen)
        taken: Sequence[str] = (),
    ) -> None:
        if isinstance(given, Script):
            given = replace(given, given=options.file)
        self.taken = taken
        """What was taken from an attachment or a text, in sentences for the answer."""
        self.given, self.options, self.reported, self.known = given, options, reported, known
        self.name = (given if isinstance(given, Script) else given.model).path.name
        self.recipe = None if isinstance(given, Script) else given.recipe
        if options.sandbox and options.no_sandbox:
            raise BadInput("Give --sandbox or --no-sandbox, and not both.")
        self.confined = isinstance(given, Script) and not options.no_sandbox
        """Whether its trials run in the sandbox. A model holds no code, and needs none."""
        self.runtime = parse_runtime(options.on)
        if isinstance(given, Script) and self.runtime != CPU.name:
            raise BadInput(
                "A script opens its own sessions, so it takes no --on. Triage the model itself."
            )
        self.shipping = Shipping(
            shipping, None if isinstance(given, Script) else given, self.runtime
        )
        check_limits(timeout=options.timeout, memory=options.memory, jobs=options.jobs)
        self.match = None if options.match is None else parse_match(options.match)
        if self.match and self.match.regex.search(""):
            raise BadInput(f"--match {options.match!r} matches an empty text, and so every trial.")
        spec = parse_spec_on(options.ort, [self.runtime])
        if spec.edges:
            raise BadInput("--ort edges needs a history, which a new report does not have yet.")
        chosen = [*spec.stacks, *(() if options.ort.strip().lower() == "all" else spec.tools)]
        chosen += filter(None, [self.shipping.baseline])
        changes_packages = options.with_ or options.without or options.deps == "today"
        if changes_packages and any(stack.interpreter for stack in chosen):
            raise BadInput(
                "Your environment is used as it is, so it takes no --with, --without or --deps. "
                "Install or remove the package there yourself."
            )
        columns = {reported, *(stack.column for stack in chosen)}
        listed = [stack for stack in _declared_on(self.runtime) if stack.column in columns]
        if reported and reported not in (stack.column for stack in listed):
            raise NoSuchRelease(f"{self.runtime} has no release {reported}.")
        self.stacks = list(dict.fromkeys([*listed, *chosen]))
        """What `--ort` selects and the reported release and the baseline, oldest first."""

    @property
    def lacks_float_model(self) -> bool:
        """Whether a quantized file came alone, so that it can only be compared with itself."""
        return isinstance(self.given, ModelInput) and not self.given.has_float_model

    @property
    def files(self) -> list[Path]:
        """The user's own files that its trials read, but for the data."""
        if isinstance(self.given, Script):
            return files_of(self.given)
        models = filter(None, [self.given.model, self.given.reference])
        check = [Path(self.shipping.check.file)] if self.shipping.check else []
        return [*(file for model in models for file in model.files), *check]


def _declared_on(runtime: str) -> Sequence[Stack]:
    if runtime == CPU.name:
        return list(declared().values())
    return () if family_of(runtime) == PROVIDER else parse_spec_on("all", [runtime]).stacks
