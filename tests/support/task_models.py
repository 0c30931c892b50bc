"""Small models of real tasks, with their tokenizers, and their figures by plain ORT and numpy."""

import json
import subprocess
import sys

import numpy as np
import onnx

from quantrepro import normal, save_graph
from quantrepro.engine.job import worker_variables
from quantrepro.guest.files import read_batches, save_batches
from quantrepro.stacks.declared import stack_named
from tests.support.small_cases import LATEST

WORDS = ["[PAD]", "[UNK]", "café", *(f"w{number}" for number in range(197))]
WIDTH, POSITIONS = 64, 24

_RUN = """
import sys
import numpy as np, onnxruntime as ort
session, data, made = ort.InferenceSession(sys.argv[1]), np.load(sys.argv[2]), {}
for number in sorted({key.split("/")[0] for key in data}, key=int):
    feeds = {each.name: data[f"{number}/{each.name}"] for each in session.get_inputs()}
    made.update({f"{number}/{n}": value for n, value in enumerate(session.run(None, feeds))})
np.savez(sys.argv[3], **made)
"""


def plain_outputs(engine, model, batches, release=LATEST):
    """Return each batch's outputs, from a process that has no quantrepro."""
    data, made = model.with_name("plain-in.npz"), model.with_name("plain-out.npz")
    save_batches(data, batches)
    python = engine.stacks.get(stack_named(release)).python
    command = [python, "-c", _RUN, model, data, made]
    subprocess.run(command, env=worker_variables(), check=True, stderr=sys.__stderr__)
    return [list(batch.values()) for batch in read_batches(made)]


def log_softmax(scores):
    shifted = scores.astype(float) - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def divergences(actual, expected):
    own, right = log_softmax(actual), log_softmax(expected)
    return (np.exp(right) * (right - own)).sum(-1)


def cosines(actual, expected):
    lengths = np.linalg.norm(actual, axis=-1) * np.linalg.norm(expected, axis=-1)
    return (actual * expected).sum(-1) / lengths


def sentences(count, seed=0, longest=12):
    random = np.random.default_rng(seed)
    lengths = random.integers(3, longest, count)
    return [" ".join(random.choice(WORDS[2:], length)) for length in lengths]


def token_ids(text):
    return np.array([[WORDS.index(word) for word in text.split()]])


def save_tokenizer(folder, words=WORDS, **config):
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    special = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(special))
    if config:
        (folder / "config.json").write_text(json.dumps(config))


def _matrix(rows, columns, seed):
    return normal(rows, columns, seed=seed, scale=rows**-0.5)


def _numbers(**values):
    return {name: np.array(value) for name, value in values.items()}


def save_encoder(path, classes=0, opset=17):
    """One layer of masked attention. It gives token embeddings or, with `classes`, their scores."""
    result = f"float[N,{classes}] logits" if classes else f"float[N,T,{WIDTH}] states"
    head = "first = Gather<axis=1>(states, zero) logits = Gemm(first, head, head_bias)" * bool(
        classes
    )
    graph = f"""(int64[N,T] input_ids, int64[N,T] attention_mask) => ({result}) {{
        words = Gather(table, input_ids)
        shape = Shape(input_ids)
        length = Gather(shape, one)
        places = Range(zero, length, one)
        placed = Gather(positions, places)
        x = Add(words, placed)
        queries = MatMul(x, query)
        keys = Transpose<perm=[0,2,1]>(x)
        scores = MatMul(queries, keys)
        mask = Cast<to=1>(attention_mask)
        padding = Sub(unit, mask)
        penalty = Mul(padding, huge)
        penalties = Unsqueeze(penalty, second)
        masked = Add(scores, penalties)
        shares = Softmax<axis=-1>(masked)
        mixed = MatMul(shares, x)
        wide = MatMul(mixed, up)
        bent = Relu(wide)
        narrow = MatMul(bent, down)
        summed = Add(x, narrow)
        states = Tanh(summed)
        {head}
    }}"""
    weights = {
        "table": normal(len(WORDS), WIDTH, scale=0.5),
        "positions": normal(POSITIONS, WIDTH, seed=1, scale=0.2),
        "query": _matrix(WIDTH, WIDTH, 2) / 4,
        "up": _matrix(WIDTH, 256, 3),
        "down": _matrix(256, WIDTH, 4),
        **_numbers(zero=0, one=1, second=[1], unit=np.float32(1), huge=np.float32(-1e4)),
    }
    if classes:
        weights |= {"head": 4 * _matrix(WIDTH, classes, 5), "head_bias": normal(classes) / 10}
    path.parent.mkdir(exist_ok=True)
    save_graph(path, graph, weights, opset=opset)
    return path


_PASS = """
    {0}words = Gather(table, input_ids)
    {0}placed = Gather(positions, position_ids)
    {0}x = Add({0}words, {0}placed)
    {0}flat = MatMul({0}x, key)
    {0}new = Unsqueeze({0}flat, second)
    {0}present = Concat<axis=2>({1}{0}new)
    {0}kept = Squeeze({0}present, second)
    {0}sums = CumSum({0}kept, one)
    {0}shape = Shape(input_ids)
    {0}length = Slice({0}shape, second, third)
    {0}start = Neg({0}length)
    {0}last = Slice({0}sums, {0}start, end, second)
    {0}mixed = Add({0}x, {0}last)
    {0}bent = Tanh({0}mixed)
    {0}turned = Transpose<perm=[1,0]>(table)
    {0}logits = MatMul({0}bent, {0}turned)
"""
PAST, PRESENT = "past_key_values.0.key", "present.0.key"


def save_decoder(path, merged=False):
    """Each position sees the sum of the keys so far. Its head is its table, transposed."""
    inputs = f"int64[N,T] input_ids, float[N,1,P,{WIDTH}] past, int64[N,S] attention_mask"
    outputs = f"float[N,T,{len(WORDS)}] {{0}}logits, float[N,1,S,{WIDTH}] {{0}}present"
    body = _PASS.format("", "past, ")
    if merged:
        inputs += ", bool[1] use_cache_branch"
        body = f"""logits, present = If(use_cache_branch) <
            then_branch = later () => ({outputs.format("a_")}) {{ {_PASS.format("a_", "past, ")} }},
            else_branch = first () => ({outputs.format("b_")}) {{ {_PASS.format("b_", "")} }}
        >"""
    graph = f"({inputs}, int64[N,T] position_ids) => ({outputs.format('')}) {{ {body} }}"
    weights = {
        "table": normal(len(WORDS), WIDTH, scale=0.5),
        "positions": normal(128, WIDTH, seed=1, scale=0.2),
        "key": _matrix(WIDTH, WIDTH, 2) / 2,
        **_numbers(one=1, second=[1], third=[2], end=[2**30]),
    }
    path.parent.mkdir(exist_ok=True)
    save_graph(path, graph, weights, opset=17)
    model = onnx.load(path)
    _rename(model.graph, {"past": PAST, "present": PRESENT})
    onnx.save(model, path)
    return path


def _rename(graph, names):
    for value in [*graph.input, *graph.output]:
        value.name = names.get(value.name, value.name)
    for node in graph.node:
        for places in (node.input, node.output):
            places[:] = [names.get(name, name) for name in places]
        for attribute in (each for each in node.attribute if each.HasField("g")):
            _rename(attribute.g, names)


def first_pass(text, merged=False):
    ids = token_ids(text)
    switch = {"use_cache_branch": np.array([False])} if merged else {}
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(ids.size)[None],
        PAST: np.zeros((1, 1, 0, WIDTH), np.float32),
        **switch,
    }


def save_deep_mlp(path, layers=6, width=128, outlier=1.0, operator="MatMul", **options):
    """Its first layer has one input that is `outlier` times as large as the others."""
    steps = (f"p{n} = {operator}(h{n}, w{n}) h{n + 1} = Tanh(p{n})" for n in range(layers))
    graph = f"""(float[N,{width}] x) => (float[N,{width}] h{layers}) {{
        h0 = Mul(x, spread) {" ".join(steps)}
    }}"""
    spread = np.ones(width, np.float32)
    spread[0] = outlier
    weights = {f"w{n}": _matrix(width, width, n) for n in range(layers)}
    weights["w0"][0] = 0
    save_graph(path, graph, weights, spread=spread, **{"opset": 17, **options})
    return path
