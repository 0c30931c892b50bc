"""A bug is called fixed only if variants of its graph do not show it on the latest release."""

from copy import deepcopy
from itertools import product

import numpy as np
import onnx
import pytest

from quantrepro.cases.catalog import select
from quantrepro.engine.job import Job
from quantrepro.guest.graphs import nodes_of, subgraphs_of
from quantrepro.guest.jobs import run_scenario
from quantrepro.judge.symptoms import WrongNumbers, warnings_pattern
from quantrepro.judge.verdict import judge
from quantrepro.known.symptoms import known_in
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import overridden
from quantrepro.trials.models import Models
from tests.support.small_cases import LATEST

ELEMENTWISE = ("Tanh", "Relu", "Sigmoid", "LeakyRelu", "Neg", "Abs", "Identity")


def graphs_in(model):
    return [model.graph, *(body for node in nodes_of(model.graph) for body in subgraphs_of(node))]


def variants_of(model, keeping_values):
    """Yield the model with one more node after some node, or with an elementwise one replaced."""
    inferred = graphs_in(onnx.shape_inference.infer_shapes(model))
    types = {v.name: v.type.tensor_type for g in inferred for v in [*g.value_info, *g.output]}
    places = [(g, n) for g, graph in enumerate(graphs_in(model)) for n in range(len(graph.node))]
    operators = ["Identity"] if keeping_values else ["Identity", "Tanh", "MatMul"]
    for (graph_number, place), operator in product(places[:12], operators):
        variant = deepcopy(model)
        graph = graphs_in(variant)[graph_number]
        source, result = graph.node[place].op_type, graph.node[place].output[0]
        weights = []
        if operator == "MatMul":
            axes = types[result].shape.dim if result in types else []
            if not (axes and 0 < axes[-1].dim_value < 1024):
                continue
            weights = [onnx.numpy_helper.from_array(np.eye(axes[-1].dim_value, dtype="f"), "eye")]
        variant.graph.initializer.extend(weights)
        graph.node[place].output[0] = "before"
        inputs = ["before", *(each.name for each in weights)]
        graph.node.insert(place + 1, onnx.helper.make_node(operator, inputs, [result], "added"))
        yield f"{operator} after {result}", variant
        if source in ELEMENTWISE and not keeping_values:
            graph.node[place + 1].input[0] = graph.node[place].input[0]
            del graph.node[place]
            yield f"{operator} for {result}", variant


FIXED = {
    f"{known.module.name}::{scenario.name}": (known.module, scenario)
    for known in known_in(select().cases)
    for scenario in known.scenarios
    if known.fix and known.module.case.bug and scenario.quick and not scenario.stacks
}


def variants_that_show_it(engine, tmp_path, module, scenario):
    model = onnx.load(Models(engine).get(module, scenario.model) / "model.onnx")
    by_numbers = any(isinstance(part, WrongNumbers) for part in scenario.symptom.parts())
    arguments = {"module": str(module.path), "scenario": scenario.name, "control": False}
    job = Job(run_scenario, arguments, tmp_path, watch=warnings_pattern(scenario.symptom))
    stack, verdicts = overridden(stack_named(LATEST), scenario.dependencies), {}
    for change, variant in variants_of(model, by_numbers):
        onnx.save(variant, tmp_path / "model.onnx")
        verdicts[change] = judge(module.symptoms_of(scenario), engine.observe(stack, job)).verdict
    assert verdicts
    return [change for change, verdict in verdicts.items() if verdict == "reproduced"]


@pytest.mark.parametrize("name", FIXED)
def test_no_variant_of_a_fixed_bugs_graph_shows_it(engine, tmp_path, name):
    assert variants_that_show_it(engine, tmp_path, *FIXED[name]) == []


def test_a_fix_that_covers_one_form_of_a_bug_is_found_out(engine, tmp_path):
    [module] = select(["missing_required_scale"]).cases
    assert variants_that_show_it(engine, tmp_path, module, module.case.scenarios["minimal"])
