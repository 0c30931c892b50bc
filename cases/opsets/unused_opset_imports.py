"""A newer ONNX Runtime saved the model with opsets that it never uses, and this older one refuses
them.

The graph optimizer lists every domain that it knows in the model that it saves, each at its newest
version. Pre-processing runs that optimizer, as the quantizer once did by default. An older release
checks the whole list, and often stops at `ai.onnx.ml`. Nothing was fixed: the error goes once the
loading release knows every version in the list.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/wenet-e2e/wenet/issues/1564", reported_on=None, bug=False)

UNUSED_OPSET = Raises(
    ("Fail", "RuntimeError"),
    ("ValidateOpsetForDomain", "model_load_utils.h", "Opset ... is under development"),
    unless=("domain ai.onnx is till", "domain  is till"),
    when="the model loaded until a newer ONNX Runtime optimized, pre-processed or quantized it",
)

# What `quant_pre_process` of 1.32.0 adds to a model of one MatMul.
ADDED = {
    "ai.onnx.ml": 5,
    "ai.onnx.training": 1,
    "ai.onnx.preview": 1,
    "ai.onnx.preview.training": 1,
    "com.microsoft": 1,
    "com.microsoft.experimental": 1,
    "com.microsoft.nchwc": 1,
    "org.pytorch.aten": 1,
}
ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,4] y) { y = MatMul(x, w) }", w=normal(8, 4))


def quantize_with_imports(trial: Trial) -> Path:
    """Return a quantized model that lists the opsets in `ADDED` besides its own."""
    import onnx

    model = onnx.load(str(trial.quantize_dynamic(weight_type="QUInt8")))
    kept = {each.domain: each.version for each in model.opset_import}
    del model.opset_import[:]
    for domain, version in {**kept, **ADDED}.items():
        model.opset_import.add(domain=domain, version=version)
    onnx.save(model, "listed.onnx")
    return Path("listed.onnx")


@case.scenario(matmul, symptom=UNUSED_OPSET)
def minimal(trial: Trial) -> None:
    """One quantized MatMul, given the list of opsets that 1.32.0 writes."""
    trial.assert_close(quantize_with_imports(trial), ROWS)


def drop_unused_opsets(source: str, target: str) -> None:
    import onnx

    model = onnx.load(source)
    used = {"", "ai.onnx"}
    graphs = [model.graph, *getattr(model, "functions", [])]
    while graphs:
        for node in graphs.pop().node:
            used.add(node.domain)
            graphs += [each.g for each in node.attribute if each.HasField("g")]
    for opset in list(model.opset_import):
        if opset.domain not in used:
            model.opset_import.remove(opset)
    onnx.save(model, target)


@case.workaround(minimal, code=drop_unused_opsets)
def workaround_drop_unused(trial: Trial) -> None:
    """Remove the unused opsets with `drop_unused_opsets`, and load the result."""
    drop_unused_opsets(str(quantize_with_imports(trial)), "mended.onnx")
    trial.assert_close(Path("mended.onnx"), ROWS)
