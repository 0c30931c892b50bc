"""An LSTM with a HardSigmoid does not load on OpenVINO once the model is quantized.

It says "Unsupported activation function". The LSTM itself stays in float, and the float model loads
there.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.24.1", runtime="openvino")

NO_ACTIVATION = Raises(
    ("Fail", "RuntimeException"), "[OpenVINO-EP]...Unsupported activation function"
)


@case.model()
def lstm(path: Path) -> None:
    graph = """(float[1,1,1] x) => (float[1,1,1,5] y) {
        states = LSTM<activations=["HardSigmoid", "Tanh", "Tanh"], hidden_size=5>(x, w, r)
        y = LeakyRelu(states)
    }"""
    save_graph(path, graph, opset=13, w=normal(1, 20, 1), r=normal(1, 20, 5))


@case.scenario(lstm, symptom=NO_ACTIVATION)
def minimal(trial: Trial) -> None:
    """An LSTM and a LeakyRelu, in the QDQ format."""
    quantized = trial.quantize_static([normal(1, 1, 1)], **QDQ_UINT8)
    trial.assert_close(quantized)
