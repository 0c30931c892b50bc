"""DINOv2 in float16 fails in its Resize: "'Cubic' mode only supports" some inputs.

DINOv2 resizes its position embeddings between two Transposes. The graph optimizer cancels those,
and so gives the Resize its channels last, which the cubic kernel cannot shrink. The float32 model
escapes by chance: its table is folded into one constant first, which a float16 Pow in front of it
prevents. A float32 model whose table is an input fails alike. A report of a tf2onnx model
(https://github.com/microsoft/onnxruntime/issues/12302) has this message and the same first release.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.32.0")

CHANNELS_LAST = Raises(
    ("Fail", "RuntimeException"),
    "'Cubic' mode only support",
    means="Graph optimization moved a Transpose across a cubic Resize, whose kernel cannot shrink "
    "an image with its channels last.",
    when="the model runs with graph optimization off",
)

BATCH = {"x": normal(1, 2, 2, 3, seed=1), "sizes": np.array([1, 3, 2, 2], np.int64)}


def save_positions(path: Path, mode: str) -> None:
    graph = f"""(float[1,2,2,3] x, int64[4] sizes) => (float[1,2,2,3] y) {{
        root = Pow(count, half)
        side = Cast<to=7>(root)
        shape = Concat<axis=0>(one, side, side, three)
        square = Reshape(table, shape)
        image = Transpose<perm=[0,3,1,2]>(square)
        smaller = Resize<mode="{mode}">(image, , , sizes)
        positions = Transpose<perm=[0,2,3,1]>(smaller)
        y = Add(x, positions)
    }}"""
    floats = {"count": np.array([16], np.float32), "half": np.array([0.5], np.float32)}
    sizes = {"one": np.array([1], np.int64), "three": np.array([3], np.int64)}
    save_graph(path, graph, {**floats, **sizes}, opset=13, table=normal(1, 16, 3))


@case.model()
def cubic(path: Path) -> None:
    save_positions(path, "cubic")


@case.model()
def nearest(path: Path) -> None:
    save_positions(path, "nearest")


@case.scenario(cubic, symptom=CHANNELS_LAST, control=nearest)
def minimal(trial: Trial) -> None:
    """A table of 4 × 4 positions is shrunk to 2 × 2. The control takes the nearest ones."""
    trial.assert_close(trial.convert_float16(), BATCH)


@case.workaround(minimal)
def workaround_float_pow(trial: Trial) -> None:
    """Pass `op_block_list=["Pow"]` to `convert_float_to_float16`."""
    trial.assert_close(trial.convert_float16(op_block_list=["Pow"]), BATCH)


@case.workaround(minimal)
def workaround_no_optimization(trial: Trial) -> None:
    """Set the session's `graph_optimization_level` to `ORT_DISABLE_ALL`."""
    halved = trial.run(trial.convert_float16(), BATCH, optimize=False)
    trial.assert_equal(halved[0], trial.run(trial.model, BATCH)[0], within=0.02)
