"""The symptom to keep, and the predicate that says whether a candidate kept it.

Everything here is a pure function of observations.
"""

import re
from dataclasses import dataclass

from quantrepro.guest.checking import CONTROL_PASSED
from quantrepro.triage.check import control_passed
from quantrepro.triage.signature import Signature, failure_of, stable_text, warnings_of
from quantrepro.trials.observation import Observation

FEWEST_NUMBERS = 16
"""A shorter output can be close to zero by chance, and then any rounding is a large error."""


@dataclass(frozen=True)
class Target:
    signature: Signature
    first: Observation
    """Of the model as it was given."""
    match: re.Pattern[str] | None
    tolerance: float

    def shows(self, seen: Observation) -> bool:
        if self.signature not in symptoms_of(seen, self.match):
            return False
        if self.signature.kind == "warning":
            # Nor may anything else go wrong, such as that nothing is left to quantize.
            return failure_of(seen) in (None, failure_of(self.first))
        return self.signature.kind != "wrong numbers" or self._wrong_alike(seen)

    def _wrong_alike(self, seen: Observation) -> bool:
        """Whether they go wrong at the same operator, and not through ordinary rounding."""
        was, now = self.first.notes, seen.notes
        ordinary = max(self.tolerance / 5, 2 * was.get("rounding", float("inf")))
        return bool(
            _operator(now.get("diverges")) == _operator(was.get("diverges"))
            and now.get("numbers", 0) >= min(was.get("numbers", 0), FEWEST_NUMBERS)
            and now.get("rounding", float("inf")) <= ordinary
        )


def symptoms_of(seen: Observation, match: re.Pattern[str] | None) -> dict[Signature, str]:
    """The failure and then the warnings, each with its text. `match` picks among them."""
    if seen.limit or seen.unsupported or not control_passed(seen):
        return {}
    failure = failure_of(seen)
    said = seen.failure.message if seen.failure and seen.failure.wrong_numbers else seen.trouble
    found = {failure: said or ""} if failure else {}
    if match is None:
        return found | warnings_of(seen)
    found = {signature: text for signature, text in found.items() if match.search(text)}
    for line in filter(match.search, seen.stderr.partition(CONTROL_PASSED)[2].splitlines()):
        found |= {signature: t for signature, t in _warning(line).items() if signature not in found}
    return found


def _warning(line: str) -> dict[Signature, str]:
    """ORT's native warning or, since `--match` asked for it, any other line that has words."""
    text = stable_text(line)
    other = {Signature("warning", text=text): line} if text else {}
    return warnings_of(Observation(stderr=line)) or other


def _operator(tensor: str | None) -> str:
    """From `name (Softmax)`."""
    return (tensor or "").rpartition(" ")[2]
