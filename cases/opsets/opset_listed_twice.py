"""The model's `opset_import` lists the standard ONNX domain twice, and the quantizer wants it
exactly once.

In older releases of onnx, `compose.merge_models` keeps the entries of both its models, and ONNX
Runtime runs the result. The report has a SetFit model, which joins an encoder and a classifier.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/15563", reported_on=None)

NO_DOMAIN = Raises(
    "ValueError",
    "Failed to find proper ai.onnx domain",
    when="`onnx.load(model).opset_import` has the empty domain twice, as after `merge_models`",
)

ROWS = normal(4, 8, seed=1)


def list_opsets_once(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    versions = {opset.domain or "ai.onnx": opset.version for opset in model.opset_import}
    del model.opset_import[:]
    for domain, version in versions.items():
        model.opset_import.add(domain="" if domain == "ai.onnx" else domain, version=version)
    onnx.save(model, target)


@case.model()
def merged(path: Path) -> None:
    import onnx

    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))
    model = onnx.load(path)
    model.opset_import.add(domain="", version=model.opset_import[0].version)
    onnx.save(model, path)


@case.scenario(merged, symptom=NO_DOMAIN)
def minimal(trial: Trial) -> None:
    """One MatMul, with the list of opsets that a merge leaves."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), ROWS)


@case.scenario(merged, symptom=NO_DOMAIN)
def static(trial: Trial) -> None:
    """The same with static quantization."""
    trial.assert_close(trial.quantize_static([ROWS], **QDQ_UINT8))


@case.workaround(minimal, code=list_opsets_once)
def workaround_list_once(trial: Trial) -> None:
    """Remove the repeated entries with `list_opsets_once`, and quantize the result."""
    mended = trial.model.with_name("mended.onnx")
    list_opsets_once(str(trial.model), str(mended))
    trial.assert_close(trial.quantize_dynamic(mended, weight_type="QUInt8"), ROWS)
