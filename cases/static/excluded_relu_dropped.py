"""A Relu that is listed in `OpTypesToExcludeOutputQuantization` is dropped.

`QDQRemovableActivation.quantize` removes a Relu, and leaves the clamping to the QuantizeLinear of
its output. The option then takes that QuantizeLinear away. Unless the next node asks for one,
nothing clamps, and negative values pass.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

NO_RELU = WrongNumbers(
    "a Relu is removed although its output is not quantized",
    judged="the quantizer is at fault in Relu: the node is lost",
    given=("quant_format=QDQ", "OpTypesToExcludeOutputQuantization"),
)

IMAGE = normal(1, 3, 4, 4, seed=1)


@case.model()
def conv_relu(path: Path) -> None:
    graph = """(float[1,3,4,4] x) => (float[1,2,4,4] y) {
        features = Conv(x, w)
        y = Relu(features)
    }"""
    save_graph(path, graph, w=normal(2, 3, 1, 1))


def quantize(trial: Trial, *unquantized: str, exclude: bool = False) -> None:
    quantized = trial.quantize_static(
        [IMAGE],
        nodes_to_exclude=["Relu_y"] if exclude else [],
        extra_options={"OpTypesToExcludeOutputQuantization": list(unquantized)},
        **QDQ_UINT8,
    )
    trial.assert_close(quantized, symptom=NO_RELU)


@case.scenario(conv_relu, symptom=NO_RELU, control=quantize)
def minimal(trial: Trial) -> None:
    """A Conv and a Relu, whose output is to stay float. In the control the list is empty."""
    quantize(trial, "Relu")


@case.workaround(minimal)
def workaround_exclude_relu(trial: Trial) -> None:
    """Pass the names of those Relu nodes to `quantize_static` in `nodes_to_exclude`."""
    quantize(trial, "Relu", exclude=True)
