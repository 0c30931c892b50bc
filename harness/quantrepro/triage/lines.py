"""The answer as JSON Lines. `docs/formats.md` explains the fields."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from quantrepro.core.columns import Column
from quantrepro.judge.flaws import Flaw, FlawKind
from quantrepro.judge.observation import LeftFloat, NotJudged
from quantrepro.judge.verdict import Verdict
from quantrepro.known.log_symptoms import Likeness, Match
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.result import runtime_fields

if TYPE_CHECKING:  # these import the engine, which a log does without
    from quantrepro.triage.result import Triage


class CureLine(msgspec.Struct):
    change: str
    measured: dict[str, float]
    python: str


class FlawLine(msgspec.Struct):
    kind: FlawKind
    operator: str
    cause: str
    tensor: str
    evidence: str
    nodes: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()

    @classmethod
    def of(cls, flaw: Flaw) -> "FlawLine":
        said = flaw.cause_name, flaw.tensor, flaw.evidence
        return cls(flaw.kind, flaw.operator, *said, flaw.nodes, flaw.operators)


class Line(msgspec.Struct, kw_only=True):
    format: int = 1
    case: str
    scenario: str | None
    stack: str | None = None
    ort: str | None = None
    verdict: Verdict | None = None
    expected: Verdict | None = None
    seconds: float = 0
    failure: str | None = None
    known: list[str] = []
    likeness: Likeness | None = None
    detail: str = ""
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    measured: dict[str, float] = {}
    packages: dict[str, str] = {}
    blame: list[str] | None = None
    remedies: dict[str, float] | None = None
    diverges: str | None = None
    flaws: list[FlawLine] = []
    judged: int = 0
    not_judged: list[NotJudged] = []
    left_float: list[LeftFloat] = []
    remarks: list[str] = []
    cures: list[CureLine] | None = None
    intervals: dict[str, tuple[float, float]] = {}
    quantizer_bytes: int = 0
    runtime: str = "cpu"
    hardware: str = ""
    emulated: bool = False
    software_adapter: bool = False
    nodes_run: dict[str, list[str]] = {}
    nodes_on_cpu: dict[str, list[str]] = {}
    fell_back: bool = False


def trial_lines(found: "Triage") -> Iterator[Line]:
    """Yield a line for the reported and the latest release, and then the rest in order."""
    verdicts = found.verdicts
    for column in dict.fromkeys([verdicts.reported, verdicts.releases[-1], *verdicts.trials]):
        if column in verdicts.trials:
            yield _line(found, column)


def log_lines(matches: Sequence[Match], reported: Column | None) -> Iterator[Line]:
    """No trial was run, so there is a line without a verdict for each symptom that matches."""
    for match in matches:
        if match.counts:
            known = match.known
            scenario = known.scenarios[0].name if known.scenarios else None
            history = known.module.history
            yield Line(
                case=known.module.name,
                scenario=scenario,
                ort=reported,
                runtime=known.module.runtime,
                expected=history.expected(scenario, reported) if scenario and reported else None,
                known=[known.name],
                likeness=match.likeness,
                detail=str(known.symptom),
            )


def _line(found: "Triage", column: Column) -> Line:
    from quantrepro.triage.numbers import about_the_size  # as `Triage`, not for a log

    verdicts = found.verdicts
    trial, failure = verdicts.trials[column], verdicts.failure_on(column)
    seen, recipe, remedies = trial.seen, found.request.recipe, found.remedies
    blames = (b for b in found.blames if b.after.stack == trial.stack)
    cures = remedies.worked if remedies and remedies.column == column else None
    given = found.request.given
    against_reference = isinstance(given, ModelInput) and given.reference
    return Line(
        case=found.request.name,
        scenario="reference" if against_reference else recipe.mode if recipe else "script",
        stack=trial.stack.label,
        ort=trial.stack.running_ort,
        verdict=verdicts.on(column),
        seconds=round(seen.seconds, 3),
        failure=failure.label if failure else None,
        known=[one.name for one in trial.known],
        detail=trial.detail,
        traceback=seen.failure.traceback if seen.failure else "",
        stdout=seen.stdout,
        stderr=seen.stderr,
        measured=seen.measured,
        packages=dict(trial.packages),
        blame=next((list(blame.follows) for blame in blames), None),
        remedies=None if cures is None else {cure.change: cure.error for cure in cures},
        diverges=seen.diagnosis.diverges if trial.wrong_numbers else None,
        flaws=list(map(FlawLine.of, trial.flaws)),
        judged=seen.diagnosis.judged,
        not_judged=seen.diagnosis.not_judged,
        left_float=seen.left_float,
        remarks=[*about_the_size(trial), *seen.remarks],
        intervals=seen.quality.intervals if seen.quality else {},
        quantizer_bytes=seen.quantizer_bytes,
        cures=None if cures is None else [CureLine(c.change, c.figures, c.python) for c in cures],
        **runtime_fields(trial.stack, seen),
    )
