"""How `tune` grows with the model and with the data: `python -m benchmark.tuning.scale WORK`.

WORK is the folder in which `benchmark.tuning` has prepared sst2.
"""

import sys
from pathlib import Path

import numpy as np
import onnx

from benchmark.tuning.costs import cost_of
from quantrepro import normal

LAYERS, WIDTH = 34, 4096


def save_large_model(folder: Path) -> Path:
    """Residual layers with seeded weights, which take 2.3 GB."""
    steps = (
        f"p{n} = MatMul(h{n}, w{n}) t{n} = Tanh(p{n}) h{n + 1} = Add(h{n}, t{n})"
        for n in range(LAYERS)
    )
    text = f"(float[N,{WIDTH}] h0) => (float[N,{WIDTH}] h{LAYERS}) {{ {' '.join(steps)} }}"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 18]> large {text}')
    for number in range(LAYERS):
        weight = normal(WIDTH, WIDTH, seed=number, scale=0.2 / WIDTH**0.5)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{number}"))
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    return folder / "model.onnx"


def report(title: str, model: Path, *arguments: str | Path) -> None:
    output = model.with_name("scaled.onnx")
    command = [sys.executable, "-m", "quantrepro", "tune", model, "-o", output, *arguments]
    cost = cost_of(command, output.with_suffix(".log"))
    size = sum(file.stat().st_size for file in model.parent.glob(f"{model.name}*")) / 2**30
    memory = f"{cost.peak_gib:.2f} GiB of an allowed {5 * size + 0.5:.2f}"
    print(f"{title}: exit {cost.status}, {cost.seconds:.0f} CPU s, {memory}", flush=True)


def main(work: Path) -> None:
    header, *rows = (work / "sst2/reviews_evaluation.csv").read_text("utf-8").splitlines()
    for times in (1, 10, 100):
        (data := work / f"sst2/times-{times}.csv").write_text("\n".join([header, *rows * times]))
        report(
            f"SST-2, {len(rows) * times} texts",
            work / "sst2/model.onnx",
            "--static",
            "--data",
            data,
        )
    (folder := work / "large").mkdir(exist_ok=True)
    np.save(data := folder / "data.npy", normal(4, 8, WIDTH))
    model = folder / "model.onnx" if (folder / "model.onnx").exists() else save_large_model(folder)
    for method in ("--nbits", "--static"):
        report(f"2.3 GB, {method}", model, method, "--data", data)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
