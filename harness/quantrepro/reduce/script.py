"""Choosing a reproducer's `small.py`: the plainest draft that is seen to fail for its symptom.

A script that passed while the bug shows would be a false `clean`, so none is written on trust.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from subprocess import CalledProcessError, TimeoutExpired
from typing import Any

import onnx_ir as ir

from quantrepro.engine.engine import Engine
from quantrepro.generate.model_source import NotInlinable, inline_source, other_batch_source
from quantrepro.generate.number_assertions import Output, given_limit, judged_limit
from quantrepro.generate.option_assertions import option_assertion
from quantrepro.generate.runtime_script import RuntimeScript
from quantrepro.generate.small_script import (
    MOST_LINES,
    QUANTIZING,
    QUANTIZING_WITHOUT,
    Files,
    Script,
    Session,
)
from quantrepro.guest.call_source import QUANTIZED_FILE
from quantrepro.guest.check_options import UNSATURATED
from quantrepro.guest.drift import WHEN_ABSENT
from quantrepro.guest.files import MODEL_FILE, other_shapes, read_batches, save_batches, shapes_of
from quantrepro.guest.models import Summary, summarize
from quantrepro.guest.observing import NothingQuantized, UnfitReference
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.small_script import EXPECTED, SCRIPT_FILE, draft_outputs, run_draft
from quantrepro.judge.fingerprint import Fingerprint, failure_of
from quantrepro.judge.flaws import Breach, Cause, IgnoredOption
from quantrepro.judge.observation import Observation, Stage
from quantrepro.reduce import surgery
from quantrepro.reduce.formulas import with_formulas
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reduce.runtime_script import is_the_runtimes, runtime_script
from quantrepro.reduce.search import Predicate
from quantrepro.reduce.storage import save_model
from quantrepro.stacks.stack import Environment, Stack
from quantrepro.trials.recipes import sized_job

AnyScript = Script | RuntimeScript

_SAME_SHAPES = """\
shapes = [[np.shape(y) for outputs in side for y in outputs] for side in (actual, expected)]
np.testing.assert_equal(*shapes)"""
_SAME_COUNT = "assert len(actual[0]) == len(expected[0])"
_FOR_OUR_EXCEPTIONS = {
    NothingQuantized.__name__: f"""\
before, after = (onnx.load(path).graph for path in ("{MODEL_FILE}", "{QUANTIZED_FILE}"))
operators = [[node.op_type for node in graph.node] for graph in (before, after)]
assert set(operators[1]) - set(operators[0]) - {{"MatMul", "Add"}}, "nothing is quantized\"""",
    UnfitReference.__name__: """\
assert not any(np.isnan(y).any() for ys in expected for y in ys), "the model gives NaN\"""",
}
"""In a gate, these are findings too. Plain ORT raises nothing for them."""
_RAISED = {"hang": TimeoutExpired, "exit": CalledProcessError}
"""What a script raises for these. For the other kinds that ORT does not raise, it asserts."""


@dataclass(frozen=True)
class ScriptWriter:
    engine: Engine
    stack: Stack
    best: Reproducer
    fingerprint: Fingerprint
    seen: Observation
    """Of `best`."""

    def confirmed(self, keeps_symptom: Predicate | None) -> AnyScript | None:
        """Return a script that was run and failed for the symptom, if there is one.

        Long tensors become seeded numbers where it needs the room and that `keeps_symptom`.
        """
        if self.stack.runs_on:
            if is_the_runtimes(self.seen):
                return runtime_script(self.engine, self.stack, self.best, self.fingerprint)
            return replace(self, stack=self.stack.on_cpu).confirmed(keeps_symptom)
        forms = () if self.best.external else with_formulas(self.best, keeps_symptom)
        for reproducer, formulas in forms:
            with suppress(NotInlinable):
                proto = ir.to_proto(reproducer.model)
                draft = self._draft(inline_source(proto, reproducer.samples, formulas))
                if _fits(draft):
                    if not (script := self._failing(draft)):
                        break  # the bug needs something of the file that the calls do not make
                    if _fits(script):
                        return script
        return self._failing(self._draft(self._files))

    def without_running(self) -> Script | None:
        """Return a script only if it cannot but fail: it makes the very calls that raised."""
        early = self.seen.stage in (Stage.IMPORT, Stage.QUANTIZE, Stage.LOAD)
        if (
            early
            and not self.stack.runs_on
            and self.fingerprint.kind == "exception"
            and self._is_orts_exception
        ):
            return replace(self._draft(self._files), assertion=_SAME_COUNT)
        return None

    @property
    def _files(self) -> Files:
        return Files(len(self.best.samples), bool(self.best.external))

    @property
    def _is_orts_exception(self) -> bool:
        return bool(self.seen.failure) and self.fingerprint.type not in _FOR_OUR_EXCEPTIONS

    @cached_property
    def _summary(self) -> Summary:
        with self.engine.cache.folder() as folder:
            save_model(self.best, folder / MODEL_FILE)
            return summarize(folder / MODEL_FILE)

    def _draft(self, model: str | Files) -> Script:
        recipe, environment = self.best.recipe, self.engine.stacks.get(self.stack)
        operators = dict.fromkeys(node.op_type for node in self.best.model.graph.all_nodes())
        optional = _optional_arguments(recipe, environment)
        return Script(recipe, self.fingerprint, environment, [*operators], model, optional)

    def _failing(self, draft: Script) -> Script | None:
        return next(filter(self._fails_for_the_symptom, self._with_assertions(draft)), None)

    def _with_assertions(self, draft: Script) -> Iterator[Script]:
        symptom, first = self.fingerprint, self.best.samples[0]
        others = other_shapes(self._summary, self.best.samples)
        batches = [other_batch_source(first, shapes_of(other)) for other in others]
        if symptom.kind == "option ignored":
            found = self.seen.failure and self.seen.failure.ignored
            ignored = found or IgnoredOption(symptom.type, Breach.NOT_READ)
            assertion = option_assertion(ignored, ir.to_proto(self.best.model), self.best.recipe)
            yield replace(draft, assertion=assertion, runs=False)
        elif symptom.kind == "wrong numbers":
            limited = (self._limited(replace(draft, other_batch=each)) for each in [*batches, ""])
            yield from filter(None, limited)
        else:
            tensors = all(isinstance(y.type, ir.TensorType) for y in self.best.model.graph.outputs)
            shapes = _SAME_SHAPES if tensors and not self._summary.lengths_vary else _SAME_COUNT
            assertion = _FOR_OUR_EXCEPTIONS.get(symptom.type, shapes)
            yield from (replace(draft, assertion=assertion, other_batch=b) for b in ["", *batches])

    def _limited(self, draft: Script) -> Script | None:
        """Return the draft with an assertion on its numbers, which are measured first."""
        ways = list(self._outputs(draft))
        outputs, tolerance = [output for output, _ in ways], self.best.recipe.tolerance
        if tolerance is None:
            limit = judged_limit(outputs, self.seen.diagnosis.expected_error)
        else:
            limit = given_limit(outputs, tolerance)
        if not limit:
            return None
        chosen = next(script for output, script in ways if output is limit.measured.output)
        return replace(chosen, assertion=limit.assertion(self.fingerprint.text))

    def _outputs(self, draft: Script) -> Iterator[tuple[Output, Script]]:
        """Yield each output in each session, without and with the other batch, and that draft."""
        sessions, given = self._sessions(), len(self.best.samples)
        with self.engine.cache.folder() as folder:
            arguments = {"sessions": [session._asdict() for session in sessions]}
            seen = self._observe(draft, draft_outputs, arguments, folder / "outputs")
            runs = {file.stem: read_batches(file) for file in folder.glob("outputs/*.npz")}
        for number, session in enumerate(() if seen.trouble else sessions):
            actual, expected = runs.get(str(number), [{}]), runs[EXPECTED]
            for count in sorted({given, len(expected)}):
                other = draft.other_batch if count > given else ""
                script = replace(draft, session=session, other_batch=other)
                for place, kind in enumerate(seen.returned[: len(actual[0])]):
                    got, wanted = (
                        [b[str(place)] for b in run[:count]] for run in (actual, expected)
                    )
                    yield Output(place, kind, got, wanted), script

    def _sessions(self) -> list[Session]:
        """Return ways to run the quantized model. Those that no CPU saturates in come first."""
        recipe, flaws = self.best.recipe, self.seen.diagnosis.flaws
        if recipe.tolerance is not None or (flaws and flaws[0].cause == Cause.SATURATION):
            return [Session()]
        is_qdq = recipe.options.get("quant_format") == "QDQ"
        unoptimized = [Session(optimize=False)] if is_qdq else []
        if recipe.quantizes:
            signed = recipe.options.get("weight_type") == "QInt8"
        else:
            weights = surgery.constants(self.best.model).values()
            signed = any(each.dtype == ir.DataType.INT8 and each.size > 1 for each in weights)
        if signed:
            return [Session(config=UNSATURATED), *unoptimized, Session()]
        return [Session(), *unoptimized]

    def _fails_for_the_symptom(self, script: Script) -> bool:
        seen, symptom = self._observe(script, run_draft, {}), self.fingerprint
        failure = seen.failure
        if symptom.kind == "crash":
            return seen.signal == symptom.type
        if not failure:
            return False
        if symptom.kind == "exception" and self._is_orts_exception:
            named = replace(failure, out_of_memory=False)  # a failed allocation can be the symptom
            return failure_of(replace(seen, failure=named)) == symptom
        if symptom.kind == "exception" and not self.seen.failure:  # a refusal, in a gate
            return QUANTIZING in failure.functions
        in_ort = {QUANTIZING, QUANTIZING_WITHOUT}.intersection(failure.functions)
        return failure.type == _RAISED.get(symptom.kind, AssertionError).__name__ and not in_ort

    def _observe(
        self,
        script: Script,
        call: Callable[..., Any],
        arguments: dict[str, Any],
        outbox: Path | None = None,
    ) -> Observation:
        with self.engine.cache.folder() as folder:
            model = (folder / SCRIPT_FILE).with_suffix(".onnx")
            (folder / SCRIPT_FILE).write_text(script.text(model), encoding="utf-8")
            if isinstance(script.model, Files):
                save_model(self.best, model)
                save_batches(model.with_suffix(".npz"), self.best.samples)
            job = sized_job(call, arguments, folder, self.best.nbytes)
            return self.engine.observe(self.stack, replace(job, outbox=outbox))


def _optional_arguments(recipe: Recipe, environment: Environment) -> list[str]:
    """Return the arguments that this release or later ones lack, and that then change nothing."""
    assert environment.site
    file = environment.site / "onnxruntime/quantization/quantize.py"
    source = file.read_text("utf-8", "replace") if file.exists() else ""
    harmless = (key for key, value in recipe.options.items() if (key, value) in WHEN_ABSENT.items())
    return [key for key in harmless if key == "optimize_model" or key not in source]


def _fits(script: Script) -> bool:
    return len(script.text().splitlines()) <= MOST_LINES
