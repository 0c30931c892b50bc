"""The text of `small.py`: one test in plain ORT, onnx and numpy, which fails while a bug shows."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from quantrepro.core.text import one_line
from quantrepro.generate import source
from quantrepro.generate.calls import recipe_source
from quantrepro.guest.call_source import QUANTIZED_FILE, literal
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.options import flat_options, without_option
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.stacks.stack import Environment, StackKind, package_of

MOST_LINES = 120
QUANTIZING, QUANTIZING_WITHOUT = "quantize", "quantize_without_the_option"
"""The script's functions that call the quantizer."""

_IMPORTS = """\
import contextlib, inspect, os, re, runpy, shutil, signal, subprocess, sys, tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader
"""
_FROM_FILES = """\
HERE = Path(__file__).resolve().parent
BATCHES = [{{}} for _ in range({count})]
with np.load(HERE / {data}) as arrays:
    for key, value in arrays.items():
        number, name = key.split("/", 1)
        BATCHES[int(number)][name] = value

def save_model():
    shutil.copyfile(HERE / {model}, "{target}")
"""
_READER = """\
class Reader(CalibrationDataReader):
    def __init__(self):
        self.batches = iter(BATCHES)

    def get_next(self):
        return next(self.batches, None)
"""
_STRIDES = """
    def __len__(self):
        return len(BATCHES)

    def set_range(self, start_index, end_index):
        self.batches = iter(BATCHES[start_index:end_index])
"""
_HALVING = """\
halves = [x.name for x in session.get_inputs() if x.type == "tensor(float16)"]
feeds = [{{**x, **{{name: np.asarray(x[name], np.float16) for name in halves}}}} for x in {batches}]
"""
_IN_A_FOLDER = """\
def {name}():
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as afterwards:
        afterwards.callback(os.chdir, os.getcwd())
        os.chdir(folder)  # some releases write into the working folder
        check()
"""
_IN_A_PROCESS = """\
def {name}():
    # The check gets a process of its own, {why}.
    code = f"import runpy; runpy.run_path({{os.path.abspath(__file__)!a}})['check']()"
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    with tempfile.TemporaryDirectory() as folder:
        env = {{**os.environ, "TMPDIR": folder}}
        done = subprocess.run(command, cwd=folder, env=env{more})
{ending}
    done.check_returncode()
"""
_MAIN = """\
if __name__ == "__main__":
    {name}()
    print("The bug does not show.")
"""
_NO_WARNING = """\
    print(done.stderr, end="", file=sys.stderr)
    pattern = ({pattern})
    warning = re.search(pattern, done.stderr)
    assert not warning, f"ORT warns: {{warning[0]}}\""""
_SAME_SIGNAL = """\
    if done.returncode < 0 and __name__ == "__main__":
        signal.raise_signal(-done.returncode)"""


class Session(NamedTuple):
    """How the quantized model is run."""

    optimize: bool = True
    config: Mapping[str, str] = {}


class Files(NamedTuple):
    """Stands for the source of a model that is read, with its data, from beside the script."""

    samples: int
    external: bool


@dataclass(frozen=True)
class Script:
    recipe: Recipe
    fingerprint: Fingerprint
    environment: Environment
    operators: Collection[str]
    model: str | Files
    """Source that defines `BATCHES` and `save_model`."""
    optional: Collection[str] = ()
    """The quantizer's arguments that are passed only where a release has them."""
    other_batch: str = ""
    """The source of a batch that is run, but not calibrated on."""
    session: Session = field(default_factory=Session)
    assertion: str = ""
    """Statements that see `actual` and `expected`: each model's outputs, for each batch."""
    runs: bool = True
    """If not, the assertion only reads the quantized model."""
    language = "python"

    def text(self, model: Path = Path("small.onnx")) -> str:
        """`model` is the file that it will lie beside."""
        parts = [_IMPORTS, self._model(model), *self._quantizing()]
        parts += [self._run()] if self.runs else []
        parts += [self._check(), self._test(), _MAIN.format(name=self._name)]
        return self._heading() + source.with_lists_filled("\n\n".join(parts))

    def files(self, model: Path) -> dict[Path, str]:
        return {model.with_suffix(".py"): self.text(model)}

    @property
    def _name(self) -> str:
        words = re.sub(r"[^a-z0-9]+", "_", " ".join([self.recipe.mode, *self.operators]).lower())
        return f"test_{words[:48].strip('_')}"

    def _heading(self) -> str:
        stack, symptom = self.environment.stack, self.fingerprint
        said = one_line(": ".join(filter(None, [symptom.kind, symptom.type, symptom.text])), 300)
        use = "This test fails while that shows. Run it with python or pytest."
        packages = sorted(self.environment.packages.items())
        pins = [f"{name}=={version}" for name, version in packages]
        if stack.kind == StackKind.WHEEL:  # it is the first requirement. Its version names no build
            home = f"{Path.home().resolve().as_uri()}/"  # which pip and uv both fill in
            wheel = stack.requires[0].replace(home, "file://${HOME}/")
            pins = [wheel if package_of(pin) == package_of(wheel) else pin for pin in pins]
        return (
            f'# /// script\n# requires-python = "=={stack.python}.*"\n# dependencies = [\n'
            f"{source.filled([f'{literal(pin)},' for pin in pins], '#   ')}# ]\n# ///\n"
            f"{source.docstring([f'On onnxruntime {stack.column}, {said}. {use}'])}\n\n"
        )

    def _model(self, path: Path) -> str:
        text = self.model
        if isinstance(files := text, Files):
            data, model = literal(path.with_suffix(".npz").name), literal(path.name)
            text = _FROM_FILES.format(
                count=files.samples, data=data, model=model, target=MODEL_FILE
            )
            external = literal(f"{path.name}.data")
            text += f"    shutil.copyfile(HERE / {external}, {external})" if files.external else ""
        other = f"OTHER_BATCH = {self.other_batch}\n" if self.other_batch else ""
        data, function, body = str(text).rpartition("\ndef save_model():")
        return f"{data}{other}{function}{body}"

    def _quantizing(self) -> list[str]:
        recipe, parts = self.recipe, []
        if recipe.transform.calibrates:
            strided = "CalibStridedMinMax" in flat_options(recipe.options)
            parts.append(_READER + (_STRIDES if strided else ""))
        recipes = {QUANTIZING: recipe} if recipe.quantizes else {}
        if f"\n{QUANTIZING_WITHOUT}(" in self.assertion:
            fewer = without_option(recipe.options, self.fingerprint.type)
            recipes[QUANTIZING_WITHOUT] = replace(recipe, options=fewer)
        for name, each in recipes.items():
            calls = recipe_source(each, self.optional).replace("import onnx\n", "")
            parameter = "reader" if recipe.transform.calibrates else ""
            parts.append(f"def {name}({parameter}):\n{indent(calls, '    ')}")
        return parts

    def _run(self) -> str:
        batches = "[*BATCHES, OTHER_BATCH]" if self.other_batch else "BATCHES"
        lines = ["options = ort.SessionOptions()", "options.intra_op_num_threads = 1"]
        switch = not (self.recipe.quantizes and self.session.optimize)
        level = "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL"
        lines += [f"if not optimize:\n    {level}"] if switch else []
        for key, value in self.session.config.items():
            lines.append("# Without this, sums of int8 products saturate on CPUs that lack VNNI.")
            lines.append(f"options.add_session_config_entry({literal(key)}, {literal(value)})")
        lines.append(
            'session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])'
        )
        if self.recipe.options.get("keep_io_types", True) is not True:
            lines.append(_HALVING.format(batches=batches).rstrip())
            batches = "feeds"
        lines.append(f"return [session.run(None, batch) for batch in {batches}]")
        body = indent("\n".join(lines), "    ")
        return f"def run(path{', optimize=True' if switch else ''}):\n{body}"

    def _check(self) -> str:
        reader = "Reader()" if self.recipe.transform.calibrates else ""
        off = "" if self.session.optimize else ", optimize=False"
        steps = [f'expected = run("{MODEL_FILE}")', f"{QUANTIZING}({reader})"]
        steps.append(f'actual = run("{QUANTIZED_FILE}"{off})')
        if not self.runs:
            steps = steps[1:2]
        elif not self.recipe.quantizes:
            steps = [
                f'expected = run("{MODEL_FILE}", optimize=False)',
                f'actual = run("{MODEL_FILE}")',
            ]
        return "def check():\n" + indent(
            "\n".join(["save_model()", *steps, self.assertion]), "    "
        )

    def _test(self) -> str:
        kind, more, ending = self.fingerprint.kind, "", ""
        if kind == "warning":
            why = "since native code writes past sys.stderr"
            more = ', capture_output=True, errors="replace"'
            texts = (re.escape(t).replace("\\ ", " ") for t in self.fingerprint.text.split("..."))
            ending = _NO_WARNING.format(pattern=source.long_literal(".*".join(texts)))
        elif kind == "hang":
            why, more = "which can be stopped", f", timeout={self.recipe.seconds or 20:g}"
        elif kind in ("crash", "exit"):
            why, ending = "so that a test runner outlives it", _SAME_SIGNAL
        else:
            return _IN_A_FOLDER.format(name=self._name)
        text = _IN_A_PROCESS.format(name=self._name, why=why, more=more, ending=ending)
        return text.replace("\n\n", "\n")
