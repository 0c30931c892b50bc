"""A quantized model's run beside the reference's, measured by a tolerance or by the judge."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, NoReturn

from quantrepro.guest.graphs import Array
from quantrepro.guest.models import summarize
from quantrepro.guest.numbers.budget import Runs, affordable
from quantrepro.guest.numbers.closeness import Closeness, closeness
from quantrepro.guest.numbers.coverage import Coverage
from quantrepro.guest.numbers.examining import (
    Examination,
    examine,
    of_the_runtime,
    with_kernel_fault,
)
from quantrepro.guest.numbers.measures import OutputKind, output_error, says_nothing
from quantrepro.guest.numbers.network import Feeds, Network
from quantrepro.guest.numbers.output_kinds import output_kinds
from quantrepro.guest.numbers.padding import padding_of
from quantrepro.guest.numbers.pairing import Pairing
from quantrepro.guest.numbers.ranges import Calibration
from quantrepro.guest.numbers.runtime_faults import runtime_fault
from quantrepro.guest.numbers.specified import SPECIFIED
from quantrepro.guest.observing import Mismatch, UnfitReference, running_reference, stage
from quantrepro.guest.outputs import Outputs
from quantrepro.guest.runtimes import CPU
from quantrepro.guest.runtimes.remote import runtime_of
from quantrepro.judge.figures import RUINED
from quantrepro.judge.flaws import OUTPUTS, Cause, Flaw, FlawKind
from quantrepro.judge.observation import Diagnosis, Observation, Stage

_SATURATES_TOO = (
    "On this CPU its sums of int8 products saturate, which is another matter and adds to the "
    "error. `reduce_range=True` avoids that."
)
_MOST_BY_FUSING = 0.02
_OTHER_RANGES = ("TensorQuantOverrides", "CalibMovingAverage", "MinimumRealRange", "SmoothQuant")


class Reference(NamedTuple):
    """The outputs that a quantized model's are compared with."""

    batches: list[dict[str, Array]]
    outputs: Outputs
    given: int
    """How many of the batches were given. One more may follow them, at another shape."""
    optimized: bool


class Provenance(NamedTuple):
    """What a quantized model was made from."""

    source: Path
    """The float model, after any pre-processing."""
    calibration: Calibration = Calibration((), None)
    function: str = ""
    """ORT's function that made it, if that is known."""
    options: Mapping[str, Any] = {}


def calibration_by(batches: Feeds, options: Mapping[str, Any]) -> Calibration:
    extra = options.get("extra_options") or {}
    plain = options.get("calibrate_method", "MinMax") == "MinMax"
    return Calibration(batches, bool(batches) and plain and not any(map(extra.get, _OTHER_RANGES)))


class Comparison:
    """Making one runs the quantized model. `run_all` and `record` are the trial's."""

    def __init__(
        self,
        run_all: Callable[..., Outputs],
        record: Observation,
        model: Path,
        reference: Reference,
        quantized: Path,
        provenance: Provenance,
    ) -> None:
        self.run_all, self.model, self.reference = run_all, model, reference
        self.record, self.quantized, self.provenance = record, quantized, provenance
        self.actual = run_all(quantized, reference.batches)

    def on(self, reference: Reference, actual: Outputs) -> Comparison:
        """Return the comparison of the same models on other batches, which both have run."""
        other = copy(self)
        for name in ("closeness", "_idle_outputs"):
            vars(other).pop(name, None)
        other.reference, other.actual = reference, actual
        return other

    def in_its_branches(self) -> Comparison:
        """Return it with each If that its batches decide replaced by the branch that they take."""
        other, (original, quantized) = copy(self), self.networks
        branch = quantized.with_branches_of(batches := self.reference.batches)
        other.networks = (
            branch if original is quantized else original.with_branches_of(batches),
            branch,
        )
        return other

    @cached_property
    def networks(self) -> tuple[Network, Network]:
        """The float and the quantized model, which are one object if there is no float model.

        Another runtime than the CPU is judged by `_fault_of_the_runtime`. What is left to judge is
        the graph itself, whose nodes then run as they are specified.
        """
        is_cpu = self.record.runtime == CPU.name
        quantized = Network(self.quantized, runtime=CPU if is_cpu else SPECIFIED)
        alone = self.quantized == self.model
        return quantized if alone else Network(self.provenance.source), quantized

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(*self.networks, self.provenance.function, self.provenance.options)

    @cached_property
    def kinds(self) -> list[OutputKind]:
        original, (batches, outputs) = self.networks[0], self.reference[:2]
        return output_kinds(original, padding_of(original, batches, outputs))

    @cached_property
    def closeness(self) -> Closeness:
        """An added batch may raise the error, but never hides that of the given ones."""
        import numpy as np

        batches, expected, given, _ = self.reference
        with stage(Stage.COMPARE), np.errstate(all="ignore"):
            each = [
                closeness(self.actual[:n], expected[:n], self.kinds, batches[:n])
                for n in sorted({given, len(batches)})
            ]
        return max(each, key=lambda one: (bool(one.lost), bool(one.doubt), one.error))

    def error(self, actual: Outputs, expected: Outputs) -> float:
        """Return the figure that a tolerance limits. An added batch never hides the given ones'."""
        with stage(Stage.COMPARE):
            return max(
                output_error(actual[:n], expected[:n], self.kinds, self._lengths_vary)
                for n in {self.reference.given, len(expected)}
            )

    def examined(
        self, tolerance: float | None = None, *, allow_saturation: bool = False
    ) -> Examination:
        """Ask the judge of numbers. A `tolerance` only says from where a tensor diverges.

        Whoever looks for an exception may `allow_saturation`: it is the CPU's doing, and would hide
        on every release that the exception has gone. Outputs that it ruins are still wrong.
        """
        import numpy as np

        reference, calibration = self.reference, self.provenance.calibration
        runs = Runs(reference.batches, self.actual, reference.outputs, reference.given, self.kinds)
        if not calibration.batches:
            calibration = calibration._replace(batches=reference.batches[: reference.given])

        def run_both(batches: Feeds) -> tuple[Outputs, Outputs]:
            return self.run_all(self.quantized, batches), self._run_reference(batches)

        with stage(Stage.COMPARE), np.errstate(all="ignore"):
            pairing = Pairing(*self.networks)
            runs = affordable(pairing, runs, run_both)
            found = self._examine(pairing, runs, calibration, tolerance)
        found.diagnosis.flaws[:0] = self._faults_of_pre_processing()
        if self.compares_nothing:  # no flaw on the way reaches an output
            found.diagnosis = Diagnosis()
        found.doubt = found.doubt or self.closeness.doubt
        causes = {flaw.cause for flaw in found.diagnosis.flaws}
        if allow_saturation and found.saturation_in_doubt:
            found.doubt, causes = self.closeness.doubt, {Cause.SATURATION}
        if allow_saturation and causes == {Cause.SATURATION} and not self.closeness.lost:
            found.remarks.append(_SATURATES_TOO)
            found.diagnosis = replace(
                found.diagnosis, tensor=None, operator=None, flaws=[], saturation_excused=True
            )
        found.diagnosis.lost = [lost.what for lost in self.closeness.lost[:2]]
        self.record.diagnosis = found.diagnosis
        self.record.remarks += found.remarks
        return found

    @property
    def compares_nothing(self) -> bool:
        return len(self._idle_outputs) == len(self.kinds)

    def why_inconclusive(self) -> str | None:
        """Return why it would say nothing if the outputs were close."""
        with stage(Stage.COMPARE):
            idle = self._idle_outputs
            if self.compares_nothing:
                return f"nothing was compared: on this data, {', and '.join(idle)}"
            self.record.remarks += [
                f"On this data {each}, so it was not compared." for each in idle
            ]
            original, quantized = self.networks
            return None if original is quantized else self.coverage.almost_nothing()

    def refuse_if_random(self, limit: float) -> None:
        """Raises `UnfitReference` if the reference is over half of `limit` away from itself."""
        reference = self.reference
        with running_reference():
            again = self._run_reference(reference.batches[::-1])
            if self.error(again[::-1], reference.outputs) > limit / 2:
                raise UnfitReference("the model's outputs are random, so cannot be compared")

    def fail(self, found: Examination) -> NoReturn:
        """Raise what the judge found, unless the reference is too random to tell."""
        self.refuse_if_random(max(min(self.closeness.error, RUINED), 1e-6))
        flaw = found.diagnosis.flaws[0]
        said = [f"{flaw.name}.", *(f"{lost}." for lost in found.diagnosis.lost)]
        with stage(Stage.COMPARE):
            raise Mismatch(" ".join([*said, flaw.evidence]).strip(), flaw.name, by_judge=True)

    def _run_reference(self, batches: Feeds) -> Outputs:
        optimize = self.reference.optimized
        return self.run_all(self.model, batches, optimize=optimize, as_reference=True)

    def _examine(
        self, pairing: Pairing, runs: Runs, calibration: Calibration, tolerance: float | None
    ) -> Examination:
        """The CPU provider's kernels and optimizer are judged in the walk, beside the float model.

        Without one, the walk compares it only with itself, and so leaves its kernels to be judged.
        """
        if pairing.quantized.runtime is CPU:
            found = examine(pairing, runs, self.closeness, calibration, tolerance)
            if not pairing.alone or found.diagnosis.flaws or found.doubt:
                return found
            fault = self._fault_of_the_runtime(pairing, runs)
            return with_kernel_fault(found, fault) if fault else found
        if fault := self._fault_of_the_runtime(pairing, runs):
            return of_the_runtime(pairing, fault)
        if pairing.alone:
            return of_the_runtime(pairing, None)
        return examine(pairing, runs, self.closeness, calibration, tolerance)

    def _fault_of_the_runtime(self, pairing: Pairing, runs: Runs) -> Flaw | None:
        network = pairing.quantized.on(runtime := runtime_of(self.record))
        if not pairing.alone:
            return runtime_fault(network, runs, self.record)
        is_specified = runtime is not CPU and summarize(self.model).quantized_nodes
        specified = runs.expected if is_specified else None
        return runtime_fault(network, runs._replace(expected=[]), self.record, specified)

    def _faults_of_pre_processing(self) -> list[Flaw]:
        """The steps are compared with the pre-processed model, which may itself be wrong."""
        batches, expected = self.reference[:2]
        if self.provenance.source == self.model:
            return []
        outputs = self.run_all(self.provenance.source, batches, as_reference=True)
        if (error := closeness(outputs, expected, self.kinds, batches).error) <= _MOST_BY_FUSING:
            return []
        said = f"Before anything is quantized, it is {error:.2g} away from the float model."
        return [Flaw(FlawKind.QUANTIZER, OUTPUTS, Cause.PRE_PROCESSING, self.kinds[0].name, said)]

    @cached_property
    def _idle_outputs(self) -> list[str]:
        sides = zip(self.kinds, zip(*self.actual), zip(*self.reference.outputs))
        return [
            f"`{kind.name}` {why}" for kind, *both in sides if (why := says_nothing(kind, *both))
        ]

    @cached_property
    def _lengths_vary(self) -> bool:
        return summarize(self.model).lengths_vary
