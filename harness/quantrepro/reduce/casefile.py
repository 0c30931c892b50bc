"""The source of a case module, from a reduced model."""

import hashlib
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from textwrap import fill, indent, shorten, wrap
from typing import Any

import numpy as np
import onnx_ir as ir

from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.reduce.outputs import Record
from quantrepro.reduce.reproducer import Array, Reproducer
from quantrepro.reduce.script import literal
from quantrepro.reduce.text import graph_text, listed_nodes, weights_of
from quantrepro.reports.text import one_line
from quantrepro.triage.signature import Signature

_WIDTH = 100
_MOST_SPELT_OUT = 256
"""Numbers in one tensor. Larger ones go in a file beside the module."""

_MODULE = '''\
"""{title}

The cause is not known yet.
"""

from __future__ import annotations

{imports}

case = Case(url={url}, reported_on="{release}")

{constants}


@case.model()
def reduced(path: Path) -> None:
{build}


@case.scenario(reduced, symptom=SYMPTOM)
def minimal(trial: Trial) -> None:
    """{operators}"""
{body}
'''


@dataclass
class Draft:
    name: str
    url: str | None
    record: Record
    reproducer: Reproducer
    within: float
    """How far apart the outputs of a quantized model may be, with the optimizer on and off."""
    remark: str = ""
    """For the scenario's docstring."""
    _arrays: dict[str, Any] = field(default_factory=dict)

    def with_ballast(self) -> "Draft":
        """With a MatMul on the side, since a trial that quantizes nothing cannot be `clean`."""
        model, square = self.reproducer.model.clone(), ir.Shape([2, 2])
        x = ir.val("ballast_x", ir.DataType.FLOAT, square)
        w = ir.Value(name="ballast_w", const_value=ir.tensor(np.eye(2, dtype=np.float32)))
        y = ir.val("ballast_y", ir.DataType.FLOAT, square)
        model.graph.inputs.append(x)
        model.graph.register_initializer(w)
        model.graph.append(ir.node("MatMul", [x, w], outputs=[y]))
        model.graph.outputs.append(y)
        data = [np.array([[1, 2], [3, 4]], np.float32)] * len(self.reproducer.samples)
        remark = " The last MatMul gives a release without the bug something to quantize."
        return replace(
            self, reproducer=self.reproducer.with_model(model, {"ballast_x": data}), remark=remark
        )

    def files(self, model_files: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        """The module and the files beside it. The graph is text, unless `model_files` are given."""
        self._arrays.clear()
        samples = _bracketed("[]", list(map(self._dict, self.reproducer.samples)))
        constants = [_symptom(self.record.signature), _assignment("SAMPLES", samples)]
        weights = {} if model_files else weights_of(self.reproducer)
        constants += [_assignment("WEIGHTS", self._dict(weights))] if weights else []
        beside = {self._stored(name, content): content for name, content in model_files.items()}
        build = _copies(dict(zip(beside, model_files, strict=True))) or self._graph(bool(weights))
        if self._arrays:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **self._arrays)
            beside[file := self._stored(".npz", buffer.getvalue())] = buffer.getvalue()
            constants.insert(1, f'SAVED = dict(np.load(Path(__file__).with_name("{file}")))')
        return {f"{self.name}.py": self._module(constants, build).encode(), **beside}

    def _module(self, constants: list[str], build: list[str]) -> str:
        operators = dict.fromkeys(node.op_type for node in self.reproducer.model.graph.all_nodes())
        return _MODULE.format(
            title=_prose(_title(self.record), ""),
            imports=_imports(constants[0].split("(")[0].split()[-1], "\n".join(constants + build)),
            url=literal(self.url),
            release=self.record.ort,
            constants="\n".join(constants),
            build=indent("\n".join(build), "    "),
            operators=_prose(f"{', '.join(operators)}.{self.remark}", "    "),
            body=indent("\n".join(self._body()), "    "),
        )

    def _stored(self, name: str, content: bytes) -> str:
        # The digest is in the code, and so in the key under which the model is cached.
        return f"{self.name}-{hashlib.sha256(content).hexdigest()[:8]}.{name.rpartition('.')[2]}"

    def _graph(self, weights: bool) -> list[str]:
        text = graph_text(self.reproducer, listed_nodes(self.reproducer))
        text = re.sub(r"(?m)^((?:   )+)", lambda spaces: "    " * (len(spaces[0]) // 3), text)
        text = text.replace(" \n", "\n")
        plain = "\\" not in text and '"""' not in text and text.replace("\n", "").isprintable()
        opset = self.reproducer.model.opset_imports.get("", OLDEST_OPSET)
        arguments = ["path", "graph", *(["WEIGHTS"] if weights else [])]
        arguments += [] if opset == OLDEST_OPSET else [f"opset={opset}"]
        long = "  # noqa: E501" if max(map(len, text.splitlines())) > _WIDTH - 16 else ""
        graph = f'"""{text}"""{long}' if plain else repr(text)
        return [f"graph = {graph}", f"save_graph({', '.join(arguments)})"]

    def _body(self) -> list[str]:
        check = self.record.check
        wrong = ["symptom=SYMPTOM"] if self.record.signature.kind == "wrong numbers" else []
        if check.mode == "optimizer":
            arguments = ["sample", f"within={self.within:.3g}", *wrong]
            agrees = _call("    ", "trial.assert_optimizer_agrees", arguments)
            return ["for sample in SAMPLES:", agrees]
        prepares = check.pre_process is not None
        arguments = ["SAMPLES"] * (check.mode == "static") + ["trial.pre_process()"] * prepares
        arguments += [f"{key}={literal(value)}" for key, value in check.options.items()]
        compared = ["quantized", "*SAMPLES", f"tolerance={check.tolerance}", *wrong]
        return [
            _call("", f"quantized = trial.quantize_{check.mode}", arguments),
            _call("", "trial.assert_close", compared),
        ]

    def _dict(self, arrays: Mapping[str, Array]) -> str:
        return _bracketed("{}", [f"{literal(k)}: {self._array(v)}" for k, v in arrays.items()])

    def _array(self, array: Array) -> str:
        if array.size > _MOST_SPELT_OUT or array.dtype.kind not in "biuf":
            self._arrays[key := f"arr_{len(self._arrays)}"] = array
            return f'SAVED["{key}"]'
        numbers = ", ".join(re.sub("(inf|nan)", r"np.\1", str(number)) for number in array.flat)
        dtype = "bool" if array.dtype == bool else f"np.{array.dtype.name}"
        if array.ndim == 0:
            return f"np.array({numbers}, {dtype})"
        if len(numbers) > _WIDTH / 3:
            numbers = f"\n{indent(fill(f'{numbers},', _WIDTH - 12), '    ')}\n"
        shape = f".reshape({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        return f"np.array([{numbers}], {dtype}){shape}"


def _title(record: Record) -> str:
    action = f"{record.mode.capitalize()} quantization"
    action = "Running a quantized model" if record.mode == "optimizer" else action
    signature = record.signature
    text = shorten(signature.text.replace("...", " ... "), 120, placeholder=" ...")
    outcome = {
        "exception": f"stops with {signature.type}: {text}".removesuffix(": "),
        "warning": f"warns: {text}",
        "crash": f"crashes with {signature.type}",
    }
    return f"{action} {outcome.get(signature.kind, 'gives wrong numbers').removesuffix('.')}."


def _prose(text: str, margin: str) -> str:
    """Text for a docstring."""
    escaped = one_line(text, 300).replace("\\", "\\\\").replace('"', "'")
    return fill(escaped, _WIDTH - 10, subsequent_indent=margin, break_long_words=False)


def _symptom(signature: Signature) -> str:
    pieces = wrap(
        signature.text,
        _WIDTH - 12,
        expand_tabs=False,
        replace_whitespace=False,
        drop_whitespace=False,
    )
    text, type_ = "\n    ".join(map(literal, pieces or [""])), literal(signature.type)
    inside = [f"inside={literal(signature.inside)}"] if signature.inside else []
    kind, arguments = {
        "exception": ("Raises", [type_, text, *inside]),
        "warning": ("Warns", [text]),
        "crash": ("Crashes", [type_]),
        "wrong numbers": ("WrongNumbers", [text]),
    }[signature.kind]
    return _call("", f"SYMPTOM = {kind}", arguments)


def _copies(stored: Mapping[str, str]) -> list[str]:
    """The first file is the model, and the others are its external data."""
    targets = ["path", *(f"path.parent / {literal(name)}" for name in list(stored.values())[1:])]
    return [
        _call("", "shutil.copyfile", [f'Path(__file__).with_name("{file}")', target])
        for file, target in zip(stored, targets, strict=False)
    ]


def _imports(symptom: str, code: str) -> str:
    names = sorted(["Case", "Trial", symptom]) + ["save_graph"] * ("save_graph(" in code)
    groups = ["import shutil\n" * ("shutil.copyfile(" in code) + "from pathlib import Path"]
    groups += ["import numpy as np"] * ("np." in code)
    return "\n\n".join([*groups, f"from quantrepro import {', '.join(names)}"])


def _call(margin: str, function: str, arguments: list[str]) -> str:
    line = f"{margin}{function}({', '.join(arguments)})"
    if len(line) <= _WIDTH - 4:
        return line
    return indent("\n".join([f"{function}(", *(f"    {a}," for a in arguments), ")"]), margin)


def _assignment(name: str, value: str) -> str:
    """A formatter would give each number in a row a line of its own."""
    return f"{name} = {value}" + "  # fmt: skip" * ("np.array([\n" in value)


def _bracketed(brackets: str, items: list[str]) -> str:
    line = ", ".join(items)
    if len(line) > _WIDTH - 24 or "\n" in line:
        line = "\n" + "".join(f"{indent(item, '    ')},\n" for item in items)
    return f"{brackets[0]}{line}{brackets[1]}"
