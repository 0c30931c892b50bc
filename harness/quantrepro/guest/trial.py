"""What a scenario does its work with."""

from __future__ import annotations

import importlib
import os
import re
from collections import deque
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any, Callable, ContextManager, Iterable, Iterator, Mapping, Sequence, Union

from quantrepro.guest.config_keys import check_config
from quantrepro.guest.drift import QUANTIZATION, call_quantizer, require
from quantrepro.guest.files import other_shapes, shapes_of
from quantrepro.guest.graphs import Array
from quantrepro.guest.models import Summary, content_digest, summarize, too_new
from quantrepro.guest.numbers.budget import Runs
from quantrepro.guest.numbers.comparison import Comparison, Provenance, Reference, calibration_by
from quantrepro.guest.numbers.coverage import Coverage
from quantrepro.guest.numbers.measures import largest_difference, relative_error
from quantrepro.guest.numbers.network import Feeds, Network
from quantrepro.guest.numbers.runtime_faults import runtime_fault
from quantrepro.guest.numbers.specified import SPECIFIED
from quantrepro.guest.observing import (
    Mismatch,
    NothingQuantized,
    OptionIgnored,
    OtherPlatform,
    UnfitReference,
    Unsupported,
    reference_passed,
    running_reference,
    stage,
    time_limit,
)
from quantrepro.guest.options import flat_options, without_option
from quantrepro.guest.outputs import Outputs, as_array
from quantrepro.guest.places import places_here
from quantrepro.guest.promises.checks import broken_promise
from quantrepro.guest.promises.quantized_graph import QuantizedGraph
from quantrepro.guest.runtimes import CPU, Runtime, SessionSettings
from quantrepro.guest.runtimes.remote import runtime_of
from quantrepro.guest.transforms import (
    TRANSFORMS,
    Dynamic,
    Float16,
    NBits,
    Options,
    Qat,
    Static,
    Transform,
)
from quantrepro.judge.figures import RELATIVE_ERROR
from quantrepro.judge.flaws import Breach, IgnoredOption
from quantrepro.judge.observation import Observation, Stage
from quantrepro.judge.obstacles import Obstacle
from quantrepro.judge.symptoms import WrongNumbers, pattern_of

Batch = Union[Mapping[str, Array], Array]
"""Values by input name or, for a model with one input, its value."""

QDQ_UINT8: Mapping[str, Any] = MappingProxyType(
    {"quant_format": "QDQ", "activation_type": "QUInt8", "weight_type": "QUInt8"}
)
"""Options for `quantize_static` that mean the same on every release and on every CPU."""


class Trial:
    """One scenario on one stack. The working folder holds a copy of the model and its files."""

    def __init__(self, model: Path, record: Observation | None = None) -> None:
        self.model, self.record = model, record or Observation()
        self.folder = model.parent
        """Where the models that it makes are written."""
        self.runtime = runtime_of(self.record)
        """What runs the quantized models. Float models are the truth, and run on the CPU."""
        self.measured: dict[str, float] = {}
        """Figures for the report. Comparisons add theirs, and a scenario may add its own."""
        self.ran_quantized = False
        self.compared = False
        self._calibration: Sequence[Batch] = ()
        self._summaries: dict[tuple[str, int], Summary] = {}
        self._forced: Options = {}
        self._written = 0
        self._made: dict[Path, Provenance] = {}
        self._remote_runs: deque[tuple[Path, Feeds, Outputs]] = deque(maxlen=1)
        self._calls: dict[Path, tuple[Transform, Options]] = {}

    def using(self, **options: Any) -> Trial:
        """Return the trial, whose later calls of a quantizer take these options over their own.

        One scenario can then be another form of the first: `minimal.body(trial.using(...))`.
        """
        self._forced = {**options, **self._forced}
        return self

    def quantize_static(
        self, batches: Iterable[Batch], model: Path | None = None, **options: Any
    ) -> Path:
        """Calibrate on `batches`. Enums go by name, as in `weight_type="QUInt8"`."""
        return self._transform(Static(), batches, model, options)

    def quantize_dynamic(self, model: Path | None = None, **options: Any) -> Path:
        return self._transform(Dynamic(), (), model, options)

    def quantize_qat(self, model: Path | None = None, **options: Any) -> Path:
        return self._transform(Qat(), (), model, options)

    def quantize_nbits(self, model: Path | None = None, **options: Any) -> Path:
        """Quantize only the weights, to MatMulNBits. The options are the quantizer's own."""
        return self._transform(NBits(), (), model, options)

    def convert_float16(self, model: Path | None = None, **options: Any) -> Path:
        """Run `convert_float_to_float16`, with `keep_io_types=True` unless it is given."""
        return self._transform(Float16(), (), model, options)

    def transform(
        self, name: str, batches: Iterable[Batch], model: Path | None = None, **options: Any
    ) -> Path:
        """Apply any transform that `triage` has, by its name there."""
        return self._transform(TRANSFORMS[name], batches, model, options)

    def pre_process(self, model: Path | None = None, **options: Any) -> Path:
        """Run `quant_pre_process`, and return the model that it wrote."""
        function = require(f"{QUANTIZATION}.shape_inference", "quant_pre_process")
        output = self.new_path("preprocessed")
        with stage(Stage.SET_UP):
            call_quantizer(function, str(model or self.model), str(output), **options)
        return output

    def require(self, module: str, name: str) -> Any:
        """Import `name` from one of ORT's modules, or end the trial as `unsupported`."""
        return require(module, name)

    def only_on(self, place: str) -> None:
        """Skip the trial unless it runs on this system or this family of CPUs."""
        places = places_here()
        if place not in places:
            raise ValueError(f"only_on takes one of {', '.join(places)}, not {place!r}")
        if not places[place]:
            raise OtherPlatform(f"this scenario runs only on {place}")

    @contextmanager
    def unsupported_if(self, *texts: str) -> Iterator[None]:
        """End the trial as `unsupported` if the release refuses the block with one of `texts`."""
        if not (texts and all(texts)):
            raise ValueError("unsupported_if needs a text")
        try:
            yield
        except Exception as error:
            if refusal := re.search(pattern_of(texts), str(error)):
                raise Unsupported(Obstacle.REFUSAL.named(refusal[0])) from None
            raise

    def within(self, seconds: float) -> ContextManager[None]:
        """End the trial as a hang if the block takes longer."""
        return time_limit(seconds)

    def run(
        self, model: Path, batch: Batch, *, optimize: bool = True, config: Mapping[str, str] = {}
    ) -> list[Array]:
        """Load a model and return its outputs. `config` holds the session's config entries."""
        return self.run_all(model, [batch], optimize=optimize, config=config)[0]

    def run_all(
        self,
        model: Path,
        batches: Iterable[Batch],
        *,
        optimize: bool = True,
        config: Mapping[str, str] = {},
        as_reference: bool = False,
    ) -> list[list[Array]]:
        """Load a model once and return its outputs for each batch.

        A run `as_reference` owes nothing to a runtime that is under test.
        """
        with stage(Stage.IMPORT):
            importlib.import_module("onnxruntime")
        if config:
            with stage(Stage.SET_UP):
                check_config(config)
        summary = self.summary(model)
        halves = summary.float16_tensors
        halved = halves > 0 and halves > self.summary(self.model).float16_tensors
        runtime = self.runtime_for(model, as_reference=as_reference)
        quantized = summary.quantized_nodes > 0 or halved or (halves > 0 and not as_reference)
        with stage(Stage.LOAD):
            session = runtime.open(Path(model), SessionSettings(optimize, config))
        with stage(Stage.RUN):
            feeds = (self._feeds(model, batch) for batch in batches)
            feeds = (summary.fitted(each) if halved else each for each in feeds)
            # Those of a runtime under test are kept, to explain a comparison that fails.
            is_remote = runtime is self.runtime is not CPU and optimize
            fed = list(feeds) if is_remote else []
            outputs = [session.run(None, each) for each in fed or feeds]
            del session  # here, where a crash in freeing it counts as the release's
        self.ran_quantized |= quantized and bool(outputs)
        if is_remote:
            self._remote_runs.append((Path(model), fed, outputs))
        return outputs

    def run_reference(
        self, batches: Iterable[Batch], *, optimize: bool = True, other_shape: bool = True
    ) -> Reference:
        """Run the trial's own model, to compare with. A failure here is never the symptom.

        With `other_shape`, a batch of another shape is added if the model takes one.
        """
        with running_reference():
            given = [self._feeds(self.model, batch) for batch in batches]
            chosen, outputs = given, None
            for other in other_shapes(self.summary(self.model), given) if other_shape else ():
                with suppress(Exception):  # an axis may be symbolic in name only
                    outputs = self._run_without_nan([*given, other], optimize)
                    chosen = [*given, other]
                    break
            outputs = outputs or self._run_without_nan(given, optimize)
        # A ready-made float16 model is compared with itself, as a quantized one is.
        self.ran_quantized |= not optimize and self.summary(self.model).float16_tensors > 0
        is_zero = all(not x.any() for x in map(as_array, chain(*outputs)) if x.dtype.kind in "iuf")
        reference_passed(self.record, len(set(map(shapes_of, chosen))), is_zero)
        return Reference(chosen, outputs, len(given), optimize)

    def assert_sound(
        self, quantized: Path, reference: Reference, *, allow_saturation: bool = False
    ) -> None:
        """The judge of numbers finds no fault and no collapse, as in `triage`."""
        comparison = self._compare(quantized, reference)
        found = comparison.examined(allow_saturation=allow_saturation)
        self.compared |= self.ran_quantized
        self.measured.update(comparison.closeness.figures)
        self.record.inconclusive = self.record.inconclusive or found.doubt
        if found.diagnosis.flaws:
            comparison.fail(found)

    def assert_matches(
        self,
        quantized: Path,
        reference: Reference,
        *,
        tolerance: float,
        symptom: WrongNumbers | None = None,
    ) -> None:
        """No output is further from the reference than `tolerance`, as `triage` measures it."""
        comparison = self._compare(quantized, reference)
        if not (error := comparison.error(comparison.actual, reference.outputs)) <= tolerance:
            comparison.refuse_if_random(tolerance)
        self._check(RELATIVE_ERROR, error, tolerance, symptom)

    def assert_close(
        self,
        quantized: Path,
        *batches: Batch,
        tolerance: float = 0.1,
        symptom: WrongNumbers | None = None,
    ) -> None:
        """Every output is within a relative error of the float model's.

        Without `batches`, it runs those that it was calibrated on.
        """
        chosen = batches or self._calibration
        if not chosen:
            raise TypeError("assert_close needs a batch to run")
        is_its_own_truth = Path(quantized) == self.model and self.runtime is CPU
        actual, expected = (
            self.run_all(quantized, chosen, as_reference=is_its_own_truth),
            self.run_all(self.model, chosen, as_reference=True),
        )
        if len(actual[0]) != len(expected[0]):
            raise Mismatch(f"there are {len(actual[0])} outputs instead of {len(expected[0])}")
        with stage(Stage.COMPARE):
            error = max(map(relative_error, chain(*actual), chain(*expected)))
        self._check("relative error against the float model", error, tolerance, symptom)

    def assert_equal(
        self,
        actual: Any,
        expected: Any,
        *,
        within: float = 0,
        step: float | None = None,
        symptom: WrongNumbers | None = None,
    ) -> None:
        """No element differs by more than `within`, in quantization steps if `step` is given."""
        what = "largest difference in steps" if step else "largest difference"
        with stage(Stage.COMPARE):
            difference = largest_difference(actual, expected)
        self._check(what, difference / (step or 1), within, symptom)

    def assert_optimizer_agrees(
        self,
        batch: Batch,
        model: Path | None = None,
        *,
        within: float = 0,
        step: float | None = None,
        symptom: WrongNumbers | None = None,
        config: Mapping[str, str] = {},
    ) -> None:
        """A quantized model gives the same outputs with graph optimization on and off."""
        expected = self.run(model or self.model, batch, optimize=False)
        for on, off in zip(self.run(model or self.model, batch, config=config), expected):
            self.assert_equal(on, off, within=within, step=step, symptom=symptom)

    def assert_honours(self, quantized: Path, *options: str) -> None:
        """The model is as ORT's documentation of these options promises, if they were given."""
        (transform, given), made = self._calls[quantized], self._made[quantized]

        def matters(option: str) -> bool:
            return self.matters(quantized, option)

        with stage(Stage.COMPARE):
            networks = Network(made.source), Network(quantized)
            graph = QuantizedGraph(
                *networks, transform.name, given, made.calibration.batches, matters
            )
            for option in options:
                if ignored := broken_promise(graph, option):
                    raise OptionIgnored(ignored)

    def assert_matters(self, quantized: Path, option: str) -> None:
        """Quantizing again without this option gives another model."""
        if not self.matters(quantized, option):
            with stage(Stage.COMPARE):
                raise OptionIgnored(IgnoredOption(option, Breach.SAME_WITHOUT))

    def matters(self, quantized: Path, option: str) -> bool:
        """Whether the model is another without this argument, or this key of `extra_options`."""
        (transform, given), made = self._calls[quantized], self._made[quantized]
        fewer, other = without_option(given, option), self.new_path("other")
        if fewer == given:
            raise ValueError(f"{quantized.name} was not quantized with {option}")
        try:
            transform.apply(made.source, other, made.calibration.batches, fewer)
        except Exception:
            return True
        with stage(Stage.COMPARE):
            return content_digest(other) != content_digest(quantized)

    def weights(self, model: Path) -> dict[str, Array]:
        """Return a model's initializers by name, where its scales and zero points are."""
        import onnx
        from onnx.numpy_helper import to_array

        return {tensor.name: to_array(tensor) for tensor in onnx.load(str(model)).graph.initializer}

    def provenance(self, quantized: Path) -> Provenance:
        return self._made.get(quantized, Provenance(self.model))

    def summary(self, model: Path) -> Summary:
        with stage(Stage.LOAD):
            key = (str(model), os.stat(model).st_mtime_ns)
            if key not in self._summaries:
                self._summaries[key] = summarize(model)
        return self._summaries[key]

    def runtime_for(self, model: Path, *, as_reference: bool = False) -> Runtime:
        summary = self.summary(model)
        if self.runtime is CPU or not (summary.quantized_nodes or summary.float16_tensors):
            return CPU
        if as_reference:
            return SPECIFIED if summary.quantized_nodes else CPU
        return self.runtime

    def new_path(self, stem: str) -> Path:
        self._written += 1
        return self.folder.joinpath(f"{stem}-{self._written}.onnx")

    def _transform(
        self, transform: Transform, batches: Iterable[Batch], model: Path | None, options: Options
    ) -> Path:
        if isinstance(batches, Mapping) or hasattr(batches, "shape"):
            raise TypeError(f"{transform.function} takes a list of batches, not one batch")
        options = {**options, **self._forced}
        if transform.calibrates:
            self._calibration = batches if isinstance(batches, Sequence) else ()
        source, output = model or self.model, self.new_path("quantized")
        before, feeds = self.summary(source), (self._feeds(source, batch) for batch in batches)
        with stage(Stage.SET_UP):
            given = flat_options({"opset": before.opset, **options})
            spelt = (f"{key}={value}" for key, value in given.items() if len(str(value)) < 40)
            self.record.circumstances = [
                transform.name,
                *(key for key in given if given[key]),
                *spelt,
            ]
            transform.apply(source, output, feeds, options)
        with stage(Stage.QUANTIZE):
            if not (output.exists() and transform.took_effect(before, self.summary(output))):
                raise NothingQuantized(_why_nothing(source, transform.function, options))
        kept = [self._feeds(source, batch) for batch in self._calibration if transform.calibrates]
        unquantized = self._made[source].source if source in self._made else source
        self._made[output] = Provenance(
            unquantized, calibration_by(kept, options), transform.function, options
        )
        self._calls[output] = transform, options
        return output

    def _run_without_nan(self, batches: Sequence[Batch], optimize: bool) -> Outputs:
        import numpy as np

        outputs = self.run_all(self.model, batches, optimize=optimize, as_reference=True)
        for value in chain(*outputs):
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
                raise UnfitReference("the model gives NaN on this data")
        return outputs

    def _compare(self, quantized: Path, reference: Reference) -> Comparison:
        made = self.provenance(quantized)
        comparison = Comparison(self.run_all, self.record, self.model, reference, quantized, made)
        self.record.inconclusive = comparison.why_inconclusive() or self.record.inconclusive
        return comparison

    def _feeds(self, model: Path, batch: Batch) -> dict[str, Array]:
        if isinstance(batch, Mapping):
            return dict(batch)
        inputs = list(self.summary(model).inputs)
        if len(inputs) != 1:
            raise TypeError(f"the model's inputs are {inputs}, so a batch must be a dict")
        return {inputs[0]: batch}

    def _check(self, what: str, value: float, limit: float, symptom: WrongNumbers | None) -> None:
        self.compared |= self.ran_quantized
        self.measured[what] = max(value, self.measured.get(what, 0))
        if not value <= limit:
            message = f"{what} is {value:.4g}, over the limit of {limit:.4g}"
            with stage(Stage.COMPARE):
                self._note_fault_of_the_runtime()
                if symptom:
                    raise Mismatch(f"{symptom}: {message}", symptom.description)
                raise Mismatch(message)

    def _note_fault_of_the_runtime(self) -> None:
        for model, batches, outputs in self._remote_runs:
            with suppress(Exception):  # the comparison has failed whether or not we can say why
                network = Network(model, runtime=self.runtime)
                runs = Runs(batches, outputs, [], len(batches), [])
                self.record.diagnosis.flaws += filter(
                    None, [runtime_fault(network, runs, self.record)]
                )


def _why_nothing(model: Path, function: str, options: Options) -> str:
    said = f"{function} returned without quantizing any operator"
    with suppress(Exception):  # the model may be what the release cannot read
        network = Network(model)
        for left in Coverage(network, network, function, options).left_float()[:1]:
            said += f". {left.operator} stayed float, since {left.reason}"
    return said


def run_observed(record: Observation, scenario: Callable[[Trial], None], model: Path) -> None:
    with observed_trial(record, model) as trial, stage(Stage.SCENARIO):
        scenario(trial)


@contextmanager
def observed_trial(
    record: Observation, model: Path, quantized: Path | None = None, *, excuses: bool = True
) -> Iterator[Trial]:
    """Give a trial that fills in `record`.

    If it fails, and its model or the ready-made `quantized` one is too new for the release, that
    `excuses` it as unsupported.
    """
    trial = Trial(model, record)
    try:
        yield trial
    except Unsupported:
        raise
    except Exception:
        lack = None
        with suppress(Exception):  # onnx itself may be what fails
            lack = next(
                filter(None, (too_new(trial.summary(m)) for m in [quantized or model, model])), None
            )
        if lack and excuses:
            raise Unsupported(lack) from None
        record.too_new = lack
        raise
    finally:
        record.compared = trial.compared
        # JSON has no infinity; the failure's message has the figure.
        record.measured = {k: float(v) for k, v in trial.measured.items() if abs(v) < float("inf")}
