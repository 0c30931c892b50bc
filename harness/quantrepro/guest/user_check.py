"""A user's own check, which `--check FILE.py:FUNCTION` names. It runs in the stack."""

from __future__ import annotations

import copy
import inspect
import numbers
import os
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from quantrepro.guest.check_options import CheckName
from quantrepro.guest.graphs import Array
from quantrepro.guest.loading import load_module
from quantrepro.guest.numbers.network import Feeds
from quantrepro.guest.observing import Mismatch, stage
from quantrepro.guest.outputs import Outputs
from quantrepro.judge.observation import Stage

_LABELS = "labels"


class UserCheck:
    """Any exception but the check's own AssertionError is in `Stage.CHECK`, and so no symptom."""

    def __init__(self, name: CheckName, remarks: list[str]) -> None:
        """What it returns that is no number is added to `remarks`."""
        self.name, self._remarks = name, remarks
        self._count = 0
        self._kept: list[tuple[Any, ...]] = []
        self._returned: dict[str, list[float]] = {}
        sys.dont_write_bytecode = True
        with self._running():
            module = load_module(Path(name.file), source=name.source)
            self._function: Any = getattr(module, name.function, None)
            if not callable(self._function):
                raise NameError(f"{Path(name.file).name} has no function {name.function}")

    @property
    def judges_the_whole_set(self) -> bool:
        return bool(getattr(self._function, "whole_set", False))

    def run(
        self, actual: Outputs, expected: Outputs, batches: Feeds, labels: Sequence[Array]
    ) -> dict[str, float]:
        for number, each in enumerate(zip(actual, expected, batches)):
            self.add(*each, labels[number] if labels else None)
        return self.finish()

    def add(self, actual: Any, expected: Any, batch: Any, labels: Array | None) -> None:
        """Call it for one batch or, if it judges the whole set, keep that for `finish`."""
        self._count += 1
        if self.judges_the_whole_set:
            self._kept.append((actual, expected, batch, labels))
        else:
            self._call(f"on batch {self._count - 1}", actual, expected, batch, labels)

    def finish(self) -> dict[str, float]:
        """Return the mean of each figure that it returned."""
        if self._kept:
            *arguments, labels = map(list, zip(*self._kept))
            self._call("on the whole set", *arguments, None if labels[0] is None else labels)
        return {name: sum(values) / len(values) for name, values in self._returned.items()}

    def _call(self, where: str, *arguments: Any) -> None:
        *given, labels = copy.deepcopy(arguments)
        with self._running():
            further = list(inspect.signature(self._function).parameters.values())[len(given) :]
            wanted = next((each for each in further if each.name == _LABELS), None)
            if wanted and labels is None and wanted.default is wanted.empty:
                raise TypeError("it takes `labels`, and the data has none")
            more = {_LABELS: labels} if wanted and labels is not None else {}
            try:
                returned = self._function(*given, **more)
            except AssertionError as error:
                line = traceback.extract_tb(error.__traceback__)[-1].line
                raise self._mismatch(where, str(error).strip() or line or "") from error
            if _is_truth(returned) and not returned:
                raise self._mismatch(where, "it returned False")
            for name, value in self._figures(returned):
                self._returned.setdefault(name, []).append(value)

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

    def _mismatch(self, where: str, why: str) -> Mismatch:
        symptom = f"the check {self.name} fails"
        return Mismatch(f"{symptom} {where}: {why}", symptom)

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
