"""What triage says of a release is about that release, and never about our own code."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.core.errors import NoAnswer
from quantrepro.stacks.declared import stack_named
from quantrepro.stacks.derived import derive
from tests.support.buggy_models import UINT8
from tests.support.small_cases import BROKEN, LATEST
from tests.support.small_scripts import triage, verdicts, write_script

MATMUL = "(float[N,8] x) => (float[N,4] y) { y = MatMul(x, w) }"
BOTH = f"--ort={BROKEN},{LATEST}"


def declaring(*requirements):
    return f"# /// script\n# dependencies = {list(requirements)}\n# ///\n"


@pytest.fixture
def matmul(tmp_path):
    save_graph(tmp_path / "m.onnx", MATMUL, opset=13, w=normal(8, 4))
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("option", "most"),
    [
        ("CalibStridedMinMax=2", 0.05),
        ('TensorQuantOverrides={"y": [{"quant_type": "QUInt16"}]}', 0.05),
        (
            "TensorQuantOverrides={'x': [{'quant_type': QuantType.QUInt16}], "
            "'y': [{'quant_type': 'uint16'}], 'w': [{'quant_type': 'QInt16'}]}",
            0.001,
        ),
        (
            'TensorQuantOverrides={"x": [{"quant_type": "QUInt8", '
            '"convert": {"quant_type": "QUInt16"}}]}',
            0.05,
        ),
    ],
)
def test_options_that_need_more_of_our_reader_or_enums_work(quantrepro, matmul, option, most):
    _, _, lines = triage(quantrepro, matmul, "--static", *UINT8, "--option", option, BOTH)
    assert verdicts(lines) == {BROKEN: "unsupported", LATEST: "clean"}, lines[LATEST]["detail"]
    assert lines[LATEST]["measured"]["relative error"] < most


def test_a_mistyped_type_in_an_override_is_bad_input(command, matmul):
    option = 'TensorQuantOverrides={"y": [{"quant_type": "QUInt17"}]}'
    assert "Nearest: " in command("triage", matmul, "--static", "--option", option, status=2)


def test_a_model_without_the_default_domain_runs(quantrepro, tmp_path):
    text = """<ir_version: 8, opset_import: ["ai.onnx.ml" : {}]>
        g (float[1,2] x) => (float[1,2] y) {{
            y = ai.onnx.ml.Scaler<offset: floats = [0], scale: floats = [2]>(x)
        }}"""
    onnx.save(onnx.parser.parse_model(text.format(1)), tmp_path / "ml.onnx")
    _, said, lines = triage(quantrepro, "ml.onnx", "--dynamic", "--ort", LATEST)
    assert "lacks opset" not in said
    assert (lines[LATEST]["verdict"] != "unsupported", "at 1 input shape" in said) == (True, True)
    onnx.save(onnx.parser.parse_model(text.format(4)), tmp_path / "ml.onnx")
    _, said, _ = triage(quantrepro, "ml.onnx", "--dynamic", "--ort", BROKEN)
    assert "lacks opset 4 of ai.onnx.ml" in said


def test_a_model_is_quantized_if_a_function_of_its_own_is(quantrepro, tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 15, "local" : 1]>
        g (float[2,4] x) => (float[2,4] y) { y = local.Round8(x) }
        <domain: "local", opset_import: ["" : 15]> Round8 (a) => (b) {
            scale = Constant<value = float {0.1}>()
            zero = Constant<value = uint8 {128}>()
            q = QuantizeLinear(a, scale, zero)
            b = DequantizeLinear(q, scale, zero)
        }""")
    onnx.save(model, tmp_path / "q.onnx")
    assert verdicts(triage(quantrepro, "q.onnx", "--ort", LATEST)[2]) == {LATEST: "clean"}


def test_a_sparse_initializer_that_is_listed_as_an_input_is_not_fed(quantrepro, tmp_path):
    graph = """(uint8[2,4] x, float[4] b) => (float[2,4] y) {
        real = DequantizeLinear(x, scale)
        y = Add(real, b)
    }"""
    save_graph(tmp_path / "m.onnx", graph, opset=13, scale=np.float32(0.5))
    model, tensor = onnx.load(tmp_path / "m.onnx"), onnx.numpy_helper.from_array
    bias = onnx.helper.make_sparse_tensor(
        tensor(np.float32([1e6]), "b"), tensor(np.int64([1])), [4]
    )
    model.graph.sparse_initializer.append(bias)
    onnx.save(model, tmp_path / "m.onnx")
    _, said, lines = triage(quantrepro, "m.onnx", "--ort", LATEST)
    assert (verdicts(lines), "4 batches (`x 2×4`)" in said) == ({LATEST: "clean"}, True)


def test_a_script_that_never_imports_ort_is_not_clean(quantrepro, tmp_path):
    script = write_script(tmp_path, "def main():\n    import onnxruntime")
    ran, said, lines = triage(quantrepro, script, "--ort", LATEST)
    assert (ran.status, verdicts(lines)) == (3, {LATEST: "unexplained"})
    assert "never imported onnxruntime" in said


def test_a_script_that_names_another_build_of_ort_runs_on_the_release(quantrepro, tmp_path):
    text = "import onnxruntime\nassert onnxruntime.__version__ == '1.20.1'"
    script = write_script(tmp_path, declaring("onnxruntime-training-cpu") + text)
    _, said, lines = triage(quantrepro, script, "--ort", "1.20.1")
    assert verdicts(lines) == {"1.20.1": "clean"}
    assert "asks for `onnxruntime-training-cpu`" in said


def test_a_stack_in_which_another_build_overwrites_ort_is_refused(engine):
    base = stack_named("1.20.1")  # as when some other package asks for that build
    with pytest.raises(NoAnswer, match="overwrite each other"):
        engine.stacks.get(derive(base, "training", [*base.requires, "onnxruntime-training-cpu"]))


def test_a_script_that_imports_some_other_ort_gets_no_verdict(quantrepro, tmp_path):
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime/__init__.py").write_text(f"__version__ = '{LATEST}'")
    ran, said, lines = triage(
        quantrepro, write_script(tmp_path, "import onnxruntime"), "--ort", LATEST
    )
    assert (ran.status, verdicts(lines)) == (3, {LATEST: "error"})
    assert f"in place of ORT {LATEST}" in said


@pytest.mark.parametrize("more", [[], ["--no-sandbox"]])
def test_a_script_that_starts_python_gets_the_stacks(quantrepro, matmul, more):
    text = """
        import subprocess, sys
        own = subprocess.check_output(["python3", "-c", "import sys; print(sys.prefix)"], text=True)
        assert own.strip() == sys.prefix
        subprocess.run(["check-model", "m.onnx"], check=True)  # which onnx installs
        command = "python -m onnxruntime.quantization.preprocess --input m.onnx --output p.onnx"
        subprocess.run(command, shell=True, check=True)
    """
    _, _, lines = triage(quantrepro, write_script(matmul.parent, text), "--ort", LATEST, *more)
    assert verdicts(lines) == {LATEST: "clean"}, lines[LATEST]["stderr"]


def test_markers_choose_among_a_scripts_dependencies(quantrepro, tmp_path):
    header = declaring(
        'idna==2.10; python_version < "3.9"',
        'idna==3.4; python_version >= "3.9"',
        'toolz; sys_platform == "nowhere"',
    )
    _, _, lines = triage(quantrepro, write_script(tmp_path, f"{header}import onnxruntime"), BOTH)
    found = {
        r: (line["packages"]["idna"], "toolz" in line["packages"]) for r, line in lines.items()
    }
    assert found == {BROKEN: ("2.10", False), LATEST: ("3.4", False)}


def test_match_can_name_a_failed_allocation(quantrepro, tmp_path):
    script = write_script(tmp_path, "import onnxruntime\nraise RuntimeError('std::bad_alloc')")
    for options, verdict in [([], "error"), (["--match=bad_alloc"], "reproduced")]:
        assert verdicts(triage(quantrepro, script, "--ort", LATEST, *options)[2]) == {
            LATEST: verdict
        }
