"""Properties of the passes and of the search, on generated graphs. No release is needed."""

import random
import threading
import time
from contextlib import suppress
from itertools import islice

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from quantrepro import normal, save_graph
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.declared import inputs_of
from quantrepro.reduce import cutting, dropping, rewiring, surgery
from quantrepro.reduce.anonymizing import anonymize
from quantrepro.reduce.passes import BOLD, THOROUGH
from quantrepro.reduce.reproducer import chunks
from quantrepro.reduce.search import Search
from quantrepro.reduce.storage import reproducer_of
from tests.support.generated_graphs import evaluated, reproducers, tracer

EXACT = (cutting.cut_outputs, cutting.cut_inputs, cutting.cut_nodes, dropping.drop_outputs)
EXACT += (cutting.cut_both_ends, dropping.drop_unused, dropping.drop_annotations)
"""These guess nothing, and change no value."""


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def candidates(each, start, most=20):
    return filter(None, (step() for step in islice(each(start, tracer(start)), most)))


def serialized(reproducer):
    data = [[(n, a.shape, a.tobytes()) for n, a in s.items()] for s in reproducer.samples]
    return ir.to_proto(reproducer.model).SerializeToString(), data, reproducer.recipe


def operators(reproducer):
    return [node.op_type for node in reproducer.model.graph.all_nodes()]


def runs_and_holds(wanted):
    """A predicate like the real one, in that a candidate has to run."""

    def predicate(candidate):
        if not set(wanted) <= set(operators(candidate)):
            return False
        with suppress(Exception):
            return bool(evaluated(candidate))
        return False

    return predicate


def reduced(start, predicate, jobs=1):
    with Search(start, predicate, tracer, jobs=jobs) as search:
        search.run()
    return search


def assert_valid_step(start, candidate):
    proto = ir.to_proto(candidate.model)
    onnx.checker.check_model(proto, full_check=True)
    assert proto.ir_version == start.model.ir_version
    assert candidate.model.opset_imports[""] == start.model.opset_imports[""]
    assert candidate.size < start.size
    for sample in candidate.samples:
        assert list(sample) == [declared.name for declared in inputs_of(proto)]
        assert all(i.fits(sample[i.name].shape) for i in inputs_of(proto))
        assert all(i.dtype == sample[i.name].dtype for i in inputs_of(proto))


@pytest.mark.parametrize("each", [*BOLD, *THOROUGH], ids=lambda each: each.__name__)
def test_every_pass_yields_valid_models_and_leaves_its_input_alone(each):
    yielded = []

    @seeded(15)
    @given(reproducers())
    def holds(start):
        before = serialized(start)
        for candidate in candidates(each, start):
            assert_valid_step(start, candidate)
            assert each is dropping.drop_unused or "spare" in candidate.model.graph.initializers
            yielded.append(candidate)
        assert serialized(start) == before

    holds()
    assert yielded


@pytest.mark.parametrize("each", EXACT, ids=lambda each: each.__name__)
@seeded(15)
@given(reproducers())
def test_a_cut_keeps_real_values_samples_and_dynamic_axes(each, start):
    real, dynamic = evaluated(start), not start.model.graph.inputs[0].shape.is_static()
    for candidate in candidates(each, start):
        for was, now in zip(real, evaluated(candidate), strict=True):
            for value in [*candidate.model.graph.inputs, *candidate.model.graph.outputs]:
                np.testing.assert_array_equal(now[value.name], was[value.name])
        for value in surgery.fed_inputs(candidate.model):
            if len(value.shape) == 2:
                assert value.shape.is_dynamic(0) == dynamic


@seeded(20)
@given(reproducers(), st.data())
def test_reduction_ends_where_no_step_of_any_pass_holds(start, data):
    wanted = data.draw(st.lists(st.sampled_from(operators(start)), min_size=1, max_size=2))
    predicate = runs_and_holds(wanted)
    best = reduced(start, predicate).best
    assert predicate(best)
    assert (len(best.samples), best.recipe.options) == (1, {})
    for each in (*BOLD, *THOROUGH):
        assert not any(map(predicate, candidates(each, best, most=None)))


@seeded(20)
@given(reproducers())
def test_the_one_node_that_matters_is_all_that_is_left(start):
    best = reduced(start, runs_and_holds(["Gemm"])).best
    assert operators(best) == ["Gemm"]
    assert best.size.numbers == 2


@seeded(10)
@given(reproducers(), st.integers())
def test_reduction_ends_under_a_predicate_with_no_sense_in_it(start, seed):
    def predicate(candidate):
        lucky = random.Random(f"{seed}{serialized(candidate)}").random() < 0.5
        return lucky and runs_and_holds([])(candidate)

    assert reduced(start, predicate).best.size <= start.size


@seeded(4)
@given(reproducers())
def test_the_result_depends_neither_on_jobs_nor_on_timing(start):
    predicate, delays = runs_and_holds(operators(start)[::2]), random.Random(0)

    def unevenly_slow(candidate):
        time.sleep(delays.random() / 200)
        return predicate(candidate)

    alone, together = reduced(start, predicate), reduced(start, unevenly_slow, jobs=4)
    assert (serialized(alone.best), alone.tried) == (serialized(together.best), together.tried)


def test_candidates_run_in_parallel_and_the_deadline_does_not_wait_for_them(tmp_path):
    graph = "(float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) c = Neg(b) y = Neg(c) }"
    save_graph(path := tmp_path / "chain.onnx", graph)
    start = reproducer_of(onnx.load(path), tmp_path, [{"x": normal(2)}], Recipe("static"))
    both, finish = threading.Barrier(2, timeout=10), threading.Event()
    met = []

    def hangs(candidate):
        met.append(both.wait())
        finish.wait(10)

    with Search(start, hangs, tracer, jobs=2) as search:
        search.deadline = time.monotonic() + 1.5
        with pytest.raises(TimeoutError):
            search.run()
    finish.set()
    assert search.best is start
    assert sorted(met) == [0, 1]


@seeded(15)
@given(reproducers())
def test_nothing_of_an_anonymized_model_is_left_but_what_it_names(start):
    with Search(start, runs_and_holds([]), tracer) as search:
        kept = anonymize(search)
    content = serialized(search.best)[0] + repr(search.best.recipe).encode()
    for word in ("secret", "batch", "weight", "spare", "in0", "half", "shape", "'a'"):
        assert word.encode() not in content.replace(b"Reshape", b"").replace(b"other_shape", b"")
    assert operators(search.best) == operators(start)
    onnx.checker.check_model(ir.to_proto(search.best.model), full_check=True)
    pairs = zip(
        surgery.constants(start.model).values(),
        surgery.constants(search.best.model).items(),
        strict=True,
    )
    for old, (name, new) in pairs:
        if new.dtype == ir.DataType.FLOAT:
            assert not np.array_equal(old.numpy(), new.numpy()) or f"the values of {name!r}" in kept


@seeded(70)
@given(st.integers(0, 70))
def test_chunks_end_with_each_item_alone(count):
    items = range(count)
    assert list(chunks(items))[-count or None :] == [items[n : n + 1] for n in items]


def test_an_input_that_is_left_out_by_an_empty_name_is_dropped(tmp_path):
    graph = '(float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Conv(x, w, "") }'
    save_graph(path := tmp_path / "conv.onnx", graph, w=normal(1, 1, 1, 1))
    start = reproducer_of(onnx.load(path), tmp_path, [{"x": normal(1, 1, 2, 2)}], Recipe("static"))
    [fewer] = candidates(rewiring.drop_operands, start)
    assert (len(fewer.model.graph[0].inputs), fewer.size < start.size) == (2, True)
