"""A user's own check, which `--check FILE.py:FUNCTION` names. It runs in the stack."""

from __future__ import annotations

import copy
import numbers
import os
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

from quantrepro.guest.check_options import CheckName
from quantrepro.guest.loading import load_module
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.observing import Mismatch, stage
from quantrepro.guest.outputs import Outputs
from quantrepro.judge.observation import Stage


class UserCheck:
    """Any exception but the check's own AssertionError is in `Stage.CHECK`, and so no symptom."""

    def __init__(self, name: CheckName, remarks: list[str]) -> None:
        """What it returns that is no number is added to `remarks`."""
        self.name, self._remarks = name, remarks
        sys.dont_write_bytecode = True
        with self._running():
            module = load_module(Path(name.file), source=name.source)
            self._function: Any = getattr(module, name.function, None)
            if not callable(self._function):
                raise NameError(f"{Path(name.file).name} has no function {name.function}")

    def run(self, actual: Outputs, expected: Outputs, batches: Feeds) -> dict[str, float]:
        """Call it for each batch, and return the mean of each figure that it returned."""
        figures: dict[str, list[float]] = {}
        for number, arguments in enumerate(zip(actual, expected, batches)):
            with self._running():
                try:
                    returned = self._function(*copy.deepcopy(arguments))
                except AssertionError as error:
                    line = traceback.extract_tb(error.__traceback__)[-1].line
                    raise self._mismatch(number, str(error).strip() or line or "") from error
                if _is_truth(returned) and not returned:
                    raise self._mismatch(number, "it returned False")
                for name, value in self._figures(returned):
                    figures.setdefault(name, []).append(value)
        return {name: sum(values) / len(values) for name, values in figures.items()}

    def _figures(self, returned: Any) -> Iterator[tuple[str, float]]:
        if returned is None or _is_truth(returned):
            return
        for name, value in returned.items() if isinstance(returned, Mapping) else [("", returned)]:
            value = value.item() if getattr(value, "size", None) == 1 else value
            if isinstance(value, numbers.Real):
                yield str(name or self.name.function), float(value)
            elif not isinstance(returned, Mapping):
                kind = type(returned).__name__
                raise TypeError(f"it returned a {kind}, and not a number, a dict or None")
            elif (remark := f"The check gives {name}: {value}"[:200]) not in self._remarks:
                self._remarks += [remark] * (len(self._remarks) < 10)

    def _mismatch(self, batch: int, why: str) -> Mismatch:
        symptom = f"the check {self.name} fails"
        return Mismatch(f"{symptom} on batch {batch}: {why}", symptom)

    @contextmanager
    def _running(self) -> Iterator[None]:
        before = Path.cwd()
        with stage(Stage.CHECK):
            os.chdir(self.name.folder)
            try:
                yield
            finally:
                os.chdir(before)


def _is_truth(value: Any) -> bool:
    return isinstance(value, bool) or (getattr(value, "dtype", 0) == "bool" and value.size == 1)
