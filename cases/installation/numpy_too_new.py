"""This ONNX Runtime was built for NumPy 1, and cannot be imported beside NumPy 2.

These releases set no upper limit on NumPy, so an installer puts the newest beside them. NumPy
prints its explanation and "_ARRAY_API not found", and the import then ends in an ImportError that
may have no message. Any other package that was built for NumPy 1 gets the same words.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, Warns, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/21063", reported_on="1.18.0", bug=False
)

WHEN = "the line above that message imports `onnxruntime_pybind11_state`"
NO_ARRAY_API = Warns("AttributeError: _ARRAY_API not found", when=WHEN)
# NumPy prints it under a traceback, so in a log it reads as an exception.
AS_EXCEPTION = Raises("AttributeError", "_ARRAY_API not found", inside="<module>", when=WHEN)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


@case.scenario(
    matmul, symptom=NO_ARRAY_API | AS_EXCEPTION, dependencies={"numpy": "2.1.3"}, fresh=True
)
def minimal(trial: Trial) -> None:
    """Import the quantizer beside NumPy 2.1.3, and use it."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.workaround(minimal, dependencies={}, fresh=False)
def workaround_older_numpy(trial: Trial) -> None:
    """Run `pip install "numpy<2"`."""
    minimal.body(trial)
