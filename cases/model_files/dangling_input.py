"""The model file is invalid on any release: a node reads a tensor that nothing produces.

The tool that wrote the file is at fault, and not the release that loads it. An exporter or a script
removed or renamed a node's output, and left one of its readers with the old name. Export the model
again, or report it to that tool. No report with this cause found.
"""

from pathlib import Path

import numpy as np

from quantrepro import Case, Raises, Trial, save_graph

case = Case(url=None, reported_on=None, bug=False)

# Without "failed:", it is graph optimization that has lost a tensor of a valid model.
NOT_PRODUCED = Raises(
    "InvalidArgument",
    (
        "failed:Invalid model. Node input '...' is not a graph input, initializer, or output of a",
        "ERROR_MESSAGE: Invalid model. Node input '...' is not a graph input",
    ),
    means="The model file is invalid on any release, so the exporter or script that wrote it is at "
    "fault: a node reads a tensor that nothing produces.",
    when="`onnx.checker.check_model` refuses the file too",
)

ROW = np.array([1, 2], np.float32)


def save_sum(path: Path, name: str) -> None:
    graph = f"""(float[2] x) => (float[2] y) {{
        bias = DequantizeLinear(levels, scale)
        y = Add({name}, x)
    }}"""
    save_graph(path, graph, levels=np.array([2, 4], np.uint8), scale=np.float32(0.5))


@case.model()
def half_renamed(path: Path) -> None:
    save_sum(path, "old_bias")


@case.model()
def renamed(path: Path) -> None:
    save_sum(path, "bias")


@case.scenario(half_renamed, symptom=NOT_PRODUCED, control=renamed)
def minimal(trial: Trial) -> None:
    """Load a quantized model whose Add reads `old_bias`. In the control it reads `bias`."""
    trial.assert_equal(trial.run(trial.model, ROW)[0], [2, 4])


@case.workaround(minimal, model=renamed)
def workaround_export_again(trial: Trial) -> None:
    """Run `onnx.checker.check_model(path)` after each step that writes the model, and mend or
    upgrade the first step whose file it refuses.
    """
    import onnx

    onnx.checker.check_model(str(trial.model))
    minimal.body(trial)
