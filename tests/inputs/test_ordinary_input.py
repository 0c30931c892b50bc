"""Data, models and texts in the forms that people really have."""

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.core.errors import BadInput
from quantrepro.inputs.data import load_batches
from quantrepro.inputs.generated import generate_batches
from tests.support.places import SAMPLES
from tests.support.small_cases import LATEST
from tests.support.small_models import DYNAMIC

ONE, TWO = (onnx.load(SAMPLES / name) for name in ("mm.onnx", "two.onnx"))
WIDTH = ONE.graph.input[0].type.tensor_type.shape.dim[-1].dim_value
GATHER_TOO = [
    "--option=op_types_to_quantize=MatMul,Gather",
    "--option=quant_axes=MatMul:0,Gather:1",
]


def model_taking(inputs, tmp_path, body="y = Identity(x)", **weights):
    save_graph(tmp_path / "m.onnx", f"({inputs}) => (float y) {{ {body} }}", **weights)
    return onnx.load(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("axes", "shape", "rows"),
    [
        ("N,3,224,224", (300, 3, 224, 224), 6),
        ("N,3,224,224", (31, 3, 224, 224), 1),
        ("N,3,224,224", (8, 3, 224, 224), 8),
        ("N,N", (2000, 2000), 2000),
    ],
)
def test_a_data_set_in_one_array_is_split_into_equal_batches(tmp_path, axes, shape, rows):
    np.save(tmp_path / "x.npy", np.zeros(shape, np.float16))
    batches = load_batches(tmp_path / "x.npy", model_taking(f"float[{axes}] x", tmp_path))
    assert [len(batch["x"]) for batch in batches] == [rows] * (shape[0] // rows)


@pytest.mark.parametrize("form", ["folder of .npy", "folder of .npz", "savez", "samples"])
def test_batches_are_read_however_they_were_saved(tmp_path, form):
    batches = [normal(1, WIDTH, seed=n) for n in range(12)]
    (path := tmp_path / "data").mkdir()
    for number, batch in enumerate(batches):
        if form == "folder of .npz":
            np.savez(path / f"batch_{number}.npz", **{ONE.graph.input[0].name: batch})
        else:
            np.save(path / f"{number}.npy", batch[0] if form == "samples" else batch)
    (path / "._0.npy").write_bytes(b"what macOS leaves")
    if form == "savez":
        np.savez(path := tmp_path / "d.npz", *batches)
    assert np.array_equal(
        [next(iter(batch.values())) for batch in load_batches(path, ONE)], batches
    )


def test_a_folder_may_hold_a_file_for_each_input(tmp_path):
    [batch] = load_batches(SAMPLES / "boolmask.npz", TWO)
    for number, value in enumerate(batch.values()):
        np.save(tmp_path / f"{number}.npy", value)
    with pytest.raises(BadInput, match="which file is for which input"):
        load_batches(tmp_path, TWO)
    for name, value in batch.items():
        np.save(tmp_path / f"{name}.npy", value)
    assert load_batches(tmp_path, TWO)[0].keys() == batch.keys()


@pytest.mark.parametrize(("model", "data"), [("mm", "one_nobatch"), ("two", "boolmask")])
def test_a_sample_without_its_batch_axis_and_a_boolean_mask_are_read(ask, model, data):
    answer = ask(SAMPLES / f"{model}.onnx", *DYNAMIC, "--data", SAMPLES / f"{data}.npz")
    assert answer["verdict"] == "clean"


@pytest.mark.parametrize("kind", ["bool", "int64", "float"])
@pytest.mark.parametrize("saved", [bool, np.float64])
def test_a_mask_is_a_mask_in_any_type(tmp_path, kind, saved):
    np.save(tmp_path / "x.npy", np.array([[1, 1, 0]], saved))
    [batch] = load_batches(tmp_path / "x.npy", model_taking(f"{kind}[N,3] x", tmp_path))
    assert batch["x"].tolist() == [[1, 1, 0]]


@pytest.mark.parametrize("name", ["attention_mask", "input_2", "position_ids"])
def test_generated_data_follows_what_an_input_does_and_not_its_name(tmp_path, name):
    inputs, one = f"float[N,8] x, float[N,8] {name}", np.float32(1)
    as_mask = model_taking(inputs, tmp_path, f"o = Sub(one, {name}) y = Add(x, o)", one=one)
    assert set(generate_batches(as_mask, 0, [])[0][name].flat) == {0, 1}
    as_numbers = model_taking(inputs, tmp_path, f"y = Add(x, {name})")
    assert generate_batches(as_numbers, 0, [])[0][name].min() < 0


@pytest.mark.parametrize("name", ["m.ort", "m.onnx", "model"])
def test_another_format_is_named(command, tmp_path, name):
    (tmp_path / name).write_bytes((SAMPLES / "m.ort").read_bytes())
    assert "in ORT format" in command("triage", name, status=2)


def test_a_ready_made_float16_model_is_run(ask):
    answer = ask(SAMPLES / "skip_layer_norm_fp16.onnx", "--ort=1.20.0,1.20.1")
    assert answer.verdicts == {"1.20.0": "reproduced", "1.20.1": "clean"}
    assert answer.lines["1.20.0"]["known"] == ["skip_layer_norm_float16.WEIGHT_FREED"]


@pytest.mark.parametrize("name", ["logs/dangling_input.txt", "dangling_input.onnx"])
def test_an_invalid_file_is_blamed_on_its_exporter(command, name):
    more = [f"--ort={LATEST}"] * name.endswith(".onnx")
    said = " ".join(command("triage", SAMPLES / name, *more).split())
    assert "invalid on any release, so the exporter" in said


def test_an_invalid_float_model_is_blamed_on_its_exporter_too(ask):
    said = ask(SAMPLES / "dangling_input.onnx", "--dynamic", status=2).said
    assert "the float model fails" in said
    assert "invalid on any release, so the exporter" in said


def test_a_log_of_an_onnx_that_is_too_old_is_known(command):
    said = " ".join(command("triage", SAMPLES / "logs/old_onnx.txt").split())
    assert said.startswith("Known bug: The installed onnx is too old")


def test_the_other_form_of_a_fixed_bug_is_known(ask):
    answer = ask(SAMPLES / "tied_embedding.onnx", *DYNAMIC, "--option=EnableSubgraph=True")
    assert answer["known"] == ["missing_required_scale.NO_SCALE"]


def test_a_float_model_that_runs_is_not_blamed(ask):
    answer = ask(SAMPLES / "reducemean_opset17.onnx", "--nbits", *GATHER_TOO, "--ort=1.31.0,latest")
    assert answer["known"] == ["nbits_opset_relabelled.OLD_ATTRIBUTE"]
    assert "not with ORT" not in answer.said


def test_eight_bits_are_asked_for_as_each_release_takes_them(ask):
    answer = ask(
        SAMPLES / "matmul.onnx", "--nbits", "--option=bits=8", "--ort=1.21.0,1.23.2,latest"
    )
    assert answer.verdicts == {"1.21.0": "unsupported", "1.23.2": "clean", LATEST: "clean"}
    assert answer.lines["1.23.2"]["measured"]["relative error"] < 0.02


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("the int8 model is slower", "--speed"),
        ("After quantize_dynamic, latency went from 20 ms to 45 ms.", "--speed"),
        ("My quantized file is the same size as before", "--reference"),
        ("The accuracy drops to 10% after static quantization", "--data"),
        ("outputs are completely different from fp32", "--data"),
    ],
)
def test_a_text_with_no_error_gets_the_command_that_measures(command, tmp_path, text, flag):
    (tmp_path / "a.txt").write_text(text)
    [line] = [line for line in command("triage", "a.txt").splitlines() if "quantrepro tri" in line]
    assert flag in line


TOO_BIG = """Traceback (most recent call last):
  File "convert.py", line 9, in <module>
  File "/venv/lib/site-packages/{}", line 30, in convert
  File "/venv/lib/site-packages/onnx/shape_inference.py", line 35, in infer_shapes
ValueError: Message onnx.ModelProto exceeds maximum protobuf size of 2GB: 4963474372
"""


@pytest.mark.parametrize(
    ("file", "opening"),
    [
        ("onnxruntime/quantization/onnx_quantizer.py", "Known bug: The quantizer infers shapes"),
        ("onnxruntime\\quantization\\onnx_quantizer.py", "Known bug: The quantizer infers shapes"),
        ("onnxconverter_common/float16.py", "Not known, but it resembles"),
    ],
)
def test_a_condition_that_the_log_settles_is_checked(command, tmp_path, file, opening):
    (tmp_path / "a.txt").write_text(TOO_BIG.format(file))
    assert command("triage", "a.txt").startswith(opening)
