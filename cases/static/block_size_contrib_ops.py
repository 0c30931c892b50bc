"""`BlockSize` with `UseQDQContribOps` does not load: "Unrecognized attribute: block_size".

The second option makes the quantizer write the `com.microsoft` DequantizeLinear. Only the standard
one has blocks, but `_create_dq_node` gives either the attribute, and nothing refuses the two
options together.
"""

from pathlib import Path
from typing import Any

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NO_BLOCKS = Raises(
    "InvalidGraph", 'DequantizeLinear, "com.microsoft"...Unrecognized attribute: block_size'
)

ROWS = normal(4, 32, seed=1)
SIXTEEN_BITS = {**QDQ_UINT8, "activation_type": "QUInt16"}


@case.model()
def matmul(path: Path) -> None:
    graph = "(float[4,32] x) => (float[4,8] y) { y = MatMul(x, w) }"
    save_graph(path, graph, opset=21, w=normal(32, 8))


def quantize(trial: Trial, **extra: Any) -> None:
    extra_options = {"BlockSize": 16, **extra}
    trial.assert_close(trial.quantize_static([ROWS], extra_options=extra_options, **SIXTEEN_BITS))


@case.scenario(matmul, symptom=NO_BLOCKS, control=quantize)
def minimal(trial: Trial) -> None:
    """One MatMul, with 16-bit activations and both options. The control has only `BlockSize`."""
    quantize(trial, UseQDQContribOps=True)


@case.workaround(minimal)
def workaround_standard_operators(trial: Trial) -> None:
    """Remove `UseQDQContribOps` from `extra_options`."""
    quantize(trial)
