"""The script for a runtime's fault: JavaScript for the web, and Python for a provider.

It holds the quantized model itself, its inputs and the outputs that ONNX specifies. So it needs no
quantizer, and nothing but the runtime.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill, indent, wrap
from typing import Any
from urllib.parse import quote

from numpy.typing import NDArray

from quantrepro.core.text import one_line
from quantrepro.generate import source
from quantrepro.guest.runtimes.providers import session_source
from quantrepro.judge.fingerprint import Fingerprint
from quantrepro.stacks.runtimes import declaration_of, install_command, title_of
from quantrepro.stacks.stack import RuntimeRelease

Array = NDArray[Any]

_PYTHON = '''\
{docstring}

import base64
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
from numpy import inf, nan  # noqa: F401

MODEL = base64.b64decode("""
{model}
""")
FEEDS = {{
{feeds}
}}
EXPECTED = [  # as ONNX specifies them
{expected}
]
LIMIT = {limit}


def test_on_the_runtime():
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
{session}
    session.disable_fallback()
    for got, wanted in zip(session.run(None, FEEDS), EXPECTED):
        assert got.shape == wanted.shape, "the shapes differ"
        got, wanted = (y[np.isfinite(wanted)].astype(float) for y in (got, wanted))
        error = np.linalg.norm(got - wanted) / (np.linalg.norm(wanted) or 1)
        assert error <= LIMIT, f"the relative error is {{error:.3g}}, over {{LIMIT}}"


if __name__ == "__main__":
    test_on_the_runtime()
    print("The bug does not show.")
'''
_JAVASCRIPT = """\
const MODEL = `
{model}`;
const FEEDS = {{
{feeds}
}};
const EXPECTED = [ // as ONNX specifies them
{expected}
];
const LIMIT = {limit};

function assert(holds, message) {{
  if (!holds) throw Object.assign(new Error(message), {{ name: "AssertionError" }});
}}

ort.env.wasm.numThreads = 1;
const model = Uint8Array.from(atob(MODEL), (letter) => letter.charCodeAt(0));
const session = await ort.InferenceSession.create(model, {{ executionProviders: ["{provider}"] }});
const outputs = await session.run(FEEDS);
EXPECTED.forEach(([shape, wanted], place) => {{
  const {{ dims, type, data }} = outputs[session.outputNames[place]];
  const got = type === "float16" ? new Float16Array(data.buffer, data.byteOffset) : data;
  assert(String(dims) === String(shape), "the shapes differ");
  const places = [...wanted.keys()].filter((i) => isFinite(wanted[i]));
  const norm = (of) => Math.sqrt(places.reduce((sum, i) => sum + of(i) ** 2, 0));
  const error = norm((i) => Number(got[i]) - wanted[i]) / (norm((i) => wanted[i]) || 1);
  assert(error <= LIMIT, `the relative error is ${{error}}, over ${{LIMIT}}`);
}});
console.log("The bug does not show.");
"""
_IN_NODE = """\
import { createRequire } from "node:module";

delete globalThis.fetch; // old releases would fetch their WebAssembly by its path, and fail
const ort = createRequire(import.meta.url)("onnxruntime-web");

"""
_PAGE = """\
<!doctype html>
<title>{name}</title>
<p>The result is in the console.</p>
<script src="node_modules/onnxruntime-web/dist/{build}"></script>
<script>
  ort.env.wasm.wasmPaths = new URL("node_modules/onnxruntime-web/dist/", location).href;
</script>
<script type="module" src="./{name}"></script>
"""


@dataclass(frozen=True)
class RuntimeScript:
    runtime: RuntimeRelease
    fingerprint: Fingerprint
    model: bytes
    feeds: Mapping[str, Array]
    expected: Sequence[Array]
    limit: float
    """Of each output's relative error."""
    build: str = ""
    """For a browser, the file of onnxruntime-web that its page loads."""

    @property
    def language(self) -> str:
        return "javascript" if self._kind in ("node", "chromium") else "python"

    @property
    def statements(self) -> str:
        """What the runtime's own process can run. In JavaScript, that has `ort` already."""
        model = "\n".join(wrap(base64.b64encode(self.model).decode(), 96))
        if self.language == "python":
            return _PYTHON.format(
                docstring=source.docstring(self._heading("Run it with python or pytest.")),
                model=model,
                feeds=_items(
                    [*map(_numpy, self.feeds.values())], 4, [f"{n!r}: " for n in self.feeds]
                ),
                expected=_items([*map(_numpy, self.expected)], 4),
                limit=self.limit,
                session=indent(session_source(self.runtime.name), "    "),
            )
        keys = [f"{json.dumps(name)}: " for name in self.feeds]
        return _JAVASCRIPT.format(
            model=model,
            feeds=_items([*map(_tensor, self.feeds.values())], 2, keys),
            expected=_items(
                [json.dumps([y.shape, (y + 0).ravel().tolist()]) for y in self.expected], 2
            ),
            limit=self.limit,
            provider="webgpu" if self.build else "wasm",
        )

    def text(self, model: Path = Path("small.onnx")) -> str:
        """`model` is the file that it will lie beside."""
        if self.language == "python":
            return self.statements
        use = (
            "Serve this folder, and open the page beside it." if self.build else "Run it with node."
        )
        comments = "".join(f"// {line}\n" for each in self._heading(use) for line in wrap(each, 96))
        return f"{comments}\n{'' if self.build else _IN_NODE}{self.statements}"

    def files(self, model: Path) -> dict[Path, str]:
        script = model.with_suffix(".py" if self.language == "python" else ".mjs")
        page = _PAGE.format(name=quote(script.name), build=self.build)
        return {script: self.text(model)} | (
            {model.with_suffix(".html"): page} if self.build else {}
        )

    @property
    def _kind(self) -> str:
        return declaration_of(self.runtime.name).kind

    def _heading(self, use: str) -> list[str]:
        (name, release), symptom = self.runtime, self.fingerprint
        said = one_line(": ".join(filter(None, [symptom.kind, symptom.type, symptom.text])), 300)
        return [
            f"On {title_of(name)}, {release}, {said}.",
            f"This fails while that shows. {use} It needs: {install_command(name, release)}",
        ]


def _items(items: Sequence[str], margin: int, names: Sequence[str] = ()) -> str:
    """A name stands as it is before its item, and only the item is broken into lines."""
    first = [" " * margin + name for name in names or [""] * len(items)]
    rows = (
        fill(
            f"{item},",
            source.WIDTH,
            initial_indent=start,
            subsequent_indent="  " * margin,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for start, item in zip(first, items, strict=True)
    )
    return "\n".join(rows)


def _numpy(array: Array) -> str:
    numbers = ", ".join(map(str, array.flat))
    return f'np.array([{numbers}], "{array.dtype.name}").reshape({list(array.shape)})'


def _tensor(array: Array) -> str:
    name, numbers = array.dtype.name, (array + 0).ravel().tolist()
    if name.endswith("int64"):
        data = f"Big{name.capitalize()}Array.from([{', '.join(f'{n}n' for n in numbers)}])"
    else:
        data = f"{name.replace('bool', 'uint8').capitalize()}Array.from({json.dumps(numbers)})"
    return f'new ort.Tensor("{name}", {data}, {list(array.shape)})'
