"""What changes between releases: their API, and the words and the place of one bug."""

import numpy as np
import pytest

from quantrepro import normal, save_graph
from quantrepro.judge.observation import Failure, Observation
from quantrepro.stacks.declared import stack_named
from quantrepro.triage.trial import TriageTrial
from tests.support.buggy_models import UINT8
from tests.support.places import SAMPLES
from tests.support.small_cases import BROKEN, FIXED, LATEST, write_case
from tests.support.small_models import save_mlp
from tests.support.small_scripts import opening_of, write_conv, write_dag_model, write_script


@pytest.fixture
def answer(ask, tmp_path):
    """Triage with remedies, and with no case to know the answer from."""
    (tmp_path / "own").mkdir()
    write_case(tmp_path / "own")

    def triage(path, *options, status=0):
        found = ask(path, *options, "--cases=own", "--markdown=a.md", status=status, remedies=True)
        return found, *opening_of(tmp_path / "a.md")

    return triage


@pytest.fixture
def script(tmp_path):
    folder = write_conv(tmp_path / "report").parent
    return lambda text, name="script.py": write_script(folder, text, name)


def test_a_removed_argument_is_the_answer(answer, script):
    path = script("""
        from onnxruntime.quantization import quantize_dynamic
        quantize_dynamic("conv.onnx", "q.onnx",
                         optimize_model=True)
    """)
    found, words, code = answer(path, "--reported=1.16.1", f"--ort={FIXED}")
    assert found.verdicts == {"1.16.1": "reproduced", FIXED: "clean"}
    assert "1.16.0 removed the argument `optimize_model`" in words
    assert "Leave `optimize_model` out (the script then passes on 1.16.1)" in words
    assert ('"q.onnx"' in code, "optimize_model" in code) == (True, False)


def test_a_moved_module_is_followed(answer, script, tmp_path):
    save_mlp(tmp_path / "report/mlp.onnx")
    path = script("""
        import onnx
        from onnxruntime.quantization import matmul_4bits_quantizer as q4
        q4.MatMul4BitsQuantizer(onnx.load("mlp.onnx"), block_size=16, is_symmetric=True).process()
    """)
    found, words, code = answer(path, f"--ort={BROKEN},{LATEST}")
    assert found.verdicts == {LATEST: "reproduced", BROKEN: "unsupported"}
    assert "1.22.0 moved" in words
    assert f"the script then passes on {LATEST}" in words
    assert ("matmul_nbits_quantizer as q4" in code, "q4.MatMulNBitsQuantizer" in code) == (
        True,
        True,
    )


def test_an_argument_that_another_package_passes_is_not_the_scripts_fault(answer, script):
    path = script("""
        import onnx, toolz
        from onnxruntime.quantization.qdq_quantizer import QDQQuantizer
        toolz.apply(QDQQuantizer, static=True)
    """)
    found, words, _ = answer(path, "--with=toolz==1.0.0", "--ort=1.18.0")
    assert found.verdicts == {"1.18.0": "reproduced"}
    assert "1.18.0 removed the argument `static` of `QDQQuantizer`, which toolz 1.0.0" in words
    assert "check the script" not in found.said


def test_a_release_that_is_too_old_is_told_what_it_needs(answer, script):
    path = script("from onnxruntime.quantization.shape_inference import quant_pre_process")
    found, words, _ = answer(path, f"--ort={BROKEN}")
    assert (found.verdicts, f"it came in {FIXED}" in words) == ({BROKEN: "unsupported"}, True)


def test_an_argument_that_no_release_has_is_a_slip(answer, script):
    call = "quantize_dynamic('conv.onnx', 'q.onnx', per_chanel=True)"
    _, words, _ = answer(script(f"from onnxruntime.quantization import *\n{call}"), status=3)
    assert "the slip is in the script. Perhaps `per_channel` was meant." in words


def test_a_message_that_gained_a_hint_is_one_bug_and_its_advice_is_tried(answer):
    options = ["--dynamic", "--reported=1.20.1", f"--ort=1.16.3,1.17.0,{LATEST}"]
    found, words, code = answer(SAMPLES / "fused.onnx", *options)
    assert found.lines["1.17.0"]["detail"] != found.lines["1.20.1"]["detail"]
    assert {r: line["failure"] for r, line in found.lines.items()} == {
        "1.16.3": None,
        **dict.fromkeys(["1.17.0", "1.20.1", LATEST], "A"),
    }
    assert [r for r, line in found.lines.items() if line["blame"]] == ["1.17.0"]
    assert ("1.17.0 to" in words, "DefaultTensorType" in code) == (True, True)


def test_a_refusal_that_became_an_invalid_model_is_cured_by_a_newer_opset(answer):
    options = ["--static", "--option=per_channel=True", f"--ort=1.17.0,{LATEST}"]
    found, words, code = answer(SAMPLES / "opset11.onnx", *options)
    assert "Unrecognized attribute: axis" in words
    assert "1.17.0 stops with another error" in words
    assert "requires onnx opset version 13" in words
    assert "may lie with" not in found.said
    assert 'convert_version(onnx.load("model.onnx"), 13)' in code


def test_a_model_is_not_called_a_case_that_is_clean_on_its_release(ask):
    found = ask(SAMPLES / "topk_head.onnx", "--dynamic", "--pre-process")
    assert found["known"] == ["reducemax_no_len.NO_RANK"]


def failing(folder, message, called, defined, type="TypeError"):
    """A trial on a release whose quantizer has the functions in `defined`."""
    (file := folder / "onnxruntime/quantization/a.py").parent.mkdir(parents=True)
    file.write_text("".join(f"def {name}(): pass\n" for name in defined.split()))
    seen = Observation(Failure(type, message, tuple(called.split())))
    return TriageTrial(stack_named(LATEST), seen, column=LATEST, site=folder)


VAGUE, TELLING = "object of type 'NoneType' has no len()", "The weight has no known type"


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ((VAGUE, "top rank", "top rank"), (VAGUE, "top _rank", "top _rank"), True),
        ((VAGUE, "top rank", "top rank"), (VAGUE, "top part rank", "top part rank"), True),
        ((VAGUE, "pad rank", "pad top rank"), (VAGUE, "top rank", "pad top rank"), False),
        ((VAGUE, "a b", "a b"), (VAGUE, "c d", "c d"), False),
        (
            (TELLING, "a", "a", "ValueError"),
            (f"{TELLING}. Try this.", "b", "b", "ValueError"),
            True,
        ),
        ((TELLING, "a", "a b", "ValueError"), (TELLING, "b", "a b", "ValueError"), False),
        ((TELLING, "a", "a", "ValueError"), (f"{TELLING} name", "a", "a", "ValueError"), False),
    ],
    ids=["renamed", "split", "two callers", "nothing shared", "hint", "two places", "other words"],
)
def test_one_bug_stays_one_and_two_stay_two(tmp_path, old, new, same):
    assert failing(tmp_path / "old", *old).same_as(failing(tmp_path / "new", *new)) == same


def test_an_array_that_the_model_does_not_take_is_never_unpickled(ask, tmp_path):
    class Bomb:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    np.savez(tmp_path / "d.npz", x=normal(4, 16), notes=np.array([Bomb()]))
    found = ask(save_mlp(tmp_path / "m.onnx"), "--dynamic", UINT8[1], "--data=d.npz")
    assert (found["verdict"], (tmp_path / "unpickled").exists()) == ("clean", False)


@pytest.mark.parametrize(
    ("node", "kind", "cause"),
    [("Erf", "double", "Could not find an implementation"), ("com.microsoft.Odd", "float", "Odd")],
)
def test_a_float_model_that_ort_cannot_run_is_told_the_real_cause(ask, tmp_path, node, kind, cause):
    graph = f"({kind}[2,2] x) => ({kind}[2,2] y) {{ y = {node}(x) }}"
    save_graph(tmp_path / "m.onnx", graph, opset=13)
    said = ask("m.onnx", "--dynamic", f"--ort={FIXED}", status=2 if node == "Erf" else 3).said
    assert (cause in said, "Give data" in said) == (True, False)


def test_new_names_the_case_that_has_the_bug_already(command, tmp_path):
    command(
        "reduce", write_dag_model(tmp_path), "--static", *UINT8, f"--ort={BROKEN}", "-o", "s.onnx"
    )
    said = command("new", "mine", "--from=s.onnx", f"--ort=1.7.0,{BROKEN}")
    assert "The case resnet50_dag has this symptom already" in said
    assert "Traceback" not in said
