"""The model's weights are float16, and this release's quantizer takes only float32.

It reads each weight through `tensor_proto_to_array`, which refuses any other type. Later releases
leave a float16 node as it is, and still later ones write a model that does not load: see
`quantized_float16`. No report found.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

NOT_FLOAT32 = Raises(
    "ValueError",
    "Only float type quantization is supported. Weights ... is FLOAT16",
)
NO_TYPE_NAMES = Raises(
    "NameError",
    "name 'type_to_name' is not defined",
    inside="tensor_proto_to_array",
    means="A weight is not float32, and the quantizer fails while it words its refusal.",
    when="the model is in float16",
)

IMAGE = normal(1, 3, 4, 4, seed=1)


def save_conv(path: Path, element: str, dtype: type) -> None:
    graph = f"({element}[1,3,4,4] x) => ({element}[1,2,4,4] y) {{ y = Conv(x, w) }}"
    save_graph(path, graph, w=normal(2, 3, 1, 1).astype(dtype))


@case.model()
def half(path: Path) -> None:
    save_conv(path, "float16", np.float16)


@case.model()
def single(path: Path) -> None:
    save_conv(path, "float", np.float32)


@case.scenario(half, symptom=NOT_FLOAT32 | NO_TYPE_NAMES)
def minimal(trial: Trial) -> None:
    """Dynamic quantization of one float16 Conv, which is not optimized first."""
    with trial.unsupported_if("without quantizing any operator"):
        quantized = trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False)
    trial.assert_close(quantized, IMAGE.astype(np.float16))


@case.workaround(minimal, model=single)
def workaround_float32(trial: Trial) -> None:
    """Export the model in float32, without `.half()` or an fp16 option, and quantize that file."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8", optimize_model=False), IMAGE)
