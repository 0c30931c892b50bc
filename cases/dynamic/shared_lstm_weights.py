"""Two LSTMs share their weights, and dynamic quantization scrambles them for both.

`LSTMQuant.quantize` quantizes each matrix once, and then transposes the stored copy for the kernel.
For the second LSTM it finds that copy, takes it for one in the first layout, and transposes it
again. A Siamese network, which runs one encoder on two inputs, has such LSTMs.
"""

from pathlib import Path

from quantrepro import Case, Trial, WrongNumbers, normal, save_graph

case = Case(url=None, reported_on=None)

SCRAMBLED = WrongNumbers(
    "the weights that two LSTMs share are transposed twice",
    judged="the quantizer is at fault in LSTM",
    given="dynamic",
)

PAIR = {"a": normal(3, 2, 8, seed=1), "b": normal(3, 2, 8, seed=2)}
W, R = normal(1, 16, 8, scale=0.3), normal(1, 16, 4, seed=3, scale=0.3)


def save_encoders(path: Path, w: str, r: str) -> None:
    graph = f"""(float[3,2,8] a, float[3,2,8] b) => (float[3,1,2,4] first, float[3,1,2,4] second) {{
        hidden = MatMul(a, projection)
        first = LSTM<hidden_size=4>(hidden, w, r)
        second = LSTM<hidden_size=4>(b, {w}, {r})
    }}"""
    save_graph(path, graph, {"w": W, "r": R, w: W, r: R}, projection=normal(8, 8, scale=0.3))


@case.model()
def shared(path: Path) -> None:
    save_encoders(path, "w", "r")


@case.model()
def copied(path: Path) -> None:
    save_encoders(path, "w_copy", "r_copy")


@case.scenario(shared, symptom=SCRAMBLED, control=copied)
def minimal(trial: Trial) -> None:
    """Two LSTMs with one set of weights. In the control each has its own copy."""
    # Seven-bit weights give the same sums with and without VNNI.
    quantized = trial.quantize_dynamic(weight_type="QInt8", reduce_range=True)
    trial.assert_close(quantized, PAIR, symptom=SCRAMBLED)


@case.workaround(minimal, model=copied)
def workaround_own_copies(trial: Trial) -> None:
    """Give each LSTM its own copy of the weights, under other names, before you quantize."""
    minimal.body(trial)
