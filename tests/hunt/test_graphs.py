"""What a hunt tries: valid graphs that reach all that the schemas and the registries have."""

from collections import Counter, defaultdict
from random import Random

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array

from quantrepro.guest.graphs import initializers_within, nodes_of
from quantrepro.hunt.graphs.assembly import CONDITIONS, OLDEST_OPSET_TRIED, Layout, assemble
from quantrepro.hunt.graphs.pieces import PIECES
from quantrepro.hunt.offer import offer_of
from quantrepro.hunt.plans import FLOAT16_SINCE, draw_plan
from quantrepro.hunt.recipes import NBITS, SETTINGS
from quantrepro.hunt.steering import Steering
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import BROKEN, LATEST

NEVER_VARIED = {
    "BatchNormalization": {"output 1", "output 2"},  # only for training
    "Dropout": {"seed", "input 1", "input 2", "output 1"},
}
INDICES = {"Gather": slice(1, 2), "Slice": slice(3, 4)}
"""The inputs that hold indices or axes, at opset 10."""


@pytest.fixture(scope="module")
def offer(engine):
    return offer_of(engine, stack_named(LATEST))


def test_graphs_are_valid_by_onnxs_own_checker(offer):
    random, used = Random(7), set()
    for _ in range(1500):
        plan = draw_plan(random, offer)
        used |= {*plan.layout.conditions, *plan.settings}
        if plan.layout.opset <= onnx.defs.onnx_opset_version():
            onnx.checker.check_model(plan.build().graph.model, full_check=True)
    assert used == {*CONDITIONS, *SETTINGS} - {"optimize_model"}


def negative_values(graph):
    """Yield each axis and index that counts from the end, which onnx's checker never looks at."""
    nodes = list(nodes_of(graph.model.graph))
    stored = [*graph.model.graph.initializer, *initializers_within(graph.model.graph.node)]
    values = {tensor.name: to_array(tensor) for tensor in stored}
    values |= {n.output[0]: to_array(n.attribute[0].t) for n in nodes if n.op_type == "Constant"}
    for node in nodes:
        given = {a.name: [a.i, *a.ints] for a in node.attribute if a.name in ("axis", "axes")}
        if name := "".join(node.input[INDICES.get(node.op_type, slice(0))]):
            given[name] = [{**values, **batch}[name] for batch in graph.batches]
        for name, each in given.items():
            is_the_default = (node.op_type, name, each) == ("TopK", "axis", [-1])
            if any(np.any(np.less(value, 0)) for value in each) and not is_the_default:
                yield node.op_type


def graphs_at(opset, seeds):
    """Every piece, on its own and inside a subgraph, under conditions drawn at random."""
    usual = [name for name in CONDITIONS if name != "subgraph"]
    usual = [name for name in usual if name != "float16" or opset >= FLOAT16_SINCE]
    for name in (name for name, piece in PIECES.items() if piece.since <= opset):
        for seed in range(seeds):
            random = Random(f"{name} {opset} {seed}")
            conditions = (*random.sample(usual, 3), *["subgraph"] * (seed % 2))
            yield assemble(Layout((name,), opset, conditions), random.getrandbits(32))


@pytest.mark.parametrize("seeds", [2, pytest.param(40, marks=pytest.mark.thorough)])
def test_every_piece_is_valid_at_every_opset(seeds):
    for opset in range(OLDEST_OPSET_TRIED, onnx.defs.onnx_opset_version() + 1):
        for graph in graphs_at(opset, seeds):
            onnx.checker.check_model(graph.model, full_check=True)


def test_a_piece_gets_new_inputs_until_one_fits():
    """With long rows and blocks of channels, even a new input is now and then too large."""
    layout = Layout(("Transpose", "Conv"), 13, ("long rows", "blocks of channels", "dynamic axis"))
    for seed in range(1200):
        assert assemble(layout, seed).model.graph.node[-1].op_type == "Conv"


def test_axes_and_indices_count_from_the_end_only_since_opset_11():
    def operators(opset):
        return {name for graph in graphs_at(opset, 16) for name in negative_values(graph)}

    assert operators(10) == set()
    assert operators(11) >= {"Gather", "Slice", "Concat", "Softmax", "ReduceMean", "Unsqueeze"}


def test_an_embedding_has_no_negative_token_at_opset_10():
    def count(opset):
        graphs = (assemble(Layout(("embedding",), opset), seed) for seed in range(40))
        return sum(any(negative_values(graph)) for graph in graphs)

    assert count(10) == 0 < count(11)


@pytest.mark.parametrize(("opset", "inputs"), [(10, 3), (11, 2)])
def test_a_loop_carries_a_value_where_its_opset_demands_one(opset, inputs):
    models = [assemble(Layout(("MatMul",), opset, ("subgraph",)), s).model for s in range(20)]
    loops = [node for model in models for node in model.graph.node if node.op_type == "Loop"]
    assert {len(loop.input) for loop in loops} == {inputs}
    for model in models:
        onnx.checker.check_model(model, full_check=True)


def test_every_registered_operator_is_generated_with_all_that_its_schema_has(offer):
    seen = defaultdict(set)
    for name, piece in PIECES.items():
        for seed in range(120 if piece.operators == (name,) and name in offer.operators else 0):
            for node in nodes_of(assemble(Layout((name,), 21), seed).model.graph):
                seen[node.op_type] |= {attribute.name for attribute in node.attribute}
                for side, names in {"input": node.input, "output": node.output}.items():
                    seen[node.op_type] |= {f"{side} {n}" for n, each in enumerate(names) if each}
    assert offer.lacking == []
    assert offer.operators <= set(seen)
    missing = {}
    for operator in offer.operators - {"Attention", "EmbedLayerNormalization"}:  # ORT's own
        schema = onnx.defs.get_schema(operator, 21)
        due = {*schema.attributes}
        due |= {f"input {n}" for n in range(len(schema.inputs))}
        due |= {f"output {n}" for n in range(len(schema.outputs))}
        missing[operator] = due - seen[operator] - NEVER_VARIED.get(operator, set())
    assert {operator: parts for operator, parts in missing.items() if parts} == {}


def test_an_operator_that_a_release_registers_and_no_piece_has_is_reported(offer):
    assert offer._replace(operators=offer.operators | {"Mish"}).lacking == ["Mish"]


def test_an_old_release_is_asked_only_for_what_it_has(engine, offer):
    old = offer_of(engine, stack_named(BROKEN))
    assert (NBITS in old.settings, NBITS in offer.settings) == (False, True)
    assert (old.optimizes, offer.optimizes, old.opset < offer.opset) == (True, False, True)
    assert {"per_channel", "Entropy"} < {*old.settings["QDQ"]}
    assert not {"int16", "TensorQuantOverrides"} & {*old.settings["QDQ"]}


def test_another_draw_changes_the_numbers_and_nothing_else():
    layout = Layout(("Conv and activation", "dense layer"), 13)
    first, again, other = (assemble(layout, 5, draw) for draw in (0, 0, 1))
    assert first.model == again.model != other.model
    assert first.model.graph.node == other.model.graph.node
    assert not np.array_equal(first.batches[0]["x1"], other.batches[0]["x1"])


def test_steering_turns_from_what_failed_but_rules_nothing_out(offer, monkeypatch):
    monkeypatch.setattr("quantrepro.hunt.steering._SWEPT", 0)

    def count_of_gemms(fails):
        steering, counts = Steering(0, offer), Counter()
        for _ in range(25):
            plans = [steering.next_plan() for _ in range(40)]
            steering.learn((plan, fails and "Gemm" in plan.layout.pieces) for plan in plans)
            counts.update(piece for plan in plans for piece in plan.layout.pieces)
        return counts["Gemm"]

    assert 0 < count_of_gemms(fails=True) < 0.7 * count_of_gemms(fails=False)
