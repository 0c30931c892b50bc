"""The model keeps its weights in a separate file, which ONNX Runtime does not find on loading.

A model with external data names that file, such as `model.onnx.data` or `model.onnx_data`, relative
to its own folder. Copying or downloading the `.onnx` file alone, or renaming both, breaks the link.
A model that is passed as bytes has no folder, so the file is sought in the working one.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/CodeWithKyrian/transformers-php/issues/86", reported_on=None, bug=False
)

NOT_FOUND = Raises(
    ("Fail", "InvalidArgument", "RuntimeException"),
    (
        "Deserialize tensor ... failed...Invalid fd was supplied: -1",
        "cannot get file size: No such file or directory",
        "External data path does not exist",
        "Failed to load external data file ...Module.MountedFiles is not available",
        "Failed to load external data file ...File not found in preloaded files",
    ),
)
ERRNO_2 = Raises(
    "InvalidArgument",
    "SystemError : 2",
    via="_create_inference_session",
    when="the model has external data, as any over 2 GB does",
)

ROWS = normal(4, 32, seed=1)


@case.model()
def external_weights(path: Path) -> None:
    import onnx

    graph = """(float[4,32] x) => (int32[4,64] y) {
        bytes, scale, zero_point = DynamicQuantizeLinear(x)
        y = MatMulInteger(bytes, w, zero_point)
    }"""
    save_graph(path, graph, w=np.full((32, 64), 3, np.uint8))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")


@case.scenario(external_weights, symptom=NOT_FOUND | ERRNO_2)
def minimal(trial: Trial) -> None:
    """Load a quantized MatMul whose file of weights has been renamed."""
    trial.model.with_name("model.onnx.data").rename("weights.data")
    trial.assert_optimizer_agrees(ROWS)


@case.workaround(minimal)
def workaround_restore_weights(trial: Trial) -> None:
    """Put the weights' file beside the model under its first name, and load the model by path."""
    expected = trial.model.with_name("model.onnx.data")
    expected.rename("weights.data").rename(expected)
    trial.assert_optimizer_agrees(ROWS)
