"""Users' models, data and options, as the host takes or refuses them."""

import pickle

import numpy as np
import onnx
import pytest

from quantrepro import normal, save_graph
from quantrepro.core.errors import BadInput
from quantrepro.guest.call_source import keywords
from quantrepro.guest.files import save_batches
from quantrepro.inputs.arguments import parse_options
from quantrepro.inputs.data import load_batches
from quantrepro.inputs.generated import generate_batches
from quantrepro.inputs.model import read_model
from quantrepro.inputs.neighbours import MOST_UNNAMED, stage_script
from quantrepro.inputs.script import read_script

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"


def matmul(folder, rows="N"):
    graph = f"(float[{rows},8] x) => (float[{rows},4] y) {{ y = MatMul(x, w) }}"
    save_graph(folder / "m.onnx", graph, w=normal(8, 4))
    return folder / "m.onnx"


def with_external(folder, location, **more):
    folder.mkdir(exist_ok=True)
    model = onnx.load(matmul(folder))
    weight = model.graph.initializer[0]
    (folder / "weights").write_bytes(weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = weight.EXTERNAL
    for key, value in {"location": location, "length": "128", **more}.items():
        weight.external_data.add(key=key, value=value)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_a_model_cut_at_any_byte_is_refused(tmp_path):
    content = matmul(tmp_path).read_bytes()
    for length in range(1, len(content)):
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        with pytest.raises(BadInput, match="truncated"):
            read_model(tmp_path / "cut.onnx")


@pytest.mark.parametrize(
    ("content", "said"),
    [(LFS, "Git LFS"), (b"", "empty"), (b"<!DOCTYPE html>", "web page"), (b"PK\3\4\0", "archive")],
)
def test_what_is_no_model_is_named(tmp_path, content, said):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(BadInput, match=said):
        read_model(tmp_path / "m.onnx")


def test_only_a_model_and_its_own_data_are_staged(tmp_path):
    model = read_model(with_external(tmp_path / "downloads", "./weights"))
    (tmp_path / "downloads/holiday.jpg").touch()
    (tmp_path / "job").mkdir()
    model.link_into(tmp_path / "job")
    assert {path.name for path in (tmp_path / "job").iterdir()} == {"model.onnx", "weights"}


@pytest.mark.parametrize(
    "location", ["../secret", "a/../../secret", "..\\secret", "C:secret", None]
)
def test_data_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "secret").write_bytes(bytes(128))
    with pytest.raises(BadInput, match="outside its folder"):
        read_model(with_external(tmp_path / "model", location or str(tmp_path / "secret")))


def test_a_link_or_a_base_path_cannot_lead_outside(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(128))
    path = with_external(tmp_path / "model", "link")
    (tmp_path / "model/link").symlink_to(tmp_path / "secret")
    with pytest.raises(BadInput, match="outside its folder"):
        read_model(path)
    with pytest.raises(BadInput, match="malformed"):
        read_model(with_external(tmp_path / "model", "weights", basepath=str(tmp_path)))


def test_a_tensor_in_a_subgraph_is_checked_too(tmp_path):
    inner = onnx.load(with_external(tmp_path, "../secret"), load_external_data=False).graph
    model = onnx.load(matmul(tmp_path))
    model.graph.node.append(onnx.helper.make_node("If", ["c"], ["z"], then_branch=inner))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(BadInput, match="outside its folder"):
        read_model(tmp_path / "m.onnx")


def test_a_model_hubs_cache_of_links_is_taken(tmp_path):
    with_external(tmp_path / "blobs", "m.onnx_data")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/m.onnx")
    (tmp_path / "snapshot/m.onnx_data").symlink_to("../blobs/weights")
    assert read_model(tmp_path / "snapshot/m.onnx").external == ("m.onnx_data",)


@pytest.mark.parametrize(
    ("content", "said"), [(None, "not beside it"), (bytes(100), "truncated"), (LFS, "Git LFS")]
)
def test_bad_external_data_is_named(tmp_path, content, said):
    if content:
        (tmp_path / "data").write_bytes(content)
    with pytest.raises(BadInput, match=said):
        read_model(with_external(tmp_path, "data"))


@pytest.mark.parametrize(
    ("rows", "shape", "batches"),
    [("N", (6, 8), [(6, 8)]), ("N", (3, 2, 8), [(2, 8)] * 3), (1, (3, 8), [(1, 8)] * 3)],
)
def test_an_array_is_a_batch_a_stack_of_them_or_rows(tmp_path, rows, shape, batches):
    values = normal(*shape)
    np.save(tmp_path / "x.npy", values.astype(np.float64))
    loaded = load_batches(tmp_path / "x.npy", onnx.load(matmul(tmp_path, rows)))
    assert [(b["x"].shape, b["x"].dtype) for b in loaded] == [(s, np.float32) for s in batches]
    assert np.array_equal(np.ravel([batch["x"] for batch in loaded]), values.ravel())


def test_saved_batches_and_test_data_sets_keep_their_order(tmp_path):
    batches = [{"x": normal(rows, 8)} for rows in range(1, 13)]
    save_batches(tmp_path / "d.npz", batches)
    for number, batch in enumerate(batches):
        (folder := tmp_path / f"test_data_set_{number}").mkdir()
        onnx.save_tensor(onnx.numpy_helper.from_array(batch["x"]), folder / "input_0.pb")
    for path in (tmp_path / "d.npz", tmp_path):
        loaded = load_batches(path, onnx.load(matmul(tmp_path)))
        assert [batch["x"].tolist() for batch in loaded] == [b["x"].tolist() for b in batches]


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"image": normal(2, 8)}, r"no array named 'x'.*x \(float32\[N,8\]\)"),
        ({"x": normal(2, 7)}, r"shape \[2, 7\]"),
        ({"x": np.ones((2, 8), np.uint8)}, "uint8 values"),
        ({"x": np.full((2, 8), 1e300)}, "do not fit"),
    ],
)
def test_data_that_does_not_fit_is_named(tmp_path, arrays, said):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(BadInput, match=said):
        load_batches(tmp_path / "d.npz", onnx.load(matmul(tmp_path)))


def test_nothing_is_unpickled(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    np.savez(tmp_path / "d.npz", x=np.array([Toucher()]))
    (tmp_path / "d.npy").write_bytes(pickle.dumps(Toucher()))
    for name, said in [("d.npz", "pickled"), ("d.npy", "is not .npz")]:
        with pytest.raises(BadInput, match=said):
            load_batches(tmp_path / name, onnx.load(matmul(tmp_path)))
    assert not (tmp_path / "touched").exists()


@pytest.fixture
def encoder(tmp_path):
    graph = """(int64[batch,s] input_ids, int64[batch,t] attention_mask,
        int64[batch,s] token_type_ids) => (float[batch,s,4] y) {
        ids = Identity(input_ids)
        words = Gather(table, ids)
        segments = Gather(kinds, token_type_ids)
        y = Add(words, segments)
    }"""
    save_graph(tmp_path / "e.onnx", graph, table=normal(50, 4), kinds=normal(2, 4))
    return onnx.load(tmp_path / "e.onnx")


def test_generated_tokens_and_masks_are_valid(encoder):
    batches = generate_batches(encoder, 0, [])
    ids = np.array([batch["input_ids"] for batch in batches])
    assert (ids.shape, ids.min(), ids.max()) == ((4, 2, 64), 0, 49)
    assert batches[0]["attention_mask"].tolist() == [[1] * 64, [1] * 48 + [0] * 16]
    assert set(batches[0]["token_type_ids"].flat) == {0, 1}
    assert np.array_equal(generate_batches(encoder, 0, [])[0]["input_ids"], ids[0])
    assert not np.array_equal(generate_batches(encoder, 1, [])[0]["input_ids"], ids[0])


@pytest.mark.parametrize("typed", [["input_ids=3x5"], ["input_ids:[3, 5]"], ["batch=3", "s=5"]])
def test_a_shape_carries_over_to_the_inputs_that_name_its_axes(encoder, typed):
    assert generate_batches(encoder, 0, typed)[0]["token_type_ids"].shape == (3, 5)


@pytest.mark.parametrize(
    ("typed", "said"),
    [("ids=1x2", "Nearest: input_ids"), ("input_ids=1x2x3", "not fit"), ("s=99999999", "256 MiB")],
)
def test_a_bad_shape_is_refused(encoder, typed, said):
    with pytest.raises(BadInput, match=said):
        generate_batches(encoder, 0, [typed])


def test_options_are_read_as_people_type_them_and_written_back():
    typed = ["weight_type=QuantType.QUInt8", "activation_type = int8", "per_channel=no"]
    typed += ["op_types_to_quantize=[MatMul, Conv]", "WeightSymmetric=true"]
    options = parse_options([*typed, "extra_options={'num_bins': 8}"])
    assert options == {
        "weight_type": "QUInt8",
        "activation_type": "QInt8",
        "per_channel": False,
        "op_types_to_quantize": ["MatMul", "Conv"],
        "extra_options": {"WeightSymmetric": True, "num_bins": 8},
    }
    assert parse_options(keywords(options)) == options


@pytest.mark.parametrize(
    "typed", ["per_channel", "per_channel=Flase", "WeightSymmetric=Flase", "weight_type=QInt7"]
)
def test_a_mistyped_option_is_refused(typed):
    with pytest.raises(BadInput, match=typed.partition("=")[0]):
        parse_options([typed])


def test_a_script_saved_on_windows_keeps_its_metadata(tmp_path):
    text = '# /// script\n# dependencies = [\n#   "six",\n# ]\n# ///\nprint("\\d")\n'
    (tmp_path / "s.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_script(tmp_path / "s.py").requires == ("six",)


def test_a_syntax_error_is_named_with_its_line(tmp_path):
    (tmp_path / "s.py").write_text("import os\ninstall onnx, please)\n")
    with pytest.raises(BadInput, match=r"line 2.*install"):
        read_script(tmp_path / "s.py")


def test_a_large_folder_gives_what_the_script_names(tmp_path):
    (folder := tmp_path / "downloads").mkdir()
    for name in ("film.mp4", "weights.bin"):
        with (folder / name).open("wb") as file:
            file.truncate(MOST_UNNAMED + 1)
    (folder / "labels.txt").write_text("cat")
    (folder / "loop").symlink_to(folder)
    (folder / "s.py").write_text("open('weights.bin')")
    (tmp_path / "job").mkdir()
    beside = stage_script(read_script(folder / "s.py"), tmp_path / "job", confined=False)
    files = {path.name for path in (tmp_path / "job").rglob("*") if path.is_file()}
    assert (files, beside.left_out) == ({"s.py", "weights.bin", "labels.txt"}, ["film.mp4"])
