"""`small.py` fails on the release that has the bug, and passes on one that does not."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.cases.catalog import select
from quantrepro.engine.job import worker_variables
from quantrepro.guest.recipe import Recipe
from quantrepro.judge.fingerprint import Fingerprint, trouble_of
from quantrepro.judge.observation import Failure, Observation
from quantrepro.reduce.observer import Observer
from quantrepro.reduce.script import ScriptWriter
from quantrepro.reduce.storage import reproducer_of
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import derive
from tests.support.buggy_models import UINT8, run_script, save_attention, save_dag
from tests.support.small_cases import BROKEN, FIXED, LATEST

THOROUGH = pytest.mark.thorough
RELU = ["--static", "--option=ActivationSymmetric=True", "--option=quant_format=QOperator"]
INT8_WEIGHTS = ["--option=activation_type=QUInt8", "--option=weight_type=QInt8"]


def of_case(name, model):
    return lambda path: select([name]).cases[0].case.models[model].build(path)


def of_graph(graph, opset=11, **weights):
    return lambda path: save_graph(path, graph, weights, opset=opset)


conv_relu = of_case("relu_dropped", "conv_relu_conv")
WIDE = "(float[1,512] x) => (float[1,16] y) { y = MatMul(x, w) }"
SIGNED = "(int8[4,8] q) => (float[32] y) { r = DequantizeLinear(q, scale) y = Reshape(r, to) }"
UNRANKED = (
    "(float[N,M,4] x) => (float[N,M,4] y) { s = Shape(x) r = Reshape(x, s) y = MatMul(r, w) }"
)
SPLIT = "(int64[2] x) => (int64[1] a, int64[1] b) { a, b = Split<axis=0>(x) }"
BUGS = {
    "an exception": (save_dag, ["--static"], BROKEN, FIXED, "AssertionError: Graph is not a DAG"),
    "wrong numbers": (conv_relu, [*RELU, *UINT8], BROKEN, FIXED, "Relu: the node is lost"),
    "int8 weights": (conv_relu, [*RELU, *INT8_WEIGHTS], "1.9.0", LATEST, "Relu: the node is lost"),
    "real names": (conv_relu, [*RELU, "--no-anonymize"], "1.10.0", LATEST, "the node is lost"),
    "a warning": (
        of_graph(UNRANKED, w=normal(4, 4)),
        ["--static", *UINT8, "--match=ReduceMin"],
        BROKEN,
        FIXED,
        "AssertionError: ORT warns: Expected shape from model of {}",
    ),
    "dynamic": (
        of_graph(
            "(float[N,1,4,4] x) => (float[N,2,4,4] y) { y = Conv(x, w) }", w=normal(2, 1, 1, 1)
        ),
        ["--dynamic"],
        FIXED,
        LATEST,
        "NOT_IMPLEMENTED : Could not find an implementation for ConvInteger",
    ),
    "before quant_format": (of_graph(SPLIT), ["--static"], "1.7.0", FIXED, "Error"),
    "nbits": (
        of_case("nbits_8_unpacked", "matmul"),
        ["--nbits", "--option=bits=8", "--option=block_size=32"],
        "1.22.0",
        LATEST,
        "ComputeBUnpacked",
    ),
    "float16": (
        of_case("float16_layer_norm_fusion", "two_normalizations"),
        ["--float16"],
        "1.26.0",
        LATEST,
        "InsertedPrecisionFreeCast",
    ),
    "a quantized file": (
        of_graph(SIGNED, 13, scale=np.float32(0.5), to=np.array([32])),
        [],
        BROKEN,
        "1.10.0",
        "AssertionError: the optimizer is at fault in Reshape",
    ),
    "a subgraph": (
        of_case("branches_share_embedding", "merged"),
        ["--dynamic", "--option=EnableSubgraph=True"],
        "1.17.0",
        LATEST,
        "'NoneType' object has no attribute 'HasField'",
    ),
}


def run_alone(python, script, *arguments):
    """Run it in a folder that holds nothing else, before or after."""
    (folder := script.with_name("alone")).mkdir()
    shutil.copy(script, folder)
    variables = {**worker_variables(), "TMPDIR": str(folder)}
    del variables["ORT_DISABLE_TELEMETRY"]  # the script sees to that
    assert script.read_text("utf-8").partition("import numpy")[0].count("ORT_DISABLE_TELEMETRY")
    command = [python, "-B", *arguments, script.name]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert os.listdir(folder) == [script.name]
    shutil.rmtree(folder)
    return done


def python_of(engine, release):
    return engine.stacks.get(stack_named(release)).python


@pytest.mark.parametrize(
    "bug", [pytest.param(name, marks=THOROUGH if name != "wrong numbers" else ()) for name in BUGS]
)
def test_it_fails_with_the_bug_and_passes_without(command, engine, tmp_path, bug):
    save, options, faulty, fixed, said = BUGS[bug]
    save(tmp_path / "model.onnx")
    command("reduce", "model.onnx", *options, f"--ort={faulty}", "-o", "small.onnx", "--jobs=1")
    script = tmp_path / "small.py"
    lines = script.read_text("utf-8").splitlines()
    assert (len(lines) <= 120, max(map(len, lines)) <= 100) == (True, True)
    failing, passing = (run_alone(python_of(engine, each), script) for each in (faulty, fixed))
    assert (failing.returncode, said in failing.stderr) == (1, True), failing.stderr
    assert (passing.returncode, passing.stdout) == (0, "The bug does not show.\n"), passing.stderr


@THOROUGH
@pytest.mark.parametrize("bug", ["wrong numbers", "a warning"])
def test_pytest_and_triage_take_it(command, ask, engine, tmp_path, bug):
    save, options, faulty, fixed, said = BUGS[bug]
    save(tmp_path / "model.onnx")
    command("reduce", "model.onnx", *options, f"--ort={faulty}", "-o", "small.onnx")
    for stack, outcome in {stack_named(faulty): "1 failed", stack_named(fixed): "1 passed"}.items():
        python = engine.stacks.get(derive(stack, "pytest", [*stack.requires, "pytest"])).python
        done = run_alone(python, tmp_path / "small.py", "-m", "pytest", "-p", "no:cacheprovider")
        assert (outcome in done.stdout, said in done.stdout) == (True, "failed" in outcome)
    answer = ask("small.py", f"--ort={faulty},1.11.1,{fixed}", f"--reported={faulty}")
    assert answer.verdicts == {faulty: "reproduced", "1.11.1": "reproduced", fixed: "clean"}


@THOROUGH
@pytest.mark.parametrize("collapse", ["a mask", "a column"])
def test_a_collapse_passes_where_nothing_is_rounded(command, engine, tmp_path, collapse):
    if collapse == "a mask":
        arguments = save_attention(tmp_path / "model.onnx")
    else:
        of_case("detector_scores_zero", "boxes_in_pixels")(tmp_path / "model.onnx")
        arguments = ["model.onnx", "--static", *UINT8, f"--ort={FIXED}"]
    command("reduce", *arguments, "-o", "small.onnx")
    script, python = (
        tmp_path / "small.py",
        python_of(engine, BROKEN if collapse == "a mask" else FIXED),
    )
    assert "AssertionError: a collapse at" in run_alone(python, script).stderr
    text = script.read_text("utf-8")
    script.write_text(text.replace("**optional,", 'op_types_to_quantize=["Gemm"], **optional,'))
    assert run_alone(python, script).returncode == 0


def writer_for(engine, path, samples, recipe, symptom, seen=None):
    reproducer = reproducer_of(onnx.load(path), path.parent, samples, recipe)
    return ScriptWriter(engine, stack_named(LATEST), reproducer, symptom, seen or Observation())


def test_no_script_is_given_that_would_pass(engine, tmp_path):
    save_graph(path := tmp_path / "m.onnx", WIDE.replace("512", "2"), w=np.ones((2, 16), "f"))
    samples, recipe = [{"x": normal(1, 2)}], Recipe("dynamic", tolerance=0.5)
    for symptom in (Fingerprint("wrong numbers"), Fingerprint("exception", "KeyError", "x")):
        seen = Observation(Failure("KeyError", "x"))
        assert writer_for(engine, path, samples, recipe, symptom, seen).confirmed(None) is None


@THOROUGH
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"op_types_to_quantize": ["Conv"]}, "AssertionError: nothing is quantized"),
        ({"novel": 1}, "unexpected keyword argument 'novel'"),
        ({"extra_options": {"Novel": 1}}, "AssertionError: Novel is ignored"),
    ],
)
def test_what_only_a_gate_finds_has_a_script_too(engine, tmp_path, options, said):
    save_graph(path := tmp_path / "small.onnx", WIDE.replace("512", "2"), w=np.ones((2, 16), "f"))
    writer = writer_for(engine, path, [{"x": normal(1, 2)}], Recipe("dynamic", options), None)
    seen = Observer(engine, writer.stack, None).candidate(writer.best)
    script = replace(writer, fingerprint=trouble_of(seen), seen=seen).confirmed(None)
    path.with_suffix(".py").write_text(script.text(), "utf-8")
    assert said in run_alone(python_of(engine, LATEST), path.with_suffix(".py")).stderr


@THOROUGH
def test_weights_that_must_stay_are_read_from_beside_it(engine, tmp_path):
    save_graph(path := tmp_path / "small.onnx", WIDE, w=normal(512, 16, seed=7))
    np.savez(path.with_suffix(".npz"), **{"0/x": (x := normal(1, 512, seed=8))})
    recipe, symptom = Recipe("dynamic", tolerance=1e-6), Fingerprint("wrong numbers", text="far")
    writer, script = writer_for(engine, path, [{"x": x}], recipe, symptom), path.with_suffix(".py")
    script.write_text(writer.confirmed(lambda other: False).text(path), "utf-8")
    assert "small.onnx" in script.read_text("utf-8")
    assert "AssertionError: far" in run_script(engine, script, LATEST).stderr
    script.write_text(writer.confirmed(lambda other: True).text(path), "utf-8")
    assert "AssertionError: far" in run_alone(python_of(engine, LATEST), script).stderr


@THOROUGH
def test_a_hang_is_stopped_and_fails(engine, tmp_path):
    graph = """(float[1,2] x) => (float[1,2] y) {
        y = Loop<body = body (int64 n, bool on, float[1,2] a) => (bool more, float[1,2] b) {
            more = Identity(on)
            b = MatMul(a, w)
        }>(rounds, yes, x)
    }"""
    weights = {"w": np.eye(2, dtype="f"), "rounds": np.int64(10**15), "yes": np.array(True)}
    save_graph(path := tmp_path / "small.onnx", graph, weights)
    recipe, samples = Recipe("dynamic", seconds=2), [{"x": normal(1, 2)}]
    script = writer_for(engine, path, samples, recipe, Fingerprint("hang")).confirmed(None)
    path.with_suffix(".py").write_text(script.text(), "utf-8")
    done = run_alone(python_of(engine, LATEST), path.with_suffix(".py"))
    assert (done.returncode, "TimeoutExpired" in done.stderr) == (1, True)
