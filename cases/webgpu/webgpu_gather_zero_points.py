"""A 4-bit table fails on WebGPU: "scales and zero_points must have the same shape".

A table that is stored as uint8 packs two zero points in a byte, and pads a row that has an odd
number of blocks. The WebGPU kernel doubles their length, and so counts the padding too.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(url=None, reported_on="1.32.0", runtime=("webgpu", "chromium"))

PADDING_COUNTED = Raises(
    "Fail", "GatherBlockQuantized...scales and zero_points must have the same shape"
)


def save_table(path: Path, blocks: int) -> None:
    graph = f"""(int64[2] x) => (float[2,64] y) {{
        y = com.microsoft.GatherBlockQuantized<block_size={64 // blocks}>(levels, x, scales, zeros)
    }}"""
    levels, zeros = np.full((4, 32), 0x99, np.uint8), np.full((4, 1), 0x66, np.uint8)
    save_graph(path, graph, levels=levels, scales=np.ones((4, blocks), np.float32), zeros=zeros)


@case.model()
def one_block(path: Path) -> None:
    save_table(path, blocks=1)


@case.model()
def two_blocks(path: Path) -> None:
    save_table(path, blocks=2)


@case.scenario(one_block, symptom=PADDING_COUNTED, control=two_blocks)
def minimal(trial: Trial) -> None:
    """A table with one block in each row. The control has two."""
    with trial.unsupported_if(
        "'tensor(uint8)' of input", "zero_points are not supported for uint8"
    ):
        [rows] = trial.run(trial.model, np.array([0, 1], np.int64))
    trial.assert_equal(rows, np.full((2, 64), 9 - 6))


@case.workaround(minimal, model=two_blocks)
def workaround_even_blocks(trial: Trial) -> None:
    """Choose a block size that gives each row an even number of blocks."""
    minimal.body(trial)
