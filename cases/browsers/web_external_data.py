"""A model whose weights lie in a file of their own does not load in onnxruntime-web.

WebAssembly has no files to read, and old releases had no other way to take them. Newer ones take
each file through the session's option `externalData`.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(url=None, reported_on="1.14.0", runtime="wasm", bug=False)

# Up to 1.11 and in 1.17 and 1.18, the minified bundle lacks the call that would read the file. Up
# to 1.13 the file's length is whatever lay in memory.
NO_FILES = Raises(
    ("Error", "TypeError"),
    (
        "GetFileLength for ... failed",
        ".Wa is not a function",
        ".Oa is not a function",
        "Fe[e] is not a function",
        "Cannot read properties of undefined (reading 'apply')",
        "given file_length: 0 are out of bounds",
        "given file_length: 32 are out of bounds",
    ),
    when="the model keeps its weights in a file of their own",
)

LEVELS = np.arange(2048).astype(np.uint8)


@case.model()
def inside(path: Path) -> None:
    graph = """(float[2048] x) => (float[2048] y) {
        w = DequantizeLinear(levels, scale)
        y = Add(x, w)
    }"""
    save_graph(path, graph, levels=LEVELS, scale=np.float32(1))


@case.model()
def apart(path: Path) -> None:
    import onnx

    inside.build(path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.data")


@case.scenario(apart, symptom=NO_FILES, control=inside)
def minimal(trial: Trial) -> None:
    """A quantized weight in `weights.data`. The control holds it in the model's own file."""
    trial.assert_equal(trial.run(trial.model, np.zeros(2048, np.float32))[0], LEVELS)


@case.workaround(minimal, model=inside)
def workaround_one_file(trial: Trial) -> None:
    """Save the model without `use_external_data_format`, if it is under 2 GB."""
    minimal.body(trial)
