"""The model was exported at a newer opset than this ONNX Runtime supports.

Each release loads the opsets that ONNX had published when it was built, and calls any later one
"under development". The quantizer keeps the model's opset.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None, bug=False)

TOO_NEW = Raises(
    ("Fail", "RuntimeError"),
    ("ValidateOpsetForDomain", "Opset ... is under development"),
    unless=("domain ai.onnx.", "domain com."),
    when="the message ends with the domain `ai.onnx`, and the model as exported does not load "
    "either",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def at_opset(trial: Trial, version: int) -> Path:
    """Return a copy of the model at another opset, which changes nothing in a float MatMul."""
    import onnx

    model = onnx.load(str(trial.model))
    model.opset_import[0].version = version
    onnx.save(model, "exported.onnx")
    return Path("exported.onnx")


@case.scenario(matmul, symptom=TOO_NEW)
def minimal(trial: Trial) -> None:
    """One MatMul at opset 26, loaded and then quantized."""
    model = at_opset(trial, 26)
    trial.run(model, ROWS)
    trial.assert_close(trial.quantize_dynamic(model, weight_type="QUInt8"), ROWS)


@case.scenario(matmul, symptom=TOO_NEW)
def far_ahead(trial: Trial) -> None:
    """The same at opset 99. Every release has a limit, and an upgrade only raises it."""
    model = at_opset(trial, 99)
    trial.run(model, ROWS)
    trial.assert_close(trial.quantize_dynamic(model, weight_type="QUInt8"), ROWS)


@case.workaround(far_ahead)
def workaround_lower_opset(trial: Trial) -> None:
    """Export the model with an `opset_version` no higher than the message's "till opset"."""
    trial.assert_close(trial.quantize_dynamic(at_opset(trial, 12), weight_type="QUInt8"), ROWS)
