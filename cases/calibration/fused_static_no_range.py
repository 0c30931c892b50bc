"""Static quantization measures no range for tensors behind the ONNX Runtime operators that an
optimizer put in the model, and then misses it.

The calibrator measures only tensors that it knows to be float, and onnx's shape inference gives no
type to what follows an operator of the `com.microsoft` domain. The report has a BERT that went
through the transformer optimizer.
"""

from pathlib import Path
from typing import Any, Dict

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/8770", reported_on="1.8.1")

NO_RANGE = Raises(
    "ValueError",
    "Quantization parameters are not specified for param",
    given="static",
    when="the model went through an optimizer and has operators such as Attention or Gelu",
)

ROWS = normal(4, 8, seed=1)
UINT8: Dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}


def save_layers(path: Path, activation: str) -> None:
    graph = f"""(float[4,8] x) => (float[4,8] y) {{
        hidden = MatMul(x, up)
        active = {activation}
        y = MatMul(active, down)
    }}"""
    save_graph(path, graph, up=normal(8, 8), down=normal(8, 8, seed=2))


@case.model()
def fused(path: Path) -> None:
    save_layers(path, "com.microsoft.Gelu(hidden)")


@case.model()
def standard(path: Path) -> None:
    save_layers(path, "Softplus(hidden)")


@case.scenario(fused, symptom=NO_RANGE)
def minimal(trial: Trial) -> None:
    """ONNX Runtime's own Gelu between two MatMuls."""
    trial.assert_close(trial.quantize_static([ROWS], **UINT8))


@case.workaround(minimal, model=standard)
def workaround_unoptimized(trial: Trial) -> None:
    """Pass the model to `quantize_static` as it was exported, before any optimizer ran on it."""
    minimal.body(trial)
