"""Loading a quantized model kills the process if a subgraph reads the result of a float Reshape.

When a Reshape or a Transpose follows a DequantizeLinear, `QDQPropagationTransformer` puts another
pair behind it, and points its readers at that. An If or a Loop whose body reads the tensor does not
list it among its inputs, and the optimizer indexes past their end. The model loads with that
optimizer disabled.
"""

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import QDQ_UINT8, Case, Crashes, Raises, Trial, normal, save_graph

case = Case(url=None, reported_on=None)

DIES = Crashes(("SIGABRT", "SIGSEGV"))
WRONG_EDGE = Raises(
    "RuntimeException",
    "Argument type mismatch when adding edge",
    when="a subgraph reads the result of a Reshape or a Transpose that was left in float",
)

BATCH = {"x": normal(4, 8, seed=1), "first": np.array(True)}


def save_branches(path: Path, step: str, **constants: Any) -> None:
    graph = f"""(float[4,8] x, bool first) => (float[4,4] y) {{
        product = MatMul(x, w)
        rows = {step}
        y = If<
            then_branch = one () => (float[4,4] a) {{ a = Neg(rows) }},
            else_branch = other () => (float[4,4] b) {{ b = Abs(rows) }}
        >(first)
    }}"""
    save_graph(path, graph, constants, w=normal(8, 4))


@case.model()
def reshape(path: Path) -> None:
    save_branches(path, "Reshape(product, shape)", shape=[4, 4])


@case.model()
def relu(path: Path) -> None:
    save_branches(path, "Relu(product)")


def quantize(trial: Trial, *operators: str) -> None:
    quantized = trial.quantize_static([BATCH], op_types_to_quantize=list(operators), **QDQ_UINT8)
    trial.assert_close(quantized)


@case.scenario(reshape, symptom=DIES | WRONG_EDGE, control=relu)
def minimal(trial: Trial) -> None:
    """MatMul, Reshape and If, with only the MatMul quantized. The control has a Relu."""
    trial.only_on("Linux")  # what an index out of bounds does depends on the build
    quantize(trial, "MatMul")


@case.scenario(reshape, symptom=DIES | WRONG_EDGE, control=relu)
def qoperator(trial: Trial) -> None:
    """The same in QOperator format."""
    minimal.body(trial.using(quant_format="QOperator"))


@case.workaround(minimal)
def workaround_quantize_reshape(trial: Trial) -> None:
    """In QDQ format, add the Reshape or Transpose to `op_types_to_quantize`."""
    quantize(trial, "MatMul", "Reshape")
