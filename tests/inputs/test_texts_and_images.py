"""Texts, labels and images, as people save them."""

import json
import struct
import zlib

import numpy as np
import pytest

from quantrepro import normal, save_graph
from quantrepro.core.errors import BadInput
from quantrepro.core.progress import silent
from quantrepro.inputs.data_sets import read_data_sets
from quantrepro.inputs.labels import class_numbers
from quantrepro.inputs.model import read_model
from quantrepro.inputs.texts import read_texts
from tests.support.task_models import (
    PAST,
    POSITIONS,
    WORDS,
    first_pass,
    save_decoder,
    save_encoder,
    save_tokenizer,
    token_ids,
)

TEXTS = [
    "A warm, funny film; the café scene is the best.",
    'She said "never again" and left.',
    "Dull.",
]
CLEAN = f'text,label\n"{TEXTS[0]}",1\n"She said ""never again"" and left.",0\nDull.,0\n'
SEMICOLONS = f'text;label\n"{TEXTS[0]}";1\n{TEXTS[1]};0\nDull.;0\n'
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, [1, 0, 0], strict=True)]
LINES = "\n".join(map(json.dumps, RECORDS))


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_texts(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", CLEAN.replace("\n", "\r\r\n")),
        ("a.csv", CLEAN.encode("utf-16")),
        ("a.csv", CLEAN.encode("cp1252")),
        ("a.csv", SEMICOLONS),
        ("a.csv", f"sep=;\n{SEMICOLONS}"),
        ("a.csv", f"My reviews\n\n{CLEAN}\n,\n"),
        ("a.csv", CLEAN.replace("text,label", " Sentence , LABEL ")),
        ("a.csv", CLEAN.replace("text,label", "Kritik,Urteil")),
        ("a.csv", CLEAN.replace("text,label\n", "")),
        ("a.csv", CLEAN.replace("\n", ",\n")),
        ("a.csv", CLEAN.replace("Dull.", "text,label\nDull.")),
        (
            "a.tsv",
            "idx\tlabel\ttext\n" + "".join(f"7\t{r['label']}\t{r['text']}\n" for r in RECORDS),
        ),
        ("a.jsonl", LINES),
        ("a.jsonl", f"\n{LINES}\n\n".replace("\n", "\r\n").encode("utf-16")),
        ("a.json", json.dumps(RECORDS, indent=2)),
    ],
)
def test_a_table_gives_the_same_however_it_was_saved(tmp_path, name, content):
    texts = read(tmp_path, name, content)
    assert (texts.samples, texts.labels) == ([(text,) for text in TEXTS], ["1", "0", "0"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\r\n\r\n".join(TEXTS).encode("utf-16")),
        ("a.csv", "\n".join(["text", *TEXTS])),
        ("a.csv", "\n".join(TEXTS)),
        ("a.jsonl", "\n".join(map(json.dumps, TEXTS))),
    ],
)
def test_texts_alone_keep_their_commas(tmp_path, name, content):
    texts = read(tmp_path, name, content)
    assert (texts.samples, any(texts.labels)) == ([(text,) for text in TEXTS], False)


def test_pairs_and_empty_samples(tmp_path):
    texts = read(tmp_path, "a.csv", "premise,hypothesis,label\na,b,1\n,c,0\nd,e,\n")
    assert (texts.samples, texts.labels) == ([("a", "b"), ("d", "e")], ["1", ""])
    assert texts.notes == ["1 sample with no text left out: line 3."]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "text,label\nfine,1\nwarm, funny,1\n", "line 3: its quotes or separators"),
        ("a.csv", 'text,label\n"never closed,1\nfine,1\n', "line 2: its quotes"),
        ("a.csv", "a good film,1\nwarm, funny,1\nso very dull,0\n", "line 2"),
        ("a.csv", "a,b,c\n1,some long text,0\n", "which of its 3 columns"),
        ("a.csv", "text,label\n", "holds no text"),
        ("a.csv", "label\n1\n0\n", "has labels, and no column of texts"),
        ("a.txt", " \n\n", "holds no text"),
        ("a.txt", "", "is empty"),
        ("a.txt", "Очень хороший фильм, советую всем.".encode("cp1251"), "Save it as UTF-8"),
        ("a.jsonl", f'{LINES}\n{{"text": "cut', "line 4, is not JSON"),
        ("a.jsonl", '{"text": ["a"]}', "line 1: its text is not a string"),
        ("a.jsonl", '{"message": "a"}', "it has message"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, name, content, said):
    with pytest.raises(BadInput, match=said):
        read(tmp_path, name, content)


def test_labels_go_by_number_or_by_the_models_own_names():
    config = {"id2label": {"0": "NEGATIVE", "1": "tabby, tabby cat"}}
    numbers, note = class_numbers(["1.0", "negative", "", "Tabby_cat", "True"], config)
    assert (numbers.tolist(), "leaves out 1 sample" in note) == ([1, 0, -1, 1, 1], True)
    names, note = class_numbers(["good", "1"], config)
    assert (names.tolist(), "has no class `good`" in note) == (["good", "1"], True)


def samples(data, model, processor=None):
    return read_data_sets(data, None, [read_model(model)], processor, silent)[0]


@pytest.mark.slow
def test_texts_are_padded_and_a_long_one_is_cut_to_the_models_positions(tmp_path):
    model = save_encoder(tmp_path / "onnx/model.onnx")
    save_tokenizer(tmp_path)
    (tmp_path / "t.txt").write_text("café w5\n" + "w1 " * 99, "utf-8")
    found = samples(tmp_path / "t.txt", model)
    [batch] = found.batches
    assert batch["input_ids"][0, :3].tolist() == [*token_ids("café w5")[0], 0]
    assert batch["attention_mask"].sum(1).tolist() == [2, POSITIONS - 2]
    assert found.notes == [f"`t.txt`: 1 text cut to the model's {POSITIONS - 2} tokens."]


@pytest.mark.slow
def test_a_wrong_or_broken_tokenizer_is_named(tmp_path):
    model = save_encoder(tmp_path / "model.onnx")
    (tmp_path / "t.txt").write_text("stranger")
    save_tokenizer(tmp_path / "other", [*WORDS, "stranger"])
    with pytest.raises(BadInput, match=r"gives the token 200, and .* knows only 200"):
        samples(tmp_path / "t.txt", model, str(tmp_path / "other"))
    (tmp_path / "other/tokenizer.json").write_text("{")
    with pytest.raises(BadInput, match="cannot be loaded"):
        samples(tmp_path / "t.txt", model, str(tmp_path / "other"))
    with pytest.raises(BadInput, match="There is no tokenizer in"):
        samples(tmp_path / "t.txt", model, str(tmp_path / "absent"))


@pytest.mark.parametrize("merged", [False, True])
def test_a_decoders_arrays_need_hold_only_its_tokens(tmp_path, merged):
    np.savez(tmp_path / "d.npz", input_ids=token_ids("w1 w2 w3"), labels=[4])
    found = samples(tmp_path / "d.npz", save_decoder(tmp_path / "m.onnx", merged))
    np.testing.assert_equal(found.batches, [first_pass("w1 w2 w3", merged)])
    assert (found.batches[0][PAST].dtype, found.labels) == (np.float32, [[4]])


def save_png(path, pixels):
    """Grey, RGB or RGBA, by the last axis, in 8 or 16 bits."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, channels = pixels.shape
    colours = {1: 0, 3: 2, 4: 6}[channels]
    head = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, colours, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    path.parent.mkdir(parents=True, exist_ok=True)
    chunks = chunk(b"IHDR", head) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.slow
def test_a_folder_of_images_with_a_folder_for_each_class(tmp_path):
    graph = "(float[N,3,8,8] image) => (float[N,4,8,8] y) { y = Conv(image, w) }"
    save_graph(model := tmp_path / "m.onnx", graph, w=normal(4, 3, 1, 1))
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"0": "dog", "1": "cat"}}))
    folder = tmp_path / "photos"
    save_png(folder / "cat/a.PNG", np.full((20, 30, 4), [255, 0, 51, 255], np.uint8))
    save_png(folder / "dog/b.png", np.full((9, 9, 1), 51 * 257, ">u2"))
    for stray in ("dog/._b.png", "Thumbs.db"):
        (folder / stray).write_bytes(b"no image")
    found = samples(folder, model)
    colours = [batch["image"][0].mean((1, 2)) for batch in found.batches]
    np.testing.assert_allclose(colours, [[1, -1, -0.6], [-0.6] * 3], atol=1e-5)
    assert found.labels == [[1], [0]]
    (folder / "dog/c.jpg").touch()
    with pytest.raises(BadInput, match=r"c\.jpg cannot be read: it is empty"):
        samples(folder, model)
