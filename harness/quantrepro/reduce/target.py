"""The symptom to keep, which says whether a candidate kept it."""

from dataclasses import dataclass

from quantrepro.guest.runtimes import CPU
from quantrepro.judge.figures import RUINED
from quantrepro.judge.fingerprint import Fingerprint, failure_of, stable_text, warnings_of
from quantrepro.judge.flaws import Cause
from quantrepro.judge.observation import Observation
from quantrepro.judge.symptoms import Matches, Symptom
from quantrepro.judge.verdict import Verdict, judge

FEWEST_NUMBERS = 16
"""A shorter output can be close to zero by chance, and then any rounding is a large error."""


@dataclass(frozen=True)
class Target(Symptom):
    fingerprint: Fingerprint
    first: Observation
    """Of the model as it was given."""
    match: Matches | None
    tolerance: float | None

    def shows(self, seen: Observation) -> bool:
        return judge([("target", self)], seen).verdict == Verdict.REPRODUCED

    def evidence(self, seen: Observation) -> str | None:
        # Beside a warning, nothing else may go wrong, such as that nothing is left to quantize.
        kind, allowed = self.fingerprint.kind, (None, failure_of(self.first))
        if kind == "warning" and failure_of(seen) not in allowed:
            return None
        if seen.all_zero and not self.first.all_zero:
            return None
        if kind == "wrong numbers" and not self._wrong_alike(seen):
            return None
        return symptoms_of(seen, self.match).get(self.fingerprint)

    def _wrong_alike(self, seen: Observation) -> bool:
        """Whether they have the same flaw or, without one, diverge at the same operator."""
        was, now = self.first.diagnosis, seen.diagnosis
        if now.numbers < min(was.numbers, FEWEST_NUMBERS):
            return False
        if was.flaws and was.flaws[0].cause != Cause.ADDS_UP:
            return bool(now.flaws) and now.flaws[0].name == was.flaws[0].name
        if now.operator != was.operator or (now.flaws and now.flaws[0].cause != Cause.ADDS_UP):
            return False
        tolerance = RUINED if self.tolerance is None else self.tolerance
        ordinary = max(tolerance / 5, 2 * (was.rounding or 0))
        return was.rounding is None or (now.rounding is not None and now.rounding <= ordinary)


def symptoms_of(seen: Observation, match: Matches | None) -> dict[Fingerprint, str]:
    """Return the failure and then the warnings, each with its text. `match` picks among them."""
    if seen.no_answer or seen.unsupported or seen.in_reference:
        return {}
    failure = failure_of(seen)
    found = {failure: seen.ending or ""} if failure else {}
    if match is None:
        # Every provider warns of the nodes that it hands back.
        return found | (warnings_of(seen) if seen.runtime == CPU.name else {})
    found = {} if match.in_failure(seen) is None else found
    for line in filter(match.regex.search, seen.later_stderr.splitlines()):
        found |= {key: text for key, text in _warning(line).items() if key not in found}
    return found


def _warning(line: str) -> dict[Fingerprint, str]:
    """Return ORT's native warning or, as `--match` asked for it, any other line with words."""
    text = stable_text(line)
    other = {Fingerprint("warning", text=text): line} if text else {}
    return warnings_of(Observation(stderr=line)) or other
