"""The standalone script of a reduced model: ORT's own calls, as one release spells them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from quantrepro.guest.checking import AGAINST_FLOAT, AGAINST_UNOPTIMIZED
from quantrepro.guest.drift import ENUMS
from quantrepro.reduce.reproducer import Reproducer
from quantrepro.reports.text import one_line
from quantrepro.stacks.stack import Environment
from quantrepro.triage.check import Check

_SCRIPT = """\
# /// script
# requires-python = "=={python}.*"
# dependencies = [
{pins}
# ]
# ///
# On onnxruntime {release}: {symptom}
import os
import shutil
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
{imports}
HERE = Path(__file__).resolve().parent
MODEL = {model}

samples = [{{}} for _ in range({samples})]
for key, value in np.load(HERE / {data}).items():
    number, name = key.split("/", 1)
    samples[int(number)][name] = value
{reader}

def run(model, optimize=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = zip(*[session.run(None, sample) for sample in samples])
    return [np.concatenate([np.ravel(value) for value in output]) for output in outputs]


# Old quantizers write into the working folder and beside their input.
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in {files}:
        shutil.copy(HERE / name, name)
{calls}
    os.chdir(HERE)

for got, wanted in zip(actual, expected):
    assert got.shape == wanted.shape, "{wrong}"
    if wanted.dtype.kind in "biuf":
        differ = got != wanted  # which leaves out equal infinities
        error = np.linalg.norm(got[differ].astype(float) - wanted[differ])
        size = np.linalg.norm(wanted[np.isfinite(wanted)].astype(float))
        print(f"an error of {{error:.3g}} in an output of norm {{size:.3g}}")
        assert error <= {tolerance} * size, "{wrong}"
"""
_READER = """

class Reader(quantization.CalibrationDataReader):
    remaining = iter(samples)

    def get_next(self):
        return next(self.remaining, None)
"""


def script_text(
    reproducer: Reproducer, model_files: list[Path], environment: Environment, symptom: str
) -> str:
    check = reproducer.check
    imports = [] if check.mode == "optimizer" else ["from onnxruntime import quantization\n"]
    if check.pre_process is not None:
        imports += ["from onnxruntime.quantization.shape_inference import quant_pre_process\n"]
    return _SCRIPT.format(
        python=environment.stack.python,
        pins="\n".join(f'#   "{n}=={v}",' for n, v in sorted(environment.packages.items())),
        release=environment.stack.column,
        symptom=one_line(symptom, 400),
        imports="".join(imports),
        model=literal(model_files[0].name),
        samples=len(reproducer.samples),
        data=literal(model_files[0].with_suffix(".npz").name),
        reader=_READER if check.mode == "static" else "",
        files=literal([file.name for file in model_files]),
        calls="\n".join(f"    {line}" for line in _calls(check)),
        tolerance=check.tolerance,
        wrong=AGAINST_UNOPTIMIZED if check.mode == "optimizer" else AGAINST_FLOAT,
    )


def literal(value: Any) -> str:
    """Python source for a JSON value."""
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{literal(k)}: {literal(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return f'float("{value}")' if repr(value) in ("inf", "-inf", "nan") else repr(value)


def _calls(check: Check) -> list[str]:
    if check.mode == "optimizer":
        return ["expected = run(MODEL, optimize=False)", "actual = run(MODEL)"]
    lines, source = ["expected = run(MODEL)"], "MODEL"
    if check.pre_process is not None:
        source = '"prepared-" + MODEL'
        lines += [f"quant_pre_process(MODEL, {source})"]
    arguments = [source, '"quantized-" + MODEL', *(["Reader()"] if check.mode == "static" else [])]
    for key, value in check.options.items():
        spelt = f"quantization.{ENUMS[key]}.{value}" if key in ENUMS else literal(value)
        arguments.append(f"{key}={spelt}")
    lines += [f"quantization.quantize_{check.mode}(", *(f"    {a}," for a in arguments), ")"]
    return [*lines, 'actual = run("quantized-" + MODEL)']
