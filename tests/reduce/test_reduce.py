"""`quantrepro reduce` and `quantrepro new`, on real bugs of real releases."""

import json
import platform
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

from quantrepro import QDQ_UINT8, normal, save_graph
from quantrepro.cases.module import SHIPPED, load_case
from quantrepro.reduce import first_runs
from quantrepro.reduce.target import FEWEST_NUMBERS
from quantrepro.trials.models import Models
from tests.support.buggy_models import (
    STATIC,
    UINT8,
    operators,
    run_script,
    save_annotated_gemm,
    save_attention,
    save_dag,
    save_split_shape,
)
from tests.support.small_cases import BROKEN, FIXED, LATEST

PINNED = {**QDQ_UINT8, "optimize_model": False}
traps = pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs divide by zero")


@pytest.fixture
def reduce(command):
    def run(*arguments, output="small.onnx", status=0):
        own = [] if "--anonymize" in arguments else ["--no-anonymize"]  # the tests go by its names
        return command("reduce", *arguments, *own, "-o", output, status=status)

    return run


@pytest.fixture
def new(command, tmp_path):
    """Make small.onnx a case, and return the module's source and its verdicts."""

    def run(*arguments, ort=BROKEN):
        command("new", "mine", "--from=small.onnx", f"--ort={ort}", *arguments)
        module = load_case(tmp_path / "cases/mine.py")
        entries = module.history.scenarios["minimal"]
        return module.source.decode(), {on: entry.verdict for on, entry in entries.items()}

    return run


@pytest.fixture
def dag(tmp_path):
    return save_dag(tmp_path / "dag.onnx")


@pytest.fixture
def small(tmp_path):
    return tmp_path / "small.onnx"


def record(small):
    return json.loads(small.with_suffix(".json").read_text())


def test_the_face_detector_shrinks_to_two_nodes(reduce, engine, small):
    module = load_case(SHIPPED / "resnet50_dag.py")
    model = Models(engine).get(module, module.case.models["face_detector"]) / "model.onnx"
    printed = reduce(model, *STATIC, "--option=optimize_model=False")
    assert operators(small) == ["Concat", "Relu"]
    assert "Keeping the exception: AssertionError: Graph is not a DAG" in printed


def test_an_exception_leaves_a_model_its_data_its_text_and_a_script(reduce, engine, dag, small):
    before = dag.read_bytes()
    reduce(dag, *STATIC, *UINT8, "--option=per_channel=False", "--jobs=1")
    model = onnx.load(small)
    onnx.checker.check_model(model, full_check=True)
    assert operators(small) == ["Concat", "Relu"]
    assert (model.ir_version, model.opset_import[0].version) == (6, 11)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert record(small)["options"] == PINNED
    assert list(np.load(small.with_suffix(".npz"))) == ["0/a", "0/b"]
    assert "positive = Relu (joined)" in small.with_suffix(".txt").read_text()
    assert dag.read_bytes() == before
    assert "Graph is not a DAG" in run_script(engine, small.with_suffix(".py")).stderr
    assert run_script(engine, small.with_suffix(".py"), FIXED).returncode == 0

    first = record(small)
    reduce(dag, *STATIC, *UINT8, "--option=per_channel=False", "--jobs=3")
    assert record(small) == first  # which holds the digest of each file


def test_a_warning_is_kept_in_a_model_that_is_still_quantized(reduce, new, engine, tmp_path, small):
    graph = """(float[N,M,4] x) => (float[N,M,4] y) {
        bent = Tanh(x)
        shape = Shape(bent)
        same = Reshape(bent, shape)
        product = MatMul(same, w)
        y = Neg(product)
    }"""
    save_graph(tmp_path / "rank.onnx", graph, w=normal(4, 4))
    reduce("rank.onnx", *STATIC, "--match=ReduceMin")
    assert operators(small) == ["Reshape", "MatMul"]
    ran = run_script(engine, small.with_suffix(".py"))
    assert (ran.returncode, "Expected shape from model of {}" in ran.stderr) == (1, True)
    source, verdicts = new(ort=f"{BROKEN},{FIXED}")
    assert 'SYMPTOM = Warns("Expected shape from model of {}' in source
    assert verdicts == {BROKEN: "reproduced", FIXED: "clean"}


@traps
def test_a_crash_is_kept_in_a_model_whose_float_version_runs(reduce, new, engine, tmp_path, small):
    """Quantization rounds a divisor to zero."""
    graph = """(float[4,1] x) => (int32[4,1] y) {
        copy = Abs(x)
        product = MatMul(copy, w)
        divisor = Cast<to=6>(product)
        quotient = Div(numerator, divisor)
        y = Neg(quotient)
    }"""
    save_graph(tmp_path / "div.onnx", graph, w=np.ones((1, 1), "f"), numerator=np.int32(7))
    np.save(tmp_path / "x.npy", np.array([[1.5], [9000], [8000], [7000]], "f"))
    printed = reduce("div.onnx", "--dynamic", f"--ort={BROKEN}", "--data=x.npy")
    assert "Keeping the crash: killed by SIGFPE" in printed
    assert operators(small) == ["MatMul", "Cast", "Div"]
    assert np.load(small.with_suffix(".npz"))["0/copy"].tolist() == [[1.5], [9000]]
    assert run_script(engine, small.with_suffix(".py")).returncode == -signal.SIGFPE
    assert 'SYMPTOM = Crashes("SIGFPE")' in new()[0]


def test_wrong_numbers_keep_the_mask(reduce, new, engine, tmp_path, small):
    reduce(*save_attention(tmp_path / "attention.onnx"))
    assert operators(small) == ["Add", "Softmax"]
    assert np.load(small.with_suffix(".npz"))["0/mask"].min() == -10000
    assert "a collapse at Softmax" in run_script(engine, small.with_suffix(".py")).stderr
    assert "SYMPTOM = WrongNumbers(" in new()[0]


def test_samples_stay_where_the_bug_needs_several(reduce, tmp_path, small):
    """Entropy calibration cannot stack batches of two lengths."""
    graph = "(float[N,4] x) => (float[N,4] y) { t = Tanh(x) p = MatMul(t, w) y = Neg(p) }"
    save_graph(tmp_path / "entropy.onnx", graph, w=normal(4, 4))
    np.savez(tmp_path / "x.npz", **{f"{n}/x": normal(rows, 4) for n, rows in enumerate([5, 5, 9])})
    options = ["--option=calibrate_method=Entropy", "--option=per_channel=False"]
    reduce("entropy.onnx", *STATIC, *options, "--data=x.npz")
    assert len({len(value) for value in np.load(small.with_suffix(".npz")).values()}) == 2
    assert record(small)["options"] == {**PINNED, "calibrate_method": "Entropy"}


def test_a_value_info_stays_where_it_is_the_cause(reduce, new, tmp_path, small):
    reduce(save_annotated_gemm(tmp_path / "gemm.onnx"), "--dynamic", f"--ort={BROKEN}")
    assert operators(small) == ["Gemm"]
    assert [info.name for info in onnx.load(small).graph.value_info] == ["w"]
    assert "save_graph(path, graph, WEIGHTS)" in new()[0]


def test_a_bug_comes_out_of_its_subgraph_and_its_external_data(reduce, tmp_path, small):
    graph = """(float[1,3,4,4] x, bool flag) => (float[1,3,4,4] y) {
        bent = Conv(x, outer)
        y = If<
            then_branch = yes () => (float[1,3,4,4] a) { a = Neg(bent) },
            else_branch = no () => (float[1,3,4,4] b) { c = Conv(bent, w) b = Tanh(c) }
        >(flag)
    }"""
    path = tmp_path / "in" / "branch.onnx"
    path.parent.mkdir()
    save_graph(path, graph, w=normal(3, 3, 1, 1), outer=normal(3, 3, 1, 1))
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0, location="w.bin")
    options = ["--option=EnableSubgraph=True", "--option=nodes_to_exclude=Conv_bent"]
    printed = reduce(path, "--dynamic", f"--ort={BROKEN}", *options)
    assert "ConvInteger" in printed
    assert operators(small) == ["Conv"]
    assert sorted(record(small)["files"]) == ["small.npz", "small.onnx", "small.py", "small.txt"]


def test_a_quantized_model_is_reduced_against_the_optimizer(reduce, new, engine, tmp_path, small):
    graph = """(int8[4,8] q) => (float[32] y) {
        real = DequantizeLinear(q, scale)
        flat = Reshape(real, shape)
        y = Neg(flat)
    }"""
    weights = {"scale": np.float32(0.5), "shape": np.array([32])}
    save_graph(tmp_path / "signed.onnx", graph, weights, opset=13)
    printed = reduce("signed.onnx", f"--ort={BROKEN}", "--anonymize")
    assert operators(small) == ["DequantizeLinear", "Reshape"]
    assert np.load(small.with_suffix(".npz"))["0/x1"].size == FEWEST_NUMBERS
    assert "Anonymized, but had to keep the values of 'w2'." in printed  # the shape
    assert (
        "the optimizer is at fault in Reshape"
        in run_script(engine, small.with_suffix(".py")).stderr
    )
    assert "trial.run_reference(SAMPLES, optimize=False)" in new()[0]


def test_anonymize_leaves_no_name_in_any_file(reduce, dag, small):
    model = onnx.load(dag)
    model.producer_name = model.doc_string = model.graph.name = "secret"
    for node in model.graph.node:
        node.name, node.doc_string = f"secret_{node.name}", "secret"
    onnx.helper.set_model_props(model, {"secret": "secret"})
    onnx.save(model, dag)
    option = "--option=nodes_to_exclude=secret_Neg_y"
    printed = reduce(dag, *STATIC, option, "--anonymize", "--timeout=1e-9")
    assert "Out of time" in printed
    assert "Anonymized.\n" in printed
    assert len(operators(small)) == 8
    assert not [file for file in small.parent.glob("small.*") if b"secret" in file.read_bytes()]
    weights = [{w.raw_data for w in m.graph.initializer} for m in (model, onnx.load(small))]
    assert weights[0].isdisjoint(weights[1])


def test_ctrl_c_leaves_the_best_model_so_far(engine, dag, small):
    command = [sys.executable, "-m", "quantrepro", "reduce", dag, *STATIC, "-o", small]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        next(
            line for line in run.stderr if line.startswith("Best so far") and "8 nodes" not in line
        )
        run.send_signal(signal.SIGINT)
        out, err = run.communicate(timeout=60)
    assert (run.returncode, "Traceback" in err) == (130, False)
    assert "Interrupted: this is the best model so far." in out
    assert len(operators(small)) < 8
    assert "Graph is not a DAG" in run_script(engine, small.with_suffix(".py")).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--static", *UINT8, f"--ort={FIXED}"], f"on {FIXED} does not fail"),
        ([*STATIC, "--match=nowhere"], "fits --match. It shows: AssertionError: Graph is not a"),
        ([*STATIC, "--match=("], "is not a regular expression"),
        ([*STATIC, "--option=op_types_to_quantize=Gemm"], "Nothing is quantized in dag.onnx"),
        ([*STATIC, "--option=NoSuchKey=1"], "is unsupported on"),
        (["--static", "--ort=1.11.7"], "Unknown release"),
    ],
)
def test_what_cannot_be_reduced_is_said_at_the_start(reduce, dag, small, arguments, message):
    assert message in reduce("dag.onnx", *arguments, status=2)
    assert not small.exists()


@traps
def test_a_model_that_fails_only_sometimes_is_said_to(reduce, monkeypatch, tmp_path, small):
    """The quantized divisor is zero, plus a coin's toss."""
    graph = """(float[2,1] x) => (int32[2,1] y) {
        product = MatMul(x, w)
        noise = RandomUniform<shape=[1], high=1000.0>()
        digits = Floor(noise)
        coin = Mod<fmod=1>(digits, two)
        tossed = Add(product, coin)
        divisor = Cast<to=6>(tossed)
        y = Div(numerator, divisor)
    }"""
    weights = {"w": np.ones((1, 1), "f"), "two": np.float32(2), "numerator": np.int32(7)}
    save_graph(tmp_path / "coin.onnx", graph, weights)
    np.save(tmp_path / "x.npy", np.array([[1.5], [9000]], "f"))
    monkeypatch.setattr(first_runs, "runs_for", lambda model: 16)  # all alike once in 30,000
    printed = reduce("coin.onnx", "--dynamic", f"--ort={BROKEN}", "--data=x.npy", status=3)
    assert "fails only sometimes" in printed
    assert not small.exists()


def test_a_float_model_that_fails_is_no_quantization_bug(reduce, tmp_path):
    graph = "(float[N] x) => (float[7] y) { y = Reshape(x, shape) }"
    save_graph(tmp_path / "bad.onnx", graph, shape=np.array([7]))
    assert "even before quantization" in reduce("bad.onnx", *STATIC, status=2)


def test_no_file_of_the_users_is_overwritten(reduce, dag, small):
    assert "is an input" in reduce(dag, *STATIC, output="dag.onnx", status=2)
    assert "ends in .onnx" in reduce(dag, *STATIC, output="small.py", status=2)
    reduce(dag, *STATIC, "--timeout=1e-9")
    assert "is an input" in reduce(dag, *STATIC, "--data=small.npz", status=2)
    small.with_suffix(".py").write_text("edited")
    assert "small.py exists, and would be lost" in reduce(dag, *STATIC, status=2)
    assert small.with_suffix(".py").read_text() == "edited"


def test_a_case_gets_something_to_quantize_where_the_bug_is_fixed(reduce, new, tmp_path, small):
    save_split_shape(tmp_path / "split.onnx")
    reduce("split.onnx", "--static", "--ort=1.7.0")
    assert operators(small) == ["Split"]
    source, verdicts = new(ort=FIXED)
    assert verdicts == {"1.7.0": "reproduced", FIXED: "clean"}
    assert "ballast_y = MatMul" in source
    assert max(map(len, source.splitlines())) <= 100


@pytest.mark.parametrize("options", [["--option=quant_format=QDQ"], []], ids=["given", "default"])
def test_a_case_pins_the_options_that_were_in_effect(reduce, new, dag, options):
    """QDQ is the default only from 1.11.0, and the bug needs it.

    Before then, it also needs the Relu's result not to be an output, as it is after reduction.
    """
    reduce(dag, *STATIC, *options)
    source, verdicts = new(ort=f"1.8.0,1.10.0,{LATEST}")
    assert ('quant_format="QDQ"' in source, "Identity (positive)" in source) == (True, True)
    assert verdicts == {
        **dict.fromkeys(["1.8.0", "1.10.0", BROKEN], "reproduced"),
        LATEST: "clean",
    }


def test_a_default_that_the_bug_needs_is_pinned_for_older_releases(reduce, new, tmp_path):
    """Weights are int8 by default only from 1.11.0, and ConvInteger has no kernel for them."""
    graph = "(float[1,1,4,4] x) => (float[1,2,4,4] y) { y = Conv(x, w) }"
    save_graph(tmp_path / "conv.onnx", graph, w=normal(2, 1, 1, 1))
    reduce("conv.onnx", "--dynamic", f"--ort={FIXED}")
    source, verdicts = new(ort="1.10.0")
    assert ('weight_type="QInt8"' in source, verdicts["1.10.0"]) == (True, "reproduced")


def test_functions_and_sequences_do_not_stand_in_the_way(reduce, tmp_path, small):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 15, "secret" : 1]>
        main (float[N,3,4,4] x, float[3,3,1,1] w) => (float[N,3,4,4] y) {
            both = SequenceConstruct(x, x)
            joined = ConcatFromSequence<axis=0>(both)
            bent = secret.Block(joined)
            y = Conv(bent, w)
        }
        <domain: "secret", opset_import: ["" : 15]> Block (a) => (b) { b = Tanh(a) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(3, 3, 1, 1), "w"))
    model.graph.input.pop()
    onnx.save(model, tmp_path / "function.onnx")
    reduce("function.onnx", "--dynamic", f"--ort={FIXED}")
    assert operators(small) == ["Conv"]
    assert b"secret" not in small.read_bytes()


def test_a_model_that_text_cannot_hold_goes_beside_its_case(reduce, new, dag, small):
    onnx.save(onnx.load(dag), dag, save_as_external_data=True, size_threshold=0, location="w.bin")
    reduce(dag, *STATIC, "--timeout=1e-9")
    source, verdicts = new(ort=f"{BROKEN},{FIXED}")
    assert verdicts == {BROKEN: "reproduced", FIXED: "clean"}
    assert "shutil.copyfile(" in source
    beside = sorted(path.suffix for path in (small.parent / "cases").glob("mine-*"))
    assert beside == [".data", ".npz", ".onnx"]


def test_a_users_text_stays_text_in_the_script_and_the_case(reduce, new, engine, tmp_path):
    odd = 'a"""\n{b}\\, é\''
    model = onnx.load(save_annotated_gemm(tmp_path / "gemm.onnx"))
    model.graph.input[0].name = model.graph.node[0].input[0] = odd
    onnx.save(model, tmp_path / "gemm.onnx")
    reduce("gemm.onnx", "--dynamic", f"--ort={BROKEN}", "--timeout=1e-9", output="it's {x}.onnx")
    assert "Inferred shape" in run_script(engine, tmp_path / "it's {x}.py").stderr
    for file in tmp_path.glob("it's {x}.*"):
        file.rename(tmp_path / f"small{file.suffix}")
    assert new(f"--url={odd}")[1] == {BROKEN: "reproduced"}
    assert load_case(tmp_path / "cases/mine.py").case.url == odd


def test_new_writes_nothing_unless_it_can_make_a_case_that_reproduces(command, reduce, dag, small):
    def refusal(name="mine"):
        return command("new", name, "--from=small.onnx", f"--ort={BROKEN}", status=2)

    assert "cannot be read" in refusal()
    reduce(dag, *STATIC, "--timeout=1e-9")
    assert "cannot name a case" in refusal("../mine")
    saved = small.with_suffix(".json")
    saved.write_text(saved.read_text().replace(BROKEN, FIXED), encoding="utf-8-sig")
    assert f"is `clean` on {FIXED}, so nothing was written" in refusal()
    intact = saved.read_bytes()
    saved.write_text('{"format": 2}')
    assert "is not a record of `quantrepro reduce`" in refusal()
    saved.unlink()
    assert "There is no small.json" in refusal()
    saved.write_bytes(intact)
    folder = small.parent / "cases"
    assert not folder.exists()
    folder.mkdir()
    (folder / "mine.py").write_text("# mine")
    assert "mine.py exists, and would be lost" in refusal()
