"""Calibration of a pool with `SAME` padding stops with "padding values must be non-negative".

Where a pool's stride is larger than its window, as in the 1 × 1 pools that thin out a ResNet's
shortcut, `SAME` can work out to less than no padding. The plain float kernel refuses that. The
float model still runs, since the optimizer gives it a kernel for blocks of channels. Calibration
runs it without the optimizer. The refusal probably came with a check of the pads
(https://github.com/microsoft/onnxruntime/pull/32076). No report found.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NEGATIVE_PADDING = Raises(
    "RuntimeException",
    "padding values must be non-negative",
    when="a pool has `auto_pad` and a stride that is larger than its window",
)

IMAGE = normal(1, 16, 4, 4, seed=1)


def save_pool(path: Path, auto_pad: str) -> None:
    graph = f"""(float[1,16,4,4] x) => (float[1,16,2,2] y) {{
        thinned = MaxPool<kernel_shape=[1,1], strides=[2,2], auto_pad="{auto_pad}">(x)
        y = Conv(thinned, w)
    }}"""
    save_graph(path, graph, opset=12, w=normal(16, 16, 1, 1))


@case.model()
def same(path: Path) -> None:
    save_pool(path, "SAME_UPPER")


@case.model()
def valid(path: Path) -> None:
    save_pool(path, "VALID")


@case.scenario(same, symptom=NEGATIVE_PADDING, control=valid)
def minimal(trial: Trial) -> None:
    """A 1 × 1 MaxPool with a stride of 2, and a Conv. The control's padding is `VALID`."""
    trial.assert_close(trial.quantize_static([IMAGE], **QDQ_UINT8))


@case.workaround(minimal, model=valid)
def workaround_valid(trial: Trial) -> None:
    """Give that pool `auto_pad="VALID"`, or its `pads`, in the float model."""
    minimal.body(trial)
