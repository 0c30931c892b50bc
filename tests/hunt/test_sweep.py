"""The sweep reaches each operator's forms and neighbours, and leaves room for the other plans."""

from itertools import islice, product

import onnx
import pytest

from quantrepro.hunt.offer import Focus, offer_of
from quantrepro.hunt.steering import Steering
from quantrepro.hunt.sweep import sweep
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import BROKEN, LATEST


@pytest.fixture(scope="module")
def offer(engine):
    return offer_of(engine, stack_named(LATEST))


def nodes_swept(offer, operators, seed=0):
    """Yield each plan of a release that has only these operators, with its graph's nodes."""
    for plan in sweep(seed, offer._replace(operators=frozenset(operators))):
        yield plan, plan.build().graph.model.graph.node


@pytest.mark.parametrize("seed", range(2))
def test_each_mode_of_a_pad_is_tried_with_and_without_a_value_in_both_formats(offer, seed):
    tried = set()
    for plan, nodes in nodes_swept(offer, {"Pad"}, seed):
        if [node.op_type for node in nodes] == ["MatMul", "Pad"]:
            mode = b"".join(attribute.s for attribute in nodes[1].attribute).decode()
            tried.add((plan.quantizer, mode, any(nodes[1].input[2:3])))
    modes = ["", "constant", "edge", "reflect", "wrap"]
    assert tried >= set(product(["QDQ", "QOperator"], modes, [False, True]))


@pytest.mark.parametrize("seed", range(8))
def test_a_relu_that_can_be_removed_gets_only_negative_values_in_each_type(offer, seed):
    tried = set()
    for plan, nodes in nodes_swept(offer, {"Relu"}, seed):
        graph = plan.build().graph.model.graph
        is_chain = [node.op_type for node in nodes] == ["MatMul", "Relu"]
        if is_chain and len(graph.input) == len(graph.output) == 1:
            tried.add((plan.layout.data, plan.settings[0]))
    assert tried >= set(product(["negative"], ["uint8", "uint8 and int8", "int8"]))


def test_each_operator_reads_each_other_one(offer):
    operators, edges = {"Relu", "MaxPool", "Concat", "Softmax"}, set()
    for plan, nodes in nodes_swept(offer, operators):
        makers = {name: node.op_type for node in nodes for name in node.output}
        edges |= {(plan.quantizer, makers.get(i), n.op_type) for n in nodes for i in n.input}
    assert edges >= set(product(["QDQ", "QOperator"], operators, operators))


@pytest.mark.parametrize("count", [600, pytest.param(None, marks=pytest.mark.thorough)])
@pytest.mark.parametrize("release", [BROKEN, LATEST])
def test_its_plans_are_valid_and_ask_only_for_common_settings(engine, release, count):
    offer = offer_of(engine, stack_named(release))
    plans = list(islice(sweep(1, offer), count))
    for plan in plans:
        assert plan.is_common
        assert {*plan.settings} <= {*offer.settings[plan.quantizer]}
        assert plan.layout.opset <= offer.opset
        onnx.checker.check_model(plan.build().graph.model, full_check=True)
    assert {plan.layout.pieces[-1] for plan in plans} >= offer.operators
    assert {plan.quantizer for plan in plans} == set(offer.settings)


def test_a_seed_decides_the_sweep(offer):
    first, again, other = (list(islice(sweep(seed, offer), 50)) for seed in (1, 1, 2))
    assert first == again != other


def test_a_short_hunt_has_random_plans_too_and_a_gate_mostly_those(offer):
    swept = set(islice(sweep(0, offer), 200))

    def share_swept(*foci):
        steering = Steering(0, offer._replace(foci=foci))
        return sum(steering.next_plan() in swept for _ in range(200)) / 200

    assert 0.6 < share_swept() < 0.9
    assert 0.15 < share_swept(Focus([], {"Gemm"}, {})) < 0.45


def test_plans_that_always_fail_are_passed_over(offer):
    def count_of_pads(fails):
        steering, count = Steering(0, offer._replace(operators=frozenset({"Pad"}))), 0
        for _ in range(20):
            plans = [steering.next_plan() for _ in range(20)]
            pads = [plan for plan in plans if plan.layout.pieces == ("plain MatMul", "Pad")]
            steering.learn((plan, fails and plan in pads) for plan in plans)
            count += len(pads)
        return count

    assert 0 < count_of_pads(fails=True) < count_of_pads(fails=False) / 2


def test_a_trait_that_failed_only_at_first_is_swept_again(offer):
    steering = Steering(0, offer._replace(operators=frozenset({"Pad"})))
    old = [plan for plan, _ in nodes_swept(offer, {"Pad"}) if plan.layout.opset == 11]
    [culprit, *_] = (plan for plan in old if plan.quantizer == "QDQ")
    steering.learn([(culprit, True)] * 10)
    tried = set()
    for _ in range(400):
        tried.add(plan := steering.next_plan())
        steering.learn([(plan, False)])
    assert sum(plan in tried for plan in old if plan.quantizer == "QDQ") > 5
