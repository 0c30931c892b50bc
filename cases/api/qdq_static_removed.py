"""The calling tool, usually an old optimum, passes arguments that `QDQQuantizer` no longer takes.

`QDQQuantizer` is an inner class of the quantizer, and lost `static` and `mode` when it stopped
deriving from `ONNXQuantizer`. optimum builds it directly for static quantization in QDQ format. It
passes both arguments up to its release 1.19.2, and adapted in 1.20.0.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

from ._qdq_quantizer import quantize

case = Case(
    url="https://github.com/huggingface/optimum/issues/1901", reported_on="1.18.0", bug=False
)

NO_ARGUMENT = Raises(
    "TypeError",
    (
        "QDQQuantizer.__init__() got an unexpected keyword argument 'static'",
        "QDQQuantizer.__init__() got an unexpected keyword argument 'mode'",
    ),
)
# Before Python 3.10 the message does not name the class.
NO_ARGUMENT_UNNAMED = Raises(
    "TypeError",
    "__init__() got an unexpected keyword argument 'static'",
    inside="quantize",
    in_file=("optimum/onnxruntime/", "_qdq_quantizer.py"),  # or what stands in for it here
    when="it is raised in optimum's `ORTQuantizer.quantize`",
)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(matmul, symptom=NO_ARGUMENT | NO_ARGUMENT_UNNAMED)
def minimal(trial: Trial) -> None:
    """Pass `static` and `mode`, as optimum 1.17.1 does."""
    modes = trial.require("onnxruntime.quantization", "QuantizationMode")
    quantize(trial, static=True, mode=modes.QLinearOps)


@case.workaround(minimal)
def workaround_newer_optimum(trial: Trial) -> None:
    """Run `pip install "optimum>=1.20"`, or delete `static` and `mode` from your own call."""
    with trial.unsupported_if("required positional arguments: 'mode' and 'static'"):
        quantize(trial)
