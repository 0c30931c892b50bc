"""A QDQ Conv fails on WebGPU with onnxruntime-web's default import: "dilations should be 2D".

A Conv may leave out its `kernel_shape` and `dilations`. ORT then takes them from a constant weight,
but a quantized weight comes from a DequantizeLinear. Exporters write both attributes, so this meets
mostly graphs that were made by hand.
"""

from pathlib import Path

from quantrepro import QDQ_UINT8, Case, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on="1.31.1", runtime="chromium")

NO_DILATIONS = Raises("Error", "Kernel ...failed. Error: dilations should be 2D")
NO_OUTPUT = Raises(  # in the first releases with WebGPU
    "Error",
    'Kernel "[Conv]...failed. Error: no GPU data for output: 0',
    when="the Conv has no `kernel_shape` or `dilations`, and its weight is quantized",
)


@case.model()
def conv(path: Path) -> None:
    graph = "(float[1,2,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(path, graph, opset=13, w=normal(2, 2, 1, 1))


@case.scenario(conv, symptom=NO_DILATIONS | NO_OUTPUT)
def minimal(trial: Trial) -> None:
    """One Conv with no attributes, in the QDQ format."""
    quantized = trial.quantize_static([normal(1, 2, 4, 4)], **QDQ_UINT8)
    trial.assert_close(quantized)
