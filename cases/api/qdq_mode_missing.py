"""optimum is too new for this ONNX Runtime, whose `QDQQuantizer` still needs the argument `mode`.

For static quantization in QDQ format, optimum builds that inner class directly. From its release
1.20.0 it leaves out `static` where ONNX Runtime has dropped that argument, but it leaves out `mode`
everywhere. Upgrading ONNX Runtime until it has dropped both is the other cure.
"""

from inspect import signature
from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

from ._qdq_quantizer import quantize

case = Case(
    url="https://github.com/huggingface/optimum/issues/2019", reported_on="1.17.3", bug=False
)

NO_MODE = Raises(
    "TypeError", "QDQQuantizer.__init__() missing 1 required positional argument: 'mode'"
)
# Before Python 3.10 the message does not name the class.
NO_MODE_UNNAMED = Raises(
    "TypeError",
    "__init__() missing 1 required positional argument: 'mode'",
    inside="quantize",
    in_file=("optimum/onnxruntime/", "_qdq_quantizer.py"),  # or what stands in for it here
    when="it is raised in optimum's `ORTQuantizer.quantize`",
)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_MODE | NO_MODE_UNNAMED)
def minimal(trial: Trial) -> None:
    """Pass `static` where it is taken, and never `mode`, as optimum 1.22.0 does."""
    quantizer_class = trial.require("onnxruntime.quantization.qdq_quantizer", "QDQQuantizer")
    takes_static = "static" in signature(quantizer_class).parameters
    quantize(trial, **({"static": True} if takes_static else {}))


@case.workaround(minimal)
def workaround_older_optimum(trial: Trial) -> None:
    """Upgrade onnxruntime to 1.18 or later, or else run `pip install "optimum<1.20"`."""
    modes = trial.require("onnxruntime.quantization", "QuantizationMode")
    with trial.unsupported_if("unexpected keyword argument 'static'"):
        quantize(trial, static=True, mode=modes.QLinearOps)
