"""Adding to a reduced graph what other releases need in order to give it a true verdict."""

import numpy as np
import onnx_ir as ir

from quantrepro.reduce.reproducer import Reproducer


def with_ballast(reproducer: Reproducer) -> Reproducer:
    """Add a MatMul on the side, since a trial that quantizes nothing cannot be `clean`."""
    model, square = reproducer.model.clone(), ir.Shape([2, 2])
    x = ir.val("ballast_x", ir.DataType.FLOAT, square)
    w = ir.Value(name="ballast_w", const_value=ir.tensor(np.eye(2, dtype=np.float32)))
    y = ir.val("ballast_y", ir.DataType.FLOAT, square)
    model.graph.inputs.append(x)
    model.graph.register_initializer(w)
    model.graph.append(ir.node("MatMul", [x, w], outputs=[y]))
    model.graph.outputs.append(y)
    data = [np.array([[1, 2], [3, 4]], np.float32)] * len(reproducer.samples)
    return reproducer.with_model(model, {"ballast_x": data})


def with_inner_results(reproducer: Reproducer) -> Reproducer:
    """Put an Identity before each output.

    Cutting makes outputs of tensors that lay inside the model, and quantizers treat outputs apart.
    A release with the bug may then pass the reduced graph.
    """
    model = reproducer.model.clone()
    for place, inner in enumerate(list(model.graph.outputs)):
        outer = ir.Value(name=f"{inner.name}_out", type=inner.type, shape=inner.shape)
        model.graph.append(ir.node("Identity", [inner], outputs=[outer]))
        model.graph.outputs[place] = outer
        if inner.producer() and not inner.is_graph_output():
            inner.type = inner.shape = None
    return reproducer.with_model(model)
