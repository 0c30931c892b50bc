"""A quantized XLM-R answers differently when the same text is padded or batched.

Nothing raises, and every shape runs. Dynamic quantization takes one scale for a whole activation,
from the smallest and largest value in it. Padding and batch mates move that range, so a row is
rounded differently and its logits drift. The float model has no such dependence.

The report gives no error text. That it means this drift is an inference from the same reporter's
later thread, https://github.com/microsoft/onnxruntime/issues/10111.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from quantrepro import Case, Claim, Trial, Warns, WrongNumbers, normal, save_graph

case = Case(
    url="https://github.com/microsoft/onnxruntime/issues/8169",
    reported_on="1.8.0",
    limit="design",
    claims=[
        Claim(
            "The quantized model does not support dynamic axes.",
            "It does: other batch sizes and lengths all run. Only the numbers move.",
        ),
        Claim(
            "In the later thread: drift is expected of dynamic quantization, and static has none.",
            "True. Every release drifts, and a statically quantized MatMul drifts by exactly 0.",
        ),
    ],
)

DRIFT = WrongNumbers("a row's outputs depend on its padding and its batch mates")
STALE_SHAPE = Warns(
    "Expected shape from model of {...} does not match actual shape of {...} for output",
    unless=("model of {}", "_ReduceMin", "_ReduceMax"),  # as for the calibrator's own outputs
    means="The model declares another shape for an output than it computes, most often because "
    "the export fixed the batch size at that of the example input.",
    when="the float model gives the same warning",
)

PAD = 1
TEXT, OTHER_TEXT = (np.random.RandomState(n).randint(5, 100, n) for n in (20, 45))
ROUNDING = 1e-4
"""Summing in another order moves a float logit by 1e-6. The drift is near 1e-2."""


def padded(length: int, *texts: Any) -> dict[str, Any]:
    ids = np.array([[*text, *[PAD] * (length - len(text))] for text in texts], np.int64)
    return {"input_ids": ids, "attention_mask": (ids != PAD).astype(np.int64)}


REPORTERS_SHAPES = [padded(35, TEXT), padded(45, TEXT, OTHER_TEXT), padded(len(TEXT), TEXT)]


def export_xlmr(path: Path, logits_axes: dict[int, str]) -> None:
    """XLM-R for sequence classification, two layers deep and 32 wide, traced on 6×35."""
    import torch
    from transformers import XLMRobertaConfig, XLMRobertaForSequenceClassification

    torch.manual_seed(0)
    config = XLMRobertaConfig(
        vocab_size=100,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        initializer_range=0.2,  # the default's weights are too small to drift by more than 1e-6
    )
    example = padded(35, *[TEXT] * 6)
    axes = {name: {0: "batch", 1: "sequence"} for name in example}
    torch.onnx.export(
        XLMRobertaForSequenceClassification(config).eval(),
        tuple(map(torch.from_numpy, example.values())),
        str(path),
        opset_version=11,
        do_constant_folding=False,
        input_names=list(example),
        output_names=["logits"],
        dynamic_axes={**axes, "logits": logits_axes},
    )


@case.model(stack="torch-1.9.0")
def xlmr(path: Path) -> None:
    export_xlmr(path, logits_axes={})


@case.model(stack="torch-1.9.0")
def xlmr_dynamic_logits(path: Path) -> None:
    export_xlmr(path, logits_axes={0: "batch"})


def assert_first_row_stays(trial: Trial, quantized: Path, *batches: Any, within: float) -> None:
    """The batches share their first row. The float model shows that its outputs should not move."""
    trial.assert_close(quantized, *batches)
    for model, symptom in [(trial.model, None), (quantized, DRIFT)]:
        first, *others = (outputs[0][0] for outputs in trial.run_all(model, batches))
        trial.assert_equal(others, [first] * len(others), within=within, symptom=symptom)


def qat_beside_a_twin(trial: Trial) -> None:
    batches = padded(35, TEXT), padded(35, TEXT, TEXT)
    assert_first_row_stays(trial, trial.quantize_qat(), *batches, within=ROUNDING)


@case.scenario(xlmr, symptom=DRIFT, control=qat_beside_a_twin)
def reported(trial: Trial) -> None:
    """`quantize_qat`, then one text at 1×35, in a 2×45 batch and unpadded.

    The control batches the text with itself.
    """
    assert_first_row_stays(trial, trial.quantize_qat(), *REPORTERS_SHAPES, within=ROUNDING)


def dynamic_beside_a_twin(trial: Trial) -> None:
    batches = padded(35, TEXT), padded(35, TEXT, TEXT)
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    assert_first_row_stays(trial, quantized, *batches, within=ROUNDING)


@case.scenario(xlmr, symptom=DRIFT, control=dynamic_beside_a_twin)
def dynamic(trial: Trial) -> None:
    """The same after `quantize_dynamic`, which outlived `quantize_qat`."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    assert_first_row_stays(trial, quantized, *REPORTERS_SHAPES, within=ROUNDING)


ROW = normal(1, 16)
BESIDE_A_WIDER_ROW = np.vstack([ROW, 4 * ROW])


@case.model()
def matmul(path: Path) -> None:
    save_graph(path, "(float[N,16] x) => (float[N,4] y) { y = MatMul(x, w) }", w=normal(16, 4))


def row_beside_a_twin(trial: Trial) -> None:
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    assert_first_row_stays(trial, quantized, ROW, np.vstack([ROW, ROW]), within=0)


@case.scenario(matmul, symptom=DRIFT, control=row_beside_a_twin)
def minimal(trial: Trial) -> None:
    """One MatMul, on `[x]` and on `[x, 4x]`. The control, `[x, x]`, differs by exactly 0."""
    quantized = trial.quantize_dynamic(weight_type="QUInt8")
    assert_first_row_stays(trial, quantized, ROW, BESIDE_A_WIDER_ROW, within=ROUNDING)


@case.workaround(minimal)
def workaround_static(trial: Trial) -> None:
    """Call `quantize_static` with `op_types_to_quantize=["MatMul"]` instead of `quantize_dynamic`.

    A fixed scale cannot depend on the batch.
    """
    quantized = trial.quantize_static(
        [BESIDE_A_WIDER_ROW],
        op_types_to_quantize=["MatMul"],
        activation_type="QUInt8",
        weight_type="QUInt8",
    )
    assert_first_row_stays(trial, quantized, ROW, BESIDE_A_WIDER_ROW, within=0)


def at_the_traced_batch_size(trial: Trial) -> None:
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), padded(35, *[TEXT] * 6))


@case.scenario(xlmr, symptom=STALE_SHAPE, control=at_the_traced_batch_size)
def logits_warning(trial: Trial) -> None:
    """The export fixed `logits` at the traced batch size, so ORT warns, of the float model too."""
    trial.assert_close(trial.quantize_dynamic(weight_type="QUInt8"), padded(35, TEXT))


@case.workaround(logits_warning, model=xlmr_dynamic_logits)
def workaround_dynamic_logits(trial: Trial) -> None:
    """Add the output to `dynamic_axes` in `torch.onnx.export`, as in `"logits": {0: "batch"}`."""
    logits_warning.body(trial)
