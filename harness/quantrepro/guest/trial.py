"""What a scenario does its work with."""

from __future__ import annotations

import re
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Iterable, Iterator, Mapping, Sequence, Union

from quantrepro.guest import drift
from quantrepro.guest.compare import largest_difference, relative_error
from quantrepro.guest.models import Summary, summarize
from quantrepro.guest.outcomes import Mismatch, NothingQuantized, Unsupported
from quantrepro.guest.symptoms import WrongNumbers, pattern_of

if TYPE_CHECKING:
    from quantrepro.guest.graphs import Array

    Batch = Union[Mapping[str, Array], Array]
    """Values by input name or, for a model with one input, its value."""

QDQ_UINT8: Mapping[str, Any] = MappingProxyType(
    {"quant_format": "QDQ", "activation_type": "QUInt8", "weight_type": "QUInt8"}
)
"""Options for `quantize_static` that mean the same on every release and on every CPU."""


class Trial:
    """One scenario on one stack. The working folder holds a copy of the model and its files."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self.measured: dict[str, float] = {}
        """Figures for the report. Comparisons add theirs, and a scenario may add its own."""
        self.ran_quantized = False
        self.compared = False
        self._calibration: Sequence[Batch] = ()
        self._summaries: dict[tuple[Path, int], Summary] = {}
        self._written = 0

    def quantize_static(
        self, batches: Iterable[Batch], model: Path | None = None, **options: Any
    ) -> Path:
        """Calibrate on `batches`. Enums go by name, as in `weight_type="QUInt8"`."""
        if isinstance(batches, Mapping) or hasattr(batches, "shape"):
            raise TypeError("quantize_static takes a list of batches, not one batch")
        model = model or self.model
        self._calibration = batches if isinstance(batches, Sequence) else ()
        feeds = (self._feeds(model, batch) for batch in batches)
        return self._quantize("quantize_static", model, drift.reader(feeds), **options)

    def quantize_dynamic(self, model: Path | None = None, **options: Any) -> Path:
        return self._quantize("quantize_dynamic", model or self.model, **options)

    def quantize_qat(self, model: Path | None = None, **options: Any) -> Path:
        return self._quantize("quantize_qat", model or self.model, **options)

    def pre_process(self, model: Path | None = None, **options: Any) -> Path:
        """Run `quant_pre_process`, and return the model that it wrote."""
        function = self.require(f"{drift.PACKAGE}.shape_inference", "quant_pre_process")
        output = self._new_path("preprocessed")
        drift.call(function, str(model or self.model), str(output), **options)
        return output

    def require(self, module: str, name: str) -> Any:
        """Import `name` from one of ORT's modules, or end the trial as `unsupported`."""
        return drift.require(module, name)

    @contextmanager
    def unsupported_if(self, *texts: str) -> Iterator[None]:
        """End the trial as `unsupported` if the release refuses the block with one of `texts`."""
        if not (texts and all(texts)):
            raise ValueError("unsupported_if needs a text")
        try:
            yield
        except Exception as error:
            if refusal := re.search(pattern_of(texts), str(error)):
                raise Unsupported(f"this release says: {refusal[0]}") from None
            raise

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
    ) -> list[list[Array]]:
        """Load a model once and return its outputs for each batch."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the same sums on any number of cores
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        drift.configure(options, config)
        quantized = self.summary(model).quantized_nodes > 0
        providers = ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(str(model), options, providers=providers)
        outputs = [session.run(None, self._feeds(model, batch)) for batch in batches]
        self.ran_quantized |= quantized and bool(outputs)
        return outputs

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
        actual, expected = self.run_all(quantized, chosen), self.run_all(self.model, chosen)
        if len(actual[0]) != len(expected[0]):
            raise Mismatch(f"there are {len(actual[0])} outputs instead of {len(expected[0])}")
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
        self._check(what, largest_difference(actual, expected) / (step or 1), within, symptom)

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

    def weights(self, model: Path) -> dict[str, Array]:
        """A model's initializers by name, where its scales and zero points are."""
        import onnx
        from onnx.numpy_helper import to_array

        return {tensor.name: to_array(tensor) for tensor in onnx.load(str(model)).graph.initializer}

    def summary(self, model: Path) -> Summary:
        key = (Path(model), Path(model).stat().st_mtime_ns)
        if key not in self._summaries:
            self._summaries[key] = summarize(model)
        return self._summaries[key]

    def _quantize(self, name: str, model: Path, *arguments: Any, **options: Any) -> Path:
        function, output = self.require(drift.PACKAGE, name), self._new_path("quantized")
        before = self.summary(model).quantized_nodes
        drift.call(function, str(model), str(output), *arguments, **options)
        if not output.exists() or self.summary(output).quantized_nodes <= before:
            raise NothingQuantized(f"{name} returned without quantizing any operator")
        return output

    def _feeds(self, model: Path, batch: Batch) -> dict[str, Array]:
        if isinstance(batch, Mapping):
            return dict(batch)
        inputs = self.summary(model).inputs
        if len(inputs) != 1:
            raise TypeError(f"the model's inputs are {inputs}, so a batch must be a dict")
        return {inputs[0]: batch}

    def _new_path(self, stem: str) -> Path:
        self._written += 1
        return self.model.with_name(f"{stem}-{self._written}.onnx")

    def _check(self, what: str, value: float, limit: float, symptom: WrongNumbers | None) -> None:
        self.compared |= self.ran_quantized
        self.measured[what] = max(value, self.measured.get(what, 0))
        if not value <= limit:
            message = f"{what} is {value:.4g}, over the limit of {limit:.4g}"
            if symptom:
                raise Mismatch(f"{symptom}: {message}", symptom.description)
            raise Mismatch(message)
