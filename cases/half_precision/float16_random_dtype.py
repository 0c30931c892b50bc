"""The float16 converter declared a random operator's output as float16, but left its `dtype`.

The attribute still asks for float32, so the model contradicts itself. Speech synthesizers such as
VITS have such a node, for the noise that they add. The report does not say which package its
converter came from, and only ONNX Runtime's is tried here.
"""

from pathlib import Path

from quantrepro import Case, Raises, Trial, normal, save_graph

case = Case(url="https://github.com/microsoft/onnxruntime/issues/20570", reported_on="1.16.0")

CONTRADICTION = Raises(
    "Fail",
    (
        "Type (tensor(float16)) of output arg (...) of node (...RandomNormal...) does not match",
        "Type (tensor(float16)) of output arg (...) of node (...RandomUniform...) does not match",
    ),
    when="the converter is `onnxruntime.transformers.float16`, and not onnxconverter-common's",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def noisy(path: Path) -> None:
    graph = """(float[4,8] x) => (float[4,4] y) {
        product = MatMul(x, w)
        noise = RandomNormalLike<dtype=1, scale=0.001>(product)
        y = Add(product, noise)
    }"""
    save_graph(path, graph, w=normal(8, 4))


@case.scenario(noisy, symptom=CONTRADICTION)
def minimal(trial: Trial) -> None:
    """A MatMul, and a little noise from a RandomNormalLike with `dtype` float32."""
    trial.assert_close(trial.convert_float16(), ROWS)


@case.workaround(minimal)
def workaround_block(trial: Trial) -> None:
    """Pass the names of the random nodes to `convert_float_to_float16` in `node_block_list`."""
    trial.assert_close(trial.convert_float16(node_block_list=["RandomNormalLike_noise"]), ROWS)
