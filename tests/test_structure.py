"""What exists once stays so: the table of transforms, the library calls."""

import ast
import itertools
import json
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import quantrepro
from quantrepro import normal, save_graph
from quantrepro.engine.job import Job
from quantrepro.engine.sweep import sweep
from quantrepro.guest.checking import trace
from quantrepro.guest.files import read_batches
from quantrepro.guest.recipe import Recipe
from quantrepro.inputs.generated import generate_batches
from quantrepro.inputs.model import read_model
from quantrepro.judge.verdict import judge
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.stack import HOST
from quantrepro.trials.model_input import ModelInput
from quantrepro.trials.recipes import StagedModel, try_recipe
from tests.support.buggy_models import run_script
from tests.support.runtime_models import lines_of
from tests.support.small_cases import FIXED, LATEST

MATMUL = "(float[N,8] x) => (float[N,4] y) { p = MatMul(x, w) y = Neg(p) }"


def model_input(path, recipe):
    model = read_model(path)
    return ModelInput(model, recipe, generate_batches(model.proto, 0, ()))


def test_a_job_hands_back_files_and_tensors(engine, tmp_path):
    save_graph(tmp_path / "m.onnx", MATMUL, w=normal(8, 4))
    given = model_input(tmp_path / "m.onnx", Recipe("dynamic"))
    (files := tmp_path / "files").mkdir()
    given.link_into(files)
    job = Job(trace, {"names": ["p"]}, files, outbox=tmp_path / "back")
    assert engine.observe(stack_named(LATEST), job).trouble is None
    [tensors] = read_batches(tmp_path / "back/0.npz")
    np.testing.assert_allclose(tensors["0"], given.batches[0]["x"] @ normal(8, 4), atol=1e-5)


@pytest.mark.parametrize(
    ("graph", "recipe", "stage", "verdict"),
    [
        ("Conv(x, w)", Recipe("dynamic", {"weight_type": "QInt8"}), "load", "unexplained"),
        ("Conv(x, w)", Recipe("static", tolerance=0), "compare", "unexplained"),
        ("Neg(x)", Recipe("dynamic"), "quantize", "unexplained"),
        ("Conv(x, w)", Recipe("static", {"extra_options": 7}), "set-up", "error"),
    ],
)
def test_an_observation_names_the_stage_that_failed(
    engine, tmp_path, graph, recipe, stage, verdict
):
    graph = f"(float[1,2,4,4] x) => (float[1,2,4,4] y) {{ y = {graph} }}"
    save_graph(tmp_path / "m.onnx", graph, w=normal(2, 2, 1, 1))
    staged = StagedModel.of(model_input(tmp_path / "m.onnx", recipe), tmp_path / "files")
    seen = try_recipe(engine, stack_named(FIXED), recipe, staged).seen
    assert (seen.stage, judge((), seen).verdict) == (stage, verdict)


def test_a_sweep_draws_its_tasks_only_as_its_results_are_read(engine):
    drawn, threads = [], threading.active_count()
    endless = (drawn.append(number) or (lambda n=number: n) for number in itertools.count())
    results = sweep(engine, {HOST: endless}, jobs=2)
    assert len(set(itertools.islice(results, 1000))) == 1000
    time.sleep(0.2)  # for the threads to run as far ahead as they may
    assert len(drawn) < 1100
    results.close()
    while threading.active_count() > threads and len(drawn) < 1100:
        time.sleep(0.01)
    assert len(drawn) < 1100


HALVED = '''
class Halved(Transform):
    """Dynamic quantization, after which every scale is half of what it should be."""

    name, function = "halved", "halve_scales"

    def apply(self, model, output, batches, options):
        import onnx

        Dynamic().apply(model, output, batches, {"weight_type": "QUInt8"})
        proto = onnx.load(str(output))
        for tensor in (t for t in proto.graph.initializer if t.name.endswith("_scale")):
            half = onnx.numpy_helper.to_array(tensor) / 2
            tensor.CopyFrom(onnx.numpy_helper.from_array(half.astype("f"), tensor.name))
        onnx.save(proto, str(output))

    def python(self, options, source="model.onnx"):
        return Dynamic().python({"weight_type": "QUInt8"}, source) + """
proto = onnx.load("quantized.onnx")
for tensor in (t for t in proto.graph.initializer if t.name.endswith("_scale")):
    half = onnx.numpy_helper.to_array(tensor) / 2
    tensor.CopyFrom(onnx.numpy_helper.from_array(half.astype("f"), tensor.name))
onnx.save(proto, "quantized.onnx")
"""


TRANSFORMS = {each.name: each for each in (Halved(), '''


@pytest.mark.thorough
def test_adding_a_transform_touches_one_file(python, engine, tmp_path):
    shutil.copytree(Path(quantrepro.__file__).parent, tmp_path / "quantrepro")
    table = tmp_path / "quantrepro/guest/transforms.py"
    start = "TRANSFORMS = {each.name: each for each in ("
    table.write_text(table.read_text("utf-8").replace(start, HALVED), "utf-8")
    save_graph(tmp_path / "m.onnx", MATMUL, w=normal(8, 4))
    options = ["m.onnx", "--halved", "--tolerance=0.3", f"--ort={LATEST}"]
    for command in [
        ["triage", *options, "--json=lines.jsonl"],
        ["reduce", *options, "-o", "small.onnx"],
        ["new", "mine", "--from=small.onnx", f"--ort={LATEST}"],
    ]:
        ran = python("quantrepro", *command)  # the copy, which is in the working folder
        assert ran.status == 0, ran.out + ran.err
    line = json.loads((tmp_path / "lines.jsonl").read_text())
    assert (line["scenario"], line["verdict"]) == ("halved", "reproduced")
    assert line["measured"]["relative error"] == pytest.approx(0.5, abs=0.02)
    assert [node.op_type for node in onnx.load(tmp_path / "small.onnx").graph.node] == ["MatMul"]
    assert "AssertionError" in run_script(engine, tmp_path / "small.py", LATEST).stderr
    assert 'trial.transform("halved", SAMPLES)' in (tmp_path / "cases/mine.py").read_text()


DOUBLING = '''
class Doubling(Provider):
    """Like the CPU provider, but its outputs come out twice as large."""

    name = "doubling"

    def create(self, model, options):
        import types

        import tabulate  # which only its entry in stacks.toml brings

        session = super().create(model, options)

        def run(outputs, feeds):
            return [tabulate and value * 2 for value in session.run(outputs, feeds)]

        return types.SimpleNamespace(run=run)


PROVIDERS: dict[str, type[Provider]] = {each.name: each for each in (Doubling, '''
DECLARED = f"""[runtimes.doubling]
kind = "provider"
title = "a provider that doubles"
since = "{LATEST}"
requires = ["tabulate"]

[runtimes.wasm]
"""


def test_adding_a_runtime_takes_one_class_and_one_declaration(python, tmp_path):
    shutil.copytree(Path(quantrepro.__file__).parent, package := tmp_path / "quantrepro")
    table = "PROVIDERS: dict[str, type[Provider]] = {each.name: each for each in ("
    for name, old, new in [
        ("guest/runtimes/providers.py", table, DOUBLING),
        ("stacks/stacks.toml", "[runtimes.wasm]\n", DECLARED),
    ]:
        (package / name).write_text((package / name).read_text("utf-8").replace(old, new), "utf-8")
    save_graph(tmp_path / "m.onnx", MATMUL, w=normal(8, 4))
    options = ["--dynamic", "--option=weight_type=QUInt8", "--ort=latest", "--json=lines.jsonl"]
    for command in [["lock", "--no-discover"], ["triage", "m.onnx", "--on=cpu,doubling", *options]]:
        ran = python("quantrepro", *command)  # the copy, which is in the working folder
        assert ran.status == 0, ran.out + ran.err
    verdicts = {
        name: line["verdict"] for (name, _), line in lines_of(tmp_path / "lines.jsonl").items()
    }
    assert verdicts == {"cpu": "clean", "doubling": "reproduced"}


def test_one_package_opens_sessions():
    package = Path(quantrepro.__file__).parent
    opening = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("InferenceSession")
    }
    assert opening == {"guest/runtimes/__init__.py", "guest/runtimes/providers.py"}
