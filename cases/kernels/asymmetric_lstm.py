"""A per-channel LSTM with asymmetric weights fails to run with "zero point must be zero".

With `WeightSymmetric=False`, `LSTMQuant.quantize` gives each channel its own zero point. The kernel
takes int8 weights with a scale for each channel only if all those are zero. Quantizing and loading
succeed, and the first run fails.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

NOT_ZERO = Raises("InvalidArgument", "DynamicQuantizeLSTM : ...zero point must be zero")

STEPS = normal(3, 2, 8, seed=1)


@case.model()
def lstm(path: Path) -> None:
    graph = """(float[3,2,8] x) => (float[3,1,2,4] y) {
        hidden = MatMul(x, first)
        y = LSTM<hidden_size=4>(hidden, w, r)
    }"""
    first, w, r = (normal(*shape, scale=0.3) for shape in [(8, 8), (1, 16, 8), (1, 16, 4)])
    save_graph(path, graph, first=first, w=w, r=r)


def quantize(trial: Trial, *, symmetric: bool = True) -> None:
    quantized = trial.quantize_dynamic(
        weight_type="QInt8",
        per_channel=True,
        reduce_range=True,
        extra_options={"WeightSymmetric": symmetric},
    )
    trial.assert_close(quantized, STEPS)


@case.scenario(lstm, symptom=NOT_ZERO, control=quantize)
def minimal(trial: Trial) -> None:
    """A MatMul and an LSTM, with `per_channel`. The control's weights are symmetric."""
    quantize(trial, symmetric=False)


@case.workaround(minimal)
def workaround_symmetric(trial: Trial) -> None:
    """Set `WeightSymmetric` to True in `extra_options`."""
    quantize(trial)
