"""NNCF's accuracy control and Neural Compressor's autotune, each as its manual has it.

Both search on the very data that they are then measured on, which `tune` never sees if it can help
it. A peer prints a line for each model that it has measured, and saves its result if it has one.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import onnx

from benchmark.trained.batches import Batch, load_batches
from benchmark.tuning.plan import TASKS
from benchmark.tuning.truth import figures, first_outputs

Score = Callable[[Any, Sequence[Batch]], tuple[float, list[float]]]
"""From a model and some of the batches to a figure that is 1 for the float model, and the same for
each batch. Without those, NNCF would load the model again for every batch."""
_DOES_NOT_RUN = -1e9


def scorer(folder: Path, batches: Sequence[Batch]) -> Score:
    figure = TASKS[folder.name].figure
    outputs = first_outputs(str(folder / "model.onnx"), batches)
    truth = dict(zip(map(id, batches), outputs, strict=True))

    def score(model: Any, some: Sequence[Batch]) -> tuple[float, list[float]]:
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
        try:
            actual, expected = first_outputs(source, some), [truth[id(b)] for b in some]
        except Exception:  # that must not end the peer's search
            return _DOES_NOT_RUN, [_DOES_NOT_RUN] * len(some)
        parts = [(actual, expected), *(([x], [y]) for x, y in zip(actual, expected, strict=True))]
        values = [figures(figure, *part)[figure] for part in parts]
        if len(some) == len(batches):
            print(f"measured {values[0]}", flush=True)
        whole, *each = (1 - value if figure == "kl" else value for value in values)
        return whole, each

    return score


def with_nncf(folder: Path, evaluation: Sequence[Batch], score: Score, drop: float) -> Any:
    import nncf

    return nncf.quantize_with_accuracy_control(
        onnx.load(folder / "model.onnx"),
        nncf.Dataset(load_batches(folder / "calibration.npz")),
        nncf.Dataset(evaluation),
        lambda model, some: score(model, list(some)),
        max_drop=drop,
        model_type=nncf.ModelType.TRANSFORMER,
    )


def with_autotune(folder: Path, evaluation: Sequence[Batch], score: Score, drop: float) -> Any:
    from onnx_neural_compressor.data_reader import CalibrationDataReader
    from onnx_neural_compressor.quantization import config, tuning

    class Reader(CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.rewind()

        def get_next(self) -> Batch | None:
            return next(self.left, None)

        def rewind(self) -> None:
            self.left: Iterator[Batch] = iter(load_batches(folder / "calibration.npz"))

    choices = config.StaticQuantConfig.get_config_set_for_tuning()
    return tuning.autotune(
        str(folder / "model.onnx"),
        tuning.TuningConfig(config_set=choices, tolerable_loss=drop),
        lambda model: score(model, evaluation)[0],
        calibration_data_reader=Reader(),
    )


def run(peer: str, folder: Path, output: Path) -> None:
    task, evaluation = TASKS[folder.name], load_batches(folder / "evaluation.npz")
    drop = task.bound if task.figure == "kl" else 1 - task.bound
    search = {"nncf": with_nncf, "autotune": with_autotune}[peer]
    if model := search(folder, evaluation, scorer(folder, evaluation), drop + 1e-9):
        onnx.save(model, output)


if __name__ == "__main__":
    run(sys.argv[1], *map(Path, sys.argv[2:]))
