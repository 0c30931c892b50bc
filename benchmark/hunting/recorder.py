"""Notes the sessions that the judge of numbers opens in a hunt. It runs inside a stack.

`recorder.py HARNESS FOLDER` tries the batch in the working folder, and leaves each graph's sessions
in its numbered folder under FOLDER, for `plain_loop.py` to open again.
"""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

import onnxruntime as ort

_SESSION = ort.InferenceSession


class Noted:
    """Stands in front of a real session, and appends its model and feeds to a file."""

    def __init__(self, path: str, options: Any, **more: Any) -> None:
        self._real = _SESSION(path, options, **more)
        self._opened = Path(path).read_bytes(), int(options.graph_optimization_level)
        self._feeds: list[Any] = []
        self._file = Path(sys.argv[2], Path.cwd().name, "judged.pickle")

    def run(self, names: None, feeds: Any) -> Any:
        self._feeds.append(feeds)
        return self._real.run(names, feeds)

    def __del__(self) -> None:
        if "_file" in vars(self):
            with self._file.open("ab") as file:
                pickle.dump((*self._opened, self._feeds), file)


def record() -> None:
    sys.path.insert(0, sys.argv[1])
    from quantrepro.guest.hunting import try_graphs
    from quantrepro.guest.observing import new_record
    from quantrepro.guest.trial import Trial

    judge = Trial.assert_sound

    def judge_noted(*arguments: Any, **options: Any) -> None:
        ort.InferenceSession = Noted
        try:
            judge(*arguments, **options)
        finally:
            ort.InferenceSession = _SESSION

    Trial.assert_sound = judge_noted  # type: ignore[method-assign]
    try_graphs(new_record(), json.load(sys.stdin), None)


if __name__ == "__main__":
    record()
