"""Static quantization of BERT floods the log with "Expected shape from model of {}".

The warning is harmless. The calibrator gives each tensor a ReduceMin and a ReduceMax, and declares
their outputs' shapes from the tensor's rank. Where shape inference found no rank, it takes that for
rank 0, and the runtime remarks on the difference. The ranges that it measures are right.

The bad predictions are real, and have nothing to do with the warning. The case `attention_mask`
explains the largest cause that we found.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Claim, Raises, Trial, Warns, WrongNumbers, normal, save_graph

from . import _distilbert, _optimum
from .attention import _masks
from .attention._masks import NAN_ZERO_POINT, WHERE_BATCH, masked_with

case = Case(
    url="https://github.com/huggingface/optimum/issues/85",
    reported_on="1.10.0",
    claims=[
        Claim(
            "The warning is harmless.",
            "True. Scales and zero points are those that numpy gives, with the warning or without "
            "it (`exact_ranges`).",
        ),
        Claim(
            "The next release of ORT will remove the warning.",
            "False. 1.11.0 and 1.11.1 still print it, and 1.12.0 does not (`minimal`).",
        ),
        Claim(
            "The next release will also mend calibration by histogram (ORT's issue 10571).",
            "False. Percentile loses the negative half of the range on 1.10.0, and raises a "
            "NameError on 1.11.0. It works from 1.11.1, but for 1.16.0 (`percentile`).",
        ),
        Claim(
            "The statically quantized model predicts very badly, and the dynamic one is fine.",
            "True of padded input, long after the warning has gone (`padded`, `pretrained`, "
            "`workaround_dynamic`). That the mask was the reporter's cause is an inference.",
        ),
    ],
)

RANK_WARNING = Warns(
    "Expected shape from model of {} does not match actual shape of ..._Reduce",
    given="static",
    means="The calibrator declares the wrong shape for its own outputs where a tensor's rank is "
    "unknown, which is harmless.",
)
WRONG_RANGE = WrongNumbers("a calibrated range is not that of the data")
NO_OUTPUT_PARAMETERS = Raises(
    "ValueError",
    'Quantization parameters for output:"..._MatMul" of node',
    inside="quantize",
    given=("static", "quant_format=QOperator"),
    means="The quantizer splits a Gemm into MatMul and Add after calibration, so the tensor "
    "between them has no range.",
    when="the node in the message was a Gemm in your model",
)

SCORES_LOST = WrongNumbers("the mask leaves the attention scores no range")
LABELS_CHANGE = WrongNumbers("the classifier changes its mind on over a tenth of the sentences")
RUNS_DIFFER = WrongNumbers("a session's second run differs from its first")

NEGATIVES_LOST = WrongNumbers("Percentile calibration loses the negative half of the range")
PERCENTILE_TYPO = Raises(
    "NameError",
    "'idx_ringht' is not defined",
    inside="compute_percentile",
    means="Percentile calibration stops at a misspelt variable in ONNX Runtime's own code.",
)
HISTOGRAM_REFUSED = Raises(
    "ValueError",
    "Unexpected value 'histogram'",
    via="compute_data",
    means="Histogram calibration stores its result under a key that ONNX Runtime's own check "
    "refuses.",
)

UINT8: dict[str, Any] = {"activation_type": "QUInt8", "weight_type": "QUInt8"}
"""The format stays each release's default: QOperator at the time of the report, and later QDQ."""
ONLY_MATMUL: dict[str, Any] = {"op_types_to_quantize": ["MatMul"], **UINT8}


# The warning


def tokens(seed: int, padding: int = 0) -> dict[str, Any]:
    """Two rows of 16 tokens, the last `padding` of which are masked."""
    ids = np.random.RandomState(seed).randint(5, 100, (2, 16)).astype(np.int64)
    mask = np.ones_like(ids)
    mask[:, 16 - padding :] = 0
    return {"input_ids": ids, "attention_mask": mask}


UNPADDED = [tokens(seed) for seed in range(4)]
PADDED = [tokens(seed, padding=4) for seed in range(4)]


def small_bert() -> Any:
    """BERT for sequence classification, two layers deep and 32 wide, with seeded weights."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=100,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.2,
        num_labels=8,
    )
    return BertForSequenceClassification(config).eval()


@case.model(stack="torch-1.9.0")
def bert(path: Path) -> None:
    import torch

    example = tokens(0)
    torch.onnx.export(
        small_bert(),
        tuple(map(torch.from_numpy, example.values())),
        str(path),
        opset_version=11,
        input_names=list(example),
        output_names=["logits"],
        dynamic_axes={"logits": {0: "batch"}, **{x: {0: "batch", 1: "sequence"} for x in example}},
    )


@case.scenario(bert, symptom=RANK_WARNING)
def reported(trial: Trial) -> None:
    """Static quantization of a small BERT. Its rows have no padding, to keep the mask out of it."""
    trial.assert_close(trial.quantize_static(UNPADDED, **UINT8), UNPADDED[0])


@case.scenario(
    bert, symptom=RANK_WARNING, stacks=["optimum-1.0.0"], documents={"optimum-1.0.0": "reproduced"}
)
def optimum(trial: Trial) -> None:
    """The same through optimum's `ORTQuantizer`, as the reporter met it."""
    trial.assert_close(_optimum.quantize_bert(trial.model, UNPADDED), UNPADDED[0])


BLOCK, WEIGHTS = normal(2, 3, 4), normal(4, 4, seed=1)


@case.model()
def computed_shape(path: Path) -> None:
    graph = """(float[N,M,4] x) => (float[N,M,4] y) {
        shape = Shape(x)
        same = Reshape(x, shape)
        y = MatMul(same, w)
    }"""
    save_graph(path, graph, w=WEIGHTS)


@case.model()
def constant_shape(path: Path) -> None:
    graph = """(float[2,3,4] x) => (float[2,3,4] y) {
        same = Reshape(x, shape)
        y = MatMul(same, w)
    }"""
    save_graph(path, graph, w=WEIGHTS, shape=np.array([2, 3, 4], np.int64))


@case.scenario(
    computed_shape, symptom=RANK_WARNING, control=constant_shape, documents={"1.10.0": "reproduced"}
)
def minimal(trial: Trial) -> None:
    """`Reshape(x, Shape(x))` into a MatMul. The control reshapes to a constant."""
    trial.assert_close(trial.quantize_static([BLOCK], **UINT8), tolerance=0.03)


@case.scenario(computed_shape, symptom=WRONG_RANGE, documents={"1.10.0": "clean"})
def exact_ranges(trial: Trial) -> None:
    """The same graph's scales and zero points, against numpy's. Does the warning matter?"""
    quantized = trial.quantize_static([BLOCK], **ONLY_MATMUL)
    found = trial.weights(quantized)
    for name, values in {"same": BLOCK, "y": BLOCK @ WEIGHTS}.items():
        scale = (values.max() - values.min()) / 255
        zero_point = round(-values.min() / scale)
        trial.assert_equal(found[f"{name}_scale"].item(), scale, within=1e-7, symptom=WRONG_RANGE)
        trial.assert_equal(found[f"{name}_zero_point"].item(), zero_point, symptom=WRONG_RANGE)
    trial.assert_close(quantized, tolerance=0.03)


# The bad predictions

MASKED = masked_with(-10000)


@case.model()
def added_mask(path: Path) -> None:
    _masks.save_added_mask(path)


def nothing_masked(trial: Trial) -> None:
    trial.assert_close(trial.quantize_static([masked_with(0)], **UINT8))


@case.scenario(
    added_mask,
    symptom=SCORES_LOST,
    same_as="attention_mask",
    control=nothing_masked,
    documents={"1.10.0": "reproduced"},
)
def attention_mask(trial: Trial) -> None:
    """MatMul, Add of a mask of −10000, Softmax and MatMul. The control masks nothing."""
    trial.assert_close(trial.quantize_static([MASKED], **UINT8), symptom=SCORES_LOST)


@case.workaround(attention_mask)
def workaround_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`, to keep the mask in float."""
    trial.assert_close(trial.quantize_static([MASKED], **ONLY_MATMUL), symptom=SCORES_LOST)


@case.workaround(attention_mask)
def workaround_dynamic(trial: Trial) -> None:
    """Call `quantize_dynamic` with `weight_type=QuantType.QUInt8` instead of `quantize_static`."""
    trial.assert_close(trial.quantize_dynamic(**UINT8), MASKED, symptom=SCORES_LOST)


@case.model()
def infinite_mask(path: Path) -> None:
    _masks.save_where_mask(path)


@case.scenario(infinite_mask, symptom=SCORES_LOST | NAN_ZERO_POINT, same_as="attention_mask")
def where_mask(trial: Trial) -> None:
    """The same with `Where(keep, scores, -inf)`, which is safe only while Where stays in float."""
    quantized = trial.quantize_static([WHERE_BATCH], **UINT8)
    trial.assert_close(quantized, symptom=SCORES_LOST)


@case.workaround(where_mask)
def workaround_where_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`, to keep the mask in float."""
    quantized = trial.quantize_static([WHERE_BATCH], **ONLY_MATMUL)
    trial.assert_close(quantized, symptom=SCORES_LOST)


@case.scenario(bert, symptom=SCORES_LOST, same_as="attention_mask", control=reported.body)
def padded(trial: Trial) -> None:
    """The small BERT on padded rows. The control has no padding."""
    trial.assert_close(trial.quantize_static(PADDED, **UINT8), PADDED[0], symptom=SCORES_LOST)


@case.scenario(bert, symptom=RUNS_DIFFER)
def second_run(trial: Trial) -> None:
    """The quantized BERT runs one unpadded batch twice. This fault is not the reporter's.

    It lies in the runtime's reuse of memory, and `enable_mem_pattern = False` avoids it. The other
    scenarios keep clear of it by running each session once.
    """
    first, second = trial.run_all(trial.quantize_static(UNPADDED, **UINT8), [UNPADDED[0]] * 2)
    trial.assert_equal(second, first, symptom=RUNS_DIFFER)


@case.model(stack="torch-2.14.1", downloads=True, memory_gib=4)
def sentiment_classifier(path: Path) -> None:
    _distilbert.export("distilbert/distilbert-base-uncased-finetuned-sst-2-english", path)


def assert_same_labels(trial: Trial, quantized: Path) -> None:
    batch = _distilbert.sentences(trial.model)
    before, after = (trial.run(model, batch)[0].argmax(1) for model in (trial.model, quantized))
    trial.measured["sentences"] = len(before)
    trial.measured["sentences with the float model's label"] = same = (before == after).sum()
    trial.assert_equal(same, len(before), within=len(before) / 10, symptom=LABELS_CHANGE)


@case.scenario(
    sentiment_classifier,
    symptom=LABELS_CHANGE,
    same_as="attention_mask",
    opt_in=True,
    memory_gib=4,
    seconds=600,
)
def pretrained(trial: Trial) -> None:
    """DistilBERT with its real SST-2 weights, on 60 padded sentences."""
    assert_same_labels(trial, trial.quantize_static([_distilbert.sentences(trial.model)], **UINT8))


@case.workaround(pretrained)
def workaround_pretrained_only_matmul(trial: Trial) -> None:
    """Pass `op_types_to_quantize=["MatMul"]` to `quantize_static`, to keep the mask in float."""
    quantized = trial.quantize_static([_distilbert.sentences(trial.model)], **ONLY_MATMUL)
    assert_same_labels(trial, quantized)


@case.workaround(pretrained)
def workaround_pretrained_dynamic(trial: Trial) -> None:
    """Call `quantize_dynamic` with `weight_type=QuantType.QUInt8` instead of `quantize_static`."""
    assert_same_labels(trial, trial.quantize_dynamic(**UINT8))


# Calibration by histogram, which does not warn


@case.model()
def matmul(path: Path) -> None:
    # Old histogram calibrators skip a graph's outputs, and would leave a last MatMul in float.
    graph = """(float[64,16] x) => (float[64,4] y) {
        product = MatMul(x, w)
        y = Neg(product)
    }"""
    save_graph(path, graph, w=normal(16, 4))


def calibrate_signed_data(trial: Trial, method: str = "MinMax") -> None:
    quantized = trial.quantize_static([normal(64, 16)], calibrate_method=method, **UINT8)
    zero_point = trial.weights(quantized)["x_zero_point"].item()
    trial.assert_equal(zero_point, 128, within=32, symptom=NEGATIVES_LOST)
    trial.assert_close(quantized, tolerance=0.05)


@case.scenario(
    matmul,
    symptom=NEGATIVES_LOST | PERCENTILE_TYPO | HISTOGRAM_REFUSED,
    control=calibrate_signed_data,
    documents={"1.10.0": "reproduced"},
)
def percentile(trial: Trial) -> None:
    """One MatMul on data centred on zero, calibrated by Percentile. The control uses MinMax."""
    calibrate_signed_data(trial, "Percentile")
