"""Result files that were stored earlier, or on other systems, open whole."""

import json

import pytest

from quantrepro.core.errors import BadInput
from quantrepro.trials.result import read_results

# Never change this: it stands for the files that users already have.
FORMAT_1 = {
    "format": 1,
    "case": "dag",
    "scenario": "minimal",
    "stack": "ort-1.11.0",
    "ort": "1.11.0",
    "verdict": "reproduced",
    "expected": "reproduced",
    "seconds": 0.05,
    "column": "1.11.0",
    "status": "as recorded",
    "problem": "",
    "symptom": "dag.NOT_A_DAG",
    "detail": "AssertionError: Graph is not a DAG \u2028 é",
    "traceback": "Traceback",
    "stderr": "a warning\n",
    "signal": None,
    "peak_bytes": 48000000,
    "measured": {"largest difference": 0.5},
    "repeats": ["reproduced", "reproduced"],
    "no_wheel": False,
    "python": "3.8",
    "packages": {"onnxruntime": "1.11.0"},
    "cpu": {"name": "AMD EPYC", "features": ["avx2"]},
    "rerun": "quantrepro run dag.py::minimal --ort 1.11.0",
    "module": "dag.py",
    "shard": {"index": 1, "count": 2, "sizes": [1, 1]},
}
LINE = json.dumps(FORMAT_1, ensure_ascii=False)


def read(tmp_path, text):
    (tmp_path / "results.jsonl").write_bytes(text.encode())
    return read_results(tmp_path / "results.jsonl")


@pytest.mark.parametrize(
    "text",
    [f"{LINE}\n", LINE, f"\ufeff{LINE}\r\n\r\n", f"{LINE}\n{LINE[:90]}"],
    ids=["as written", "no last newline", "from Windows", "from a killed run"],
)
def test_format_1_opens_whole(tmp_path, text):
    [result] = read(tmp_path, text)
    assert json.loads(result.line()).items() >= FORMAT_1.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 99}\n', "Upgrade quantrepro"),
        (f"{LINE[:90]}\n{LINE}\n", "line 1, is not a result"),
        (LINE.replace('"verdict": "reproduced"', '"verdict": "fine"'), "fine"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path, text, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, text)
