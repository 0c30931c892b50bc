"""A hunt's calls of ORT and nothing else, in one process. It runs inside a stack.

`plain_loop.py JOB JOBS` takes its share of the numbered folders here. It prints its seconds, and
how many graphs it compared without an exception. Where `recorder.py` has left the sessions of the
judge of numbers, it runs those too.
"""

import os
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import onnxruntime.quantization.matmul_nbits_quantizer
import onnxruntime.quantization.shape_inference


class Reader(ort.quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: list[dict[str, Any]]) -> None:
        self.batches, self.left = batches, iter(batches)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.left, None)

    def __len__(self) -> int:
        return len(self.batches)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.left = iter(self.batches[start_index:end_index])


def outputs(
    model: str | bytes, batches: list[dict[str, Any]], *, optimize: bool = True
) -> list[Any]:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    return [value for batch in batches for value in session.run(None, batch)]


def try_graph() -> None:
    script, numbered = Path("quantize.py").read_text(), dict[str, dict[str, Any]]()
    for key, value in np.load("data.npz").items():
        number, name = key.split("/", 1)
        numbered.setdefault(number, {})[name] = value
    batches = list(numbered.values()) or [{}]
    exec(script, {"reader": Reader(batches)})
    expected = outputs("model.onnx", batches)
    for optimize in (True, False) if "QuantFormat.QDQ" in script else (True,):
        actual = outputs("quantized.onnx", batches, optimize=optimize)
        for one, other in zip(actual, expected, strict=True):
            np.linalg.norm(one - other)


def repeat_judge() -> None:
    with suppress(FileNotFoundError, EOFError), Path("judged.pickle").open("rb") as file:
        while True:
            model, level, feeds = pickle.load(file)
            with suppress(Exception):  # a piece's external data is gone
                outputs(model, feeds, optimize=level > 0)


if __name__ == "__main__":
    job, jobs = map(int, sys.argv[1:])
    folders, began = sorted(Path.cwd().glob("[0-9]*"))[job::jobs], time.monotonic()
    ended = 0
    for folder in folders:
        os.chdir(folder)
        with suppress(Exception):
            try_graph()
            ended += 1
        repeat_judge()
    print(time.monotonic() - began, ended)
