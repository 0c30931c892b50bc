"""The 4-bit and float16 transforms, and every transform's source, on real releases."""

import inspect
import json
from textwrap import indent

import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.core.errors import BadInput
from quantrepro.engine.job import Job
from quantrepro.guest.call_source import keywords
from quantrepro.guest.files import MODEL_FILE
from quantrepro.guest.jobs import run_scenario
from quantrepro.guest.transforms import TRANSFORMS
from quantrepro.inputs.arguments import parse_options
from quantrepro.stacks.declared import stack_named
from tests.support.buggy_models import operators, run_script
from tests.support.small_cases import BROKEN, LATEST, write_case
from tests.support.small_scripts import triage, verdicts

FIRST_NBITS = "1.16.3"
"""Its quantizer has the older name, and requires `block_size` and `is_symmetric`."""
NEEDS_TORCH = "1.14.1"
"""Its `onnxruntime.transformers` imports torch."""
NO_FLOAT16 = "1.5.1"

MLP = "(float[N,8] x) => (float[N,4] y) { a = MatMul(x, w) b = Relu(a) y = MatMul(b, v) }"
GEMMS = "(float[N,8] x) => (float[N,4] y) { a = Gemm(x, w) b = Relu(a) y = Gemm(b, v) }"


def save_mlp(path, graph=MLP, opset=13, external=False, dtype="float32"):
    path.parent.mkdir(exist_ok=True)
    weights = {"w": normal(8, 256).astype(dtype), "v": normal(256, 4, seed=1).astype(dtype)}
    save_graph(
        path,
        graph.replace("float", "float16") if dtype == "float16" else graph,
        weights,
        opset=opset,
    )
    if external:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.data")
    return path


@pytest.fixture
def observe(engine, tmp_path):
    """Run some lines as a scenario on a real release. Keywords describe the model."""

    def run(release, body, **model):
        save_mlp(tmp_path / "model" / MODEL_FILE, **model)
        head = "import onnx\n@case.scenario(matmul, symptom=BOOM)\ndef it(trial):\n"
        module = write_case(tmp_path, head + indent(inspect.cleandoc(body), "    "))
        arguments = {"module": str(module), "scenario": "it", "control": False}
        job = Job(run_scenario, arguments, files=tmp_path / "model")
        return engine.observe(stack_named(release), job)

    return run


@pytest.mark.parametrize(
    ("flag", "lacking", "having", "least", "most"),
    [
        ("--nbits", BROKEN, [FIRST_NBITS, LATEST], 0.02, 0.3),
        ("--float16", NO_FLOAT16, [BROKEN, NEEDS_TORCH, LATEST], 1e-5, 0.01),
    ],
)
def test_triage_has_a_flag_for_each(quantrepro, tmp_path, flag, lacking, having, least, most):
    model = save_mlp(tmp_path / "m.onnx", opset=11, external=True)
    options = ["--ort", ",".join([lacking, *having]), "--tolerance=0.5", "--jobs=1"]
    ran, _, lines = triage(quantrepro, model, flag, *options)
    assert verdicts(lines) == {lacking: "unsupported", **dict.fromkeys(having, "clean")}, ran.err
    assert all(least < lines[release]["measured"]["relative error"] < most for release in having)


@pytest.mark.parametrize(
    ("release", "call"),
    [
        (FIRST_NBITS, "quantize_nbits(bits=4, quant_format='QOperator', accuracy_level=None)"),
        (FIRST_NBITS, "quantize_nbits(op_types_to_quantize=('MatMul',), block_size=16)"),
        (LATEST, "quantize_nbits(quant_format='QDQ', quant_axes=[['MatMul', 0]])"),
        (LATEST, "quantize_nbits(bits=8, is_symmetric=True, use_external_data_format=True)"),
        (BROKEN, "convert_float16(keep_io_types=False)"),
        (LATEST, "convert_float16(keep_io_types=False)"),
        (LATEST, "convert_float16(keep_io_types=['y'], use_external_data_format=True)"),
    ],
)
def test_the_case_api_gives_a_model_that_counts_as_quantized(observe, release, call):
    seen = observe(release, f"trial.assert_close(trial.{call}, X, tolerance=0.3)")
    assert (seen.trouble, seen.compared) == (None, True)
    assert "[INFO]" not in seen.stderr


@pytest.mark.parametrize(
    ("release", "call", "lack"),
    [
        (BROKEN, "quantize_nbits()", "has no MatMulNBitsQuantizer or MatMul4BitsQuantizer"),
        (FIRST_NBITS, "quantize_nbits(bits=8)", "MatMul4BitsQuantizer has no bits"),
        (FIRST_NBITS, "quantize_nbits(quant_format='QDQ')", "has no quant_format"),
        (LATEST, "quantize_nbits(activation_type='QUInt8')", "has no activation_type"),
        (BROKEN, "convert_float16(force_fp16_inputs={'Resize': [2]})", "has no force_fp16_inputs"),
    ],
)
def test_what_a_release_lacks_is_unsupported(observe, release, call, lack):
    seen = observe(release, f"trial.{call}")
    assert lack in (seen.unsupported or ""), seen.trouble


def test_a_model_that_came_in_float16_is_a_float_model(observe, command, tmp_path):
    half = "X.astype('float16')"
    alone = observe(LATEST, f"trial.assert_close(trial.model, {half})", dtype="float16")
    assert (alone.trouble, alone.compared) == (None, False)
    again = observe(LATEST, "trial.convert_float16()", dtype="float16")
    assert again.failure.type == "NothingQuantized"
    body = f"trial.quantize_static([{half}], **QDQ_UINT8)"
    assert observe(LATEST, body, dtype="float16", opset=19).trouble is None
    assert "cannot tell without" in " ".join(
        command("triage", f"model/{MODEL_FILE}", "--ort=latest").split()
    )


@pytest.mark.parametrize(
    ("mode", "tolerance", "method"),
    [("nbits", 1e-3, "quantize_nbits"), ("float16", 1e-6, "convert_float16")],
)
def test_reduce_and_new_go_through_each(command, engine, tmp_path, mode, tolerance, method):
    options = [f"--{mode}", f"--tolerance={tolerance}", f"--ort={LATEST}", "--jobs=1"]
    graph = "(float[1,4] x) => (float[1,1] y) { a = MatMul(x, w) y = Neg(a) }"
    save_graph(tmp_path / "m.onnx", graph, w=normal(4, 1))
    command("reduce", "m.onnx", *options, "-o", "small.onnx")
    assert len(operators(tmp_path / "small.onnx")) == 1
    for release in (FIRST_NBITS if mode == "nbits" else NEEDS_TORCH, LATEST):
        assert "AssertionError" in run_script(engine, tmp_path / "small.py", release).stderr
    command("new", "mine", "--from=small.onnx", f"--ort={LATEST}")
    case = (tmp_path / "cases/mine.py").read_text("utf-8")
    assert f"trial.{method}(" in case
    assert all(f"{key}=" in case for key in TRANSFORMS[mode].pinned)


def test_four_bit_weights_that_fail_get_the_remedy_that_keeps_them(quantrepro, tmp_path):
    options = ["--dynamic", "--option=weight_type=QInt4", "--tolerance=0.5", "--jobs=1"]
    model = save_mlp(tmp_path / "m.onnx", opset=21)
    _, said, lines = triage(quantrepro, model, *options, "--ort", LATEST)
    assert lines[LATEST]["verdict"] == "reproduced"
    assert "MatMulNBitsQuantizer(..., block_size=32, is_symmetric=True) instead" in said
    for weight_type, offered in [("QUInt4", True), ("QUInt8", False)]:
        others = TRANSFORMS["static"].alternatives({"weight_type": weight_type})
        assert ("nbits" in [name for name, _, _ in others]) == offered


def test_blocking_operators_in_float16_keeps_those_that_ort_blocks():
    remedies = list(TRANSFORMS["float16"].remedies({}, frozenset({"Exp", "Div", "Max", "Add"})))
    assert {"op_block_list": ["Max", "Div", "Exp"]} in remedies
    assert {"op_block_list": ["Max", "Exp"]} in remedies


OVERRIDES = {"TensorQuantOverrides": {"a": [{"quant_type": "QUInt16"}]}}
UINT8 = {"activation_type": "QUInt8", "weight_type": "QUInt8"}


@pytest.mark.parametrize(
    ("release", "mode", "options"),
    [
        (BROKEN, "static", {**UINT8, "quant_format": "QDQ", "calibrate_method": "MinMax"}),
        (LATEST, "static", {"extra_options": {**OVERRIDES, "UseQDQContribOps": True}}),
        (LATEST, "dynamic", {"weight_type": "QUInt8", "nodes_to_exclude": ["MatMul_a", 'a"\n']}),
        (FIRST_NBITS, "nbits", {"bits": 4, "quant_format": "QOperator"}),
        (LATEST, "nbits", {"block_size": 16, "quant_format": "QDQ"}),
        (LATEST, "nbits", {"use_external_data_format": True}),
        (BROKEN, "float16", {"node_block_list": ["Relu_b"], "force_fp16_inputs": None}),
        (LATEST, "float16", {"keep_io_types": False, "use_external_data_format": True}),
    ],
)
def test_the_source_writes_the_model_that_the_transform_does(observe, release, mode, options):
    text = TRANSFORMS[mode].python(options, source="given.onnx")
    body = f"""
        from quantrepro.guest.drift import calibration_reader

        onnx.save(onnx.load(str(trial.model)), "given.onnx")
        exec({text!r}, {{"reader": calibration_reader([{{"x": X}}])}})
        applied = trial.transform({mode!r}, [X], **{options!r})
        assert onnx.load("quantized.onnx") == onnx.load(str(applied))
    """
    assert observe(release, body).trouble is None


def test_the_source_reads_as_people_write_it():
    assert TRANSFORMS["dynamic"].python({"weight_type": "QUInt8"}) == (
        "from onnxruntime.quantization import QuantType, quantize_dynamic\n\n"
        'quantize_dynamic("model.onnx", "quantized.onnx", weight_type=QuantType.QUInt8)\n'
    )


@pytest.mark.parametrize(
    ("mode", "graph", "node"),
    [
        *((mode, MLP, "MatMul_a") for mode in ("static", "dynamic", "nbits", "float16")),
        *((mode, GEMMS, "Gemm_a") for mode in ("static", "dynamic")),
    ],
)
def test_a_node_that_is_left_out_keeps_its_float_weight(observe, mode, graph, node):
    transform = TRANSFORMS[mode]
    change = transform.leaving_out({transform.exclusion: ["other"]}, [node, "other"], ["Gemm_a"])
    assert change[transform.exclusion][:2] == ["other", node]
    body = f"""
        import json

        weights = trial.weights(trial.transform({mode!r}, [X], **{change!r}))
        print(json.dumps([n for n in "wv" if n in weights and weights[n].dtype == "float32"]))
    """
    assert json.loads(observe(LATEST, body, graph=graph).stdout) == ["w"]


AXES = [["MatMul", 0], ["Gather", 1]]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("is_symmetric=true", True),
        ("block_size=32", 32),
        ("accuracy_level=None", None),
        ("op_types_to_quantize=('MatMul',)", ["MatMul"]),
        ("op_types_to_quantize=(MatMul, Gather)", ["MatMul", "Gather"]),
        ("nodes_to_include=/a/MatMul,f(x)", ["/a/MatMul", "f(x)"]),
        ("quant_axes=(('MatMul', 0), ('Gather', 1))", AXES),
        ("quant_axes=((MatMul,0),(Gather,1))", AXES),
        ("quant_axes=MatMul:0,Gather:1", AXES),
        ("keep_io_types=no", False),
        ("keep_io_types=[x, y]", ["x", "y"]),
        ("op_block_list=Pow", ["Pow"]),
        ("op_block_list=[]", []),
        ("max_finite_val=1e4", 1e4),
    ],
)
def test_their_options_are_read_as_people_type_them(typed, value):
    options = parse_options([typed])
    assert options == {typed.partition("=")[0]: value}
    assert parse_options(keywords(options)) == options


@pytest.mark.parametrize(
    "typed",
    ["is_symmetric=Flase", "keep_io_types=Flase", "bits=4.5", "quant_axes=MatMul", "model=1"],
)
def test_a_mistyped_option_is_refused(typed):
    with pytest.raises(BadInput, match=typed.partition("=")[0]):
        parse_options([typed])
