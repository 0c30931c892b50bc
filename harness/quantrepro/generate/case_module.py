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
from quantrepro.generate.source import WIDTH, tidied
from quantrepro.generate.steps import steps_source, symptom_source
from quantrepro.guest.call_source import literal
from quantrepro.guest.graphs import OLDEST_OPSET
from quantrepro.guest.recipe import Recipe
from quantrepro.guest.runtimes import CPU
from quantrepro.judge.fingerprint import Fingerprint

Array = NDArray[Any]

_MOST_SPELT_OUT = 256
"""Numbers in one tensor. Larger ones go in a file beside the module."""

_MODULE = '''\
"""{title}

The cause is not known yet.
"""

from __future__ import annotations

import shutil
from pathlib import Path

import numpy as np

from quantrepro import Case, Crashes, Hangs, IgnoresOption, Raises, Trial, Warns, WrongNumbers
from quantrepro import save_graph

case = Case(url={url}, reported_on={release}{runtime})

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
    release: Column | None
    """Where it fails, unless that is a candidate wheel."""
    recipe: Recipe
    fingerprint: Fingerprint
    samples: Sequence[Mapping[str, Array]]
    operators: Sequence[str]
    runtime: str = CPU.name
    remark: str = ""
    """For the scenario's docstring."""
    _arrays: dict[str, Any] = field(default_factory=dict)

    def files(self, model: Graph | Mapping[str, bytes]) -> dict[str, bytes]:
        """Return the module and the files beside it. The model is a graph, or its own files."""
        self._arrays.clear()
        samples = ", ".join(map(self._dict, self.samples))
        constants = [f"SYMPTOM = {symptom_source(self.fingerprint)}", f"SAMPLES = [{samples}]"]
        if isinstance(model, Graph):
            beside, build = {}, _saving(model)
            constants += [f"WEIGHTS = {self._dict(model.weights)}"] if model.weights else []
        else:
            beside = {self._stored(name, content): content for name, content in model.items()}
            build = _copies(dict(zip(beside, model, strict=True)))
        if self._arrays:
            np.savez(buffer := io.BytesIO(), **self._arrays)
            beside[file := self._stored(".npz", buffer.getvalue())] = buffer.getvalue()
            constants.insert(1, f'SAVED = dict(np.load(Path(__file__).with_name("{file}")))')
        module = _MODULE.format(
            title=_prose(_title(self.recipe, self.fingerprint), ""),
            url=literal(self.url),
            release=literal(self.release),
            runtime="" if self.runtime == CPU.name else f", runtime={literal(self.runtime)}",
            constants="\n".join(constants),
            build=indent("\n".join(build), "    "),
            operators=_prose(f"{', '.join(self.operators)}.{self.remark}", "    "),
            body=steps_source(self.recipe, self.fingerprint),
        )
        return {f"{self.name}.py": tidied(module).encode(), **beside}

    def _stored(self, name: str, content: bytes) -> str:
        # The digest is in the code, and so in the key under which the model is cached.
        return f"{self.name}-{hashlib.sha256(content).hexdigest()[:8]}.{name.rpartition('.')[2]}"

    def _dict(self, arrays: Mapping[str, Array]) -> str:
        return "{" + ", ".join(f"{literal(k)}: {self._array(v)}" for k, v in arrays.items()) + "}"

    def _array(self, array: Array) -> str:
        if array.size > _MOST_SPELT_OUT or array.dtype.kind not in "biuf":
            self._arrays[key := f"arr_{len(self._arrays)}"] = array
            return f'SAVED["{key}"]'
        dtype = "bool" if array.dtype == bool else f"np.{array.dtype.name}"
        numbers = re.sub("(inf|nan)", r"np.\1", ", ".join(map(str, array.flat)))
        numbers = f"[{numbers}]" if array.ndim else numbers
        if len(numbers) > WIDTH - 20 and array.dtype != bool:  # in a list, each would get a line
            rows = indent(fill(" ".join(map(str, array.flat)), WIDTH - 16), " " * 12)
            numbers = f'"""\n{rows}\n            """.split()'
        shape = f".reshape({', '.join(map(str, array.shape))})" if array.ndim > 1 else ""
        return f"np.array({numbers}, {dtype}){shape}"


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
    action = recipe.transform.title or f"{recipe.mode.capitalize()} quantization"
    text = shorten(fingerprint.text.replace("...", " ... "), 120, placeholder=" ...")
    outcome = {
        "exception": f"stops with {fingerprint.type}: {text}".removesuffix(": "),
        "warning": f"warns: {text}",
        "crash": f"crashes with {fingerprint.type}",
        "hang": "hangs",
        "option ignored": f"ignores `{fingerprint.type}`: {text}",
        "wrong numbers": "gives wrong numbers" + f": {text}" * (recipe.tolerance is None),
    }
    return f"{action} {outcome[fingerprint.kind].removesuffix('.')}."


def _prose(text: str, margin: str) -> str:
    """Return text for a docstring."""
    escaped = one_line(text, 300).replace("\\", "\\\\").replace('"', "'")
    return fill(escaped, WIDTH - 10, subsequent_indent=margin, break_long_words=False)


def _copies(stored: Mapping[str, str]) -> list[str]:
    """Return the lines that copy the stored files: the model first, then its external data."""
    targets = ["path", *(f"path.parent / {literal(name)}" for name in list(stored.values())[1:])]
    pairs = zip(stored, targets, strict=False)
    return [f'shutil.copyfile(Path(__file__).with_name("{file}"), {to})' for file, to in pairs]
