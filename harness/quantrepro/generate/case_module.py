"""The source of a case module, from a reduced model."""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill, indent, shorten
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantrepro.core.columns import Column
from quantrepro.core.text import one_line
from quantrepro.generate.steps import WIDTH, call_source, literal, steps_source, symptom_source
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.fingerprint import Fingerprint

Array = NDArray[Any]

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


class Graph(NamedTuple):
    text: str
    """In ONNX's text syntax, from its signature on."""
    weights: Mapping[str, Array]
    opset: int


@dataclass
class Draft:
    name: str
    url: str | None
    release: Column
    recipe: Recipe
    fingerprint: Fingerprint
    samples: Sequence[Mapping[str, Array]]
    operators: Sequence[str]
    remark: str = ""
    """For the scenario's docstring."""
    _arrays: dict[str, Any] = field(default_factory=dict)

    def files(self, model: Graph | Mapping[str, bytes]) -> dict[str, bytes]:
        """Return the module and the files beside it. The model is a graph, or its own files."""
        self._arrays.clear()
        samples = _bracketed("[]", list(map(self._dict, self.samples)))
        constants = [symptom_source(self.fingerprint)[1], _assignment("SAMPLES", samples)]
        if isinstance(model, Graph):
            beside, build = {}, _saving(model)
            constants += (
                [_assignment("WEIGHTS", self._dict(model.weights))] if model.weights else []
            )
        else:
            beside = {self._stored(name, content): content for name, content in model.items()}
            build = _copies(dict(zip(beside, model, strict=True)))
        if self._arrays:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **self._arrays)
            beside[file := self._stored(".npz", buffer.getvalue())] = buffer.getvalue()
            constants.insert(1, f'SAVED = dict(np.load(Path(__file__).with_name("{file}")))')
        return {f"{self.name}.py": self._module(constants, build).encode(), **beside}

    def _module(self, constants: list[str], build: list[str]) -> str:
        return _MODULE.format(
            title=_prose(_title(self.recipe, self.fingerprint), ""),
            imports=_imports(symptom_source(self.fingerprint)[0], "\n".join(constants + build)),
            url=literal(self.url),
            release=self.release,
            constants="\n".join(constants),
            build=indent("\n".join(build), "    "),
            operators=_prose(f"{', '.join(self.operators)}.{self.remark}", "    "),
            body=steps_source(self.recipe, self.fingerprint),
        )

    def _stored(self, name: str, content: bytes) -> str:
        # The digest is in the code, and so in the key under which the model is cached.
        return f"{self.name}-{hashlib.sha256(content).hexdigest()[:8]}.{name.rpartition('.')[2]}"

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
        if len(numbers) > WIDTH / 3:
            numbers = f"\n{indent(fill(f'{numbers},', WIDTH - 12), '    ')}\n"
        shape = f".reshape({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        return f"np.array([{numbers}], {dtype}){shape}"


def _saving(graph: Graph) -> list[str]:
    text = re.sub(r"(?m)^((?:   )+)", lambda spaces: "    " * (len(spaces[0]) // 3), graph.text)
    text = text.replace(" \n", "\n")
    plain = "\\" not in text and '"""' not in text and text.replace("\n", "").isprintable()
    arguments = ["path", "graph", *(["WEIGHTS"] if graph.weights else [])]
    arguments += [] if graph.opset == OLDEST_OPSET else [f"opset={graph.opset}"]
    long = "  # noqa: E501" if max(map(len, text.splitlines())) > WIDTH - 16 else ""
    spelt = f'"""{text}"""{long}' if plain else repr(text)
    return [f"graph = {spelt}", f"save_graph({', '.join(arguments)})"]


def _title(recipe: Recipe, fingerprint: Fingerprint) -> str:
    action = f"{recipe.mode.capitalize()} quantization"
    action = action if recipe.quantizes else "Running a quantized model"
    text = shorten(fingerprint.text.replace("...", " ... "), 120, placeholder=" ...")
    outcome = {
        "exception": f"stops with {fingerprint.type}: {text}".removesuffix(": "),
        "warning": f"warns: {text}",
        "crash": f"crashes with {fingerprint.type}",
    }
    return f"{action} {outcome.get(fingerprint.kind, 'gives wrong numbers').removesuffix('.')}."


def _prose(text: str, margin: str) -> str:
    """Return text for a docstring."""
    escaped = one_line(text, 300).replace("\\", "\\\\").replace('"', "'")
    return fill(escaped, WIDTH - 10, subsequent_indent=margin, break_long_words=False)


def _copies(stored: Mapping[str, str]) -> list[str]:
    """The first file is the model, and the others are its external data."""
    targets = ["path", *(f"path.parent / {literal(name)}" for name in list(stored.values())[1:])]
    return [
        call_source("shutil.copyfile", [f'Path(__file__).with_name("{file}")', target])
        for file, target in zip(stored, targets, strict=False)
    ]


def _imports(symptom: str, code: str) -> str:
    names = sorted(["Case", "Trial", symptom]) + ["save_graph"] * ("save_graph(" in code)
    groups = ["import shutil\n" * ("shutil.copyfile(" in code) + "from pathlib import Path"]
    groups += ["import numpy as np"] * ("np." in code)
    return "\n\n".join([*groups, f"from quantrepro import {', '.join(names)}"])


def _assignment(name: str, value: str) -> str:
    """A formatter would give each number in a row a line of its own."""
    return f"{name} = {value}" + "  # fmt: skip" * ("np.array([\n" in value)


def _bracketed(brackets: str, items: list[str]) -> str:
    line = ", ".join(items)
    if len(line) > WIDTH - 24 or "\n" in line:
        line = "\n" + "".join(f"{indent(item, '    ')},\n" for item in items)
    return f"{brackets[0]}{line}{brackets[1]}"
