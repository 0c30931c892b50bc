"""A model does not load on QNN: "Having zero graph inputs is not supported on this backend".

Where a node stays on the CPU, the provider may still claim the DequantizeLinear nodes of its
weights. Those alone make a graph with no input, which the NPU refuses.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.32.0", runtime="qnn")

NO_INPUTS = Raises(
    "EPFail",
    (
        "Having zero graph inputs is not supported on this backend",
        "Failed to setup QNN input tensors for graph...Zero tensor size!",
    ),
)

TOKENS = np.array([[1, 4]], np.int32)


@case.model()
def embedding(path: Path) -> None:
    graph = """(int32[1,2] x) => (float[1,2,8] y) {
        y, mask = com.microsoft.EmbedLayerNormalization(x, "", words, places, "", gain, bias)
    }"""
    save_graph(
        path,
        graph,
        opset=13,
        words=normal(6, 8),
        places=normal(2, 8),
        gain=normal(8),
        bias=normal(8),
    )


@case.scenario(embedding, symptom=NO_INPUTS)
def minimal(trial: Trial) -> None:
    """An EmbedLayerNormalization, which QNN lacks, in the QDQ format."""
    quantized = trial.quantize_static([TOKENS], **QDQ_UINT8)
    trial.assert_close(quantized)
