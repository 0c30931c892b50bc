"""Dynamic quantization gives an LSTM int8 weights whatever `weight_type` says.

`LSTMQuant.quantize` asks for INT8 for both of its matrices, and gives no warning. That matters on
x86 CPUs without VNNI, where uint8 weights are a way around `saturated_sums`.
"""

from pathlib import Path

from quantrepro import Case, IgnoresOption, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

INT8_WEIGHTS = IgnoresOption("weight_type", "the weights of DynamicQuantizeLSTM have another type")

STEPS = normal(3, 2, 8, seed=1)


@case.model()
def lstm(path: Path) -> None:
    graph = """(float[3,2,8] x) => (float[3,1,2,4] y) {
        hidden = MatMul(x, first)
        y = LSTM<hidden_size=4>(hidden, w, r)
    }"""
    first, w, r = (normal(*shape, scale=0.3) for shape in [(8, 8), (1, 16, 8), (1, 16, 4)])
    save_graph(path, graph, first=first, w=w, r=r)


def quantize(trial: Trial, weight_type: str = "QInt8") -> None:
    quantized = trial.quantize_dynamic(weight_type=weight_type, reduce_range=True)
    trial.assert_honours(quantized, "weight_type")
    trial.assert_close(quantized, STEPS)


@case.scenario(lstm, symptom=INT8_WEIGHTS, control=quantize)
def minimal(trial: Trial) -> None:
    """A MatMul and an LSTM, with `weight_type=QUInt8`. The control asks for int8."""
    quantize(trial, "QUInt8")


@case.workaround(minimal)
def workaround_seven_bits(trial: Trial) -> None:
    """To avoid saturation, pass `weight_type=QuantType.QInt8` and `reduce_range=True`."""
    quantize(trial)
