"""A range in `TensorQuantOverrides` stops with "'float' object has no attribute 'dtype'".

`quantize_static` documents `rmin` and `rmax` as floats. For an activation they reach
`compute_scale_zp` as they were given, and it asks them for their numpy type. A weight's range is
converted to an array first, and works.
"""

from pathlib import Path

import numpy as np

from quantrepro import QDQ_UINT8, Case, Claim, Raises, Trial, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/pull/23578",
    reported_on=None,
    claims=[
        Claim(
            said="The overrides refuse Python floats, and relaxing one assertion lets them in.",
            measured="An activation's `rmin` and `rmax` are still refused on 1.32.0.",
        )
    ],
)

NO_DTYPE = Raises(
    "AttributeError",
    ("'float' object has no attribute 'dtype'", "'int' object has no attribute 'dtype'"),
    inside="compute_scale_zp",
    via=("calc_quant_params", "calculate_quantization_params"),
    given="static",
    means="The quantizer needs an activation's `rmin` and `rmax` as numpy arrays, and got Python "
    "numbers.",
    when="you give `rmin` or `rmax` in `TensorQuantOverrides`",
)

ROWS = normal(4, 8, seed=1)


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[4,8] x) => (float[4,3] y) { y = MatMul(x, w) }", w=normal(8, 3))


def override(trial: Trial, tensor: str, rmin: object, rmax: object) -> None:
    options = {"TensorQuantOverrides": {tensor: [{"rmin": rmin, "rmax": rmax}]}}
    trial.assert_close(trial.quantize_static([ROWS], extra_options=options, **QDQ_UINT8))


def of_weights(trial: Trial) -> None:
    override(trial, "w", -3.0, 3.0)


@case.scenario(matmul, symptom=NO_DTYPE, control=of_weights)
def minimal(trial: Trial) -> None:
    """Set the range of a MatMul's input with Python floats. The control sets the weights' range."""
    override(trial, "x", -3.0, 3.0)


@case.scenario(matmul, symptom=NO_DTYPE, control=of_weights)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_numpy(trial: Trial) -> None:
    """Give `rmin` and `rmax` as numpy arrays of the tensor's type, such as
    `np.array(3, np.float32)`.
    """
    override(trial, "x", np.array(-3, np.float32), np.array(3, np.float32))
