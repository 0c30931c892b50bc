"""Entropy and Percentile calibration keep every activation of every batch, and run out of memory.

The calibrator runs all the batches first, and only then builds its histograms. So its memory grows
with the number of samples, by the size of all the model's tensors for each. MinMax reduces each
tensor to two numbers as it goes. Memory runs out in numpy or, with more samples, while the model
runs. Where nothing limits the process, the system kills it, and there is no traceback.
In the report, 32 samples of BERT take 123 GB.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/10503", reported_on="1.10.0")

WHEN = "you calibrate with Entropy, Percentile or Distribution, and a few samples do fit"
NO_BUFFER = Raises(
    ("Fail", "RuntimeException"),
    ("Failed to allocate memory for requested buffer", "bad_alloc", "bad allocation"),
    via="collect_data",
    given="static",
    when=WHEN,
)
NO_ARRAY = Raises(
    ("MemoryError", "_ArrayMemoryError"),
    "Unable to allocate",
    via="collect_data",
    given="static",
    when=WHEN,
)

ROWS = normal(2048, 2, seed=1)


@case.model()
def wide(path: Path) -> None:
    graph = """(float[2048,2] x) => (float[2048,2] y) {
        hidden = MatMul(x, up)
        y = MatMul(hidden, down)
    }"""
    save_graph(path, graph, up=normal(2, 1024), down=normal(2, 1024).T)


def quantize(trial: Trial, method: str) -> None:
    """Calibrate on 40 batches, in a process that may take only 600 MiB more than it has."""
    trial.only_on("Linux")
    import resource

    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + 600 * 2**20, limits[1]))
    try:
        quantized = trial.quantize_static([ROWS] * 40, calibrate_method=method, **QDQ_UINT8)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
    trial.assert_close(quantized, ROWS)


@case.scenario(wide, symptom=NO_ARRAY | NO_BUFFER)
def minimal(trial: Trial) -> None:
    """Entropy calibration of two MatMuls, with 8 MiB of activations for each batch."""
    quantize(trial, "Entropy")


@case.scenario(wide, symptom=NO_ARRAY | NO_BUFFER)
def percentile(trial: Trial) -> None:
    """The same with Percentile calibration."""
    quantize(trial, "Percentile")


@case.workaround(minimal)
def workaround_minmax(trial: Trial) -> None:
    """Pass `calibrate_method=CalibrationMethod.MinMax` to `quantize_static`."""
    quantize(trial, "MinMax")
